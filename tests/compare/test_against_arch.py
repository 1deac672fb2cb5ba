"""Moving-average rules on the S&P 500, judged by this library and by arch."""

import numpy as np
import pandas as pd
import pytest
from arch.bootstrap import MCS, SPA, StepM
from arch.data import sp500

import rademacher as rd

DRAWS, BLOCK = 400, 20


@pytest.fixture(scope="module")
def returns():
    price = sp500.load()["Adj Close"]
    market = price.pct_change()
    rules = {
        f"ma_{fast}_{slow}": market
        * (price.rolling(fast).mean() > price.rolling(slow).mean()).shift()
        for fast in (1, 5)
        for slow in (10, 20, 50, 100, 200)
    }
    return pd.DataFrame(rules | {"hold": market}).iloc[201:].astype(float)


def ours(table, **arguments):
    return rd.compare(scores=table, method="bootstrap", block=BLOCK, **arguments)


def test_both_find_that_no_rule_beats_buying_and_holding(returns):
    spa = SPA(-returns["hold"], -returns.drop(columns="hold"), BLOCK, DRAWS, seed=0)
    spa.compute()
    ranking = ours(returns, baseline="hold")
    assert ranking.better_than_baseline == ()
    assert len(spa.better_models()) == 0
    assert ranking.p_value > 0.3 < spa.pvalues["consistent"]


def test_both_find_just_the_rules_that_peek_at_the_next_day(returns):
    rng, market = np.random.default_rng(0), returns["hold"]
    rules = returns.drop(columns="hold")
    for name in ("ma_1_200", "ma_5_100"):
        rules[name] = rules[name].where(rng.random(len(market)) > 0.15, market.clip(lower=0))
    steps = StepM(-market, -rules, block_size=BLOCK, reps=DRAWS, seed=0)
    steps.compute()
    found = ours(rules, baseline=market).better_than_baseline
    assert list(found) == steps.superior_models == ["ma_1_200", "ma_5_100"]


def test_the_confidence_sets_agree_on_every_rule(returns):
    theirs = MCS(-returns, size=0.05, block_size=BLOCK, reps=2000, seed=0)
    theirs.compute()
    ranking = ours(returns, draws=2000)
    assert set(ranking.contenders) == set(theirs.included)
    assert ranking.contender_p_values == pytest.approx(theirs.pvalues["Pvalue"].to_dict(), abs=0.1)
