"""`compare` against arch, for speed and on real returns."""

import sys
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from arch.bootstrap import MCS, SPA, StepM
from arch.data import sp500

import rademacher as rd
from benchmarks.harness import best_seconds, print_table, run_process

bootstrap = partial(rd.compare, method="bootstrap")


def main() -> None:
    print_table(["Call, 1,000 draws", "Block", "arch (s)", "Ours (s)", "Ratio"], speed())
    print_table(["Whole process", "Seconds", "Peak MB"], large_tables())
    print_table(["Moving-average rules on the S&P 500", "Ours", "arch"], moving_averages())


def speed() -> Iterator[list[object]]:
    rng = np.random.default_rng(0)
    losses, baseline = rng.normal(size=(2500, 500)), rng.normal(size=2500)
    few = np.ascontiguousarray(losses[:, :100])
    against = partial(bootstrap, losses=losses, baseline=baseline)
    calls = [
        ("SPA, 2,500 x 500", partial(SPA, baseline, losses), against, "p_value"),
        ("StepM, 2,500 x 500", partial(StepM, baseline, losses), against, "p_values"),
        ("MCS, 2,500 x 100", partial(MCS, few, 0.05), partial(bootstrap, losses=few), "contenders"),
    ]
    for name, theirs, ours, answer in calls:
        slow = best_seconds(lambda build=theirs: build(seed=0).compute(), 1, warm_up=False)
        # arch's default block is 50 here.
        for block in (50, "auto", None):
            fast = best_seconds(lambda f=ours, b=block, a=answer: getattr(f(block=b), a))
            yield [name, block or "none", slow, fast, slow / fast]


def large_tables() -> Iterator[list[object]]:
    real, bits = "random({}, np.float32)", "integers(0, 2, {}, np.uint8)"
    cases = [
        ("Confidence set", real, (2500, 2000), "bootstrap"),
        ("Bootstrap, tall", real, (1_000_000, 100), "bootstrap"),
        ("Bootstrap, wide", real, (200, 100_000), "bootstrap"),
        ("Guaranteed, 0/1, tall", bits, (1_000_000, 300), "guaranteed"),
        ("Guaranteed, 0/1, wide", bits, (1000, 100_000), "guaranteed"),
        ("Guaranteed, real", real, (50_000, 1000), "guaranteed"),
    ]
    for name, make, shape, method in cases:
        program = (
            "import numpy as np, rademacher as rd;"
            f"table = np.random.default_rng(0).{make.format(shape)};"
            f"print(rd.compare(scores=table, method={method!r}))"
        )
        label = f"{name}, {shape[0]:,} x {shape[1]:,}"
        yield [label, *run_process([sys.executable, "-c", program])]


def moving_averages() -> Iterator[list[object]]:
    price = sp500.load()["Adj Close"]
    market = price.pct_change()
    signals = {
        f"ma_{fast}_{slow}": (price.rolling(fast).mean() > price.rolling(slow).mean()).shift()
        for fast in (1, 2, 5, 10, 20)
        for slow in (25, 50, 75, 100, 150, 200, 250)
    }
    rules = pd.DataFrame(signals).iloc[251:].astype(float).mul(market.iloc[251:], axis=0)
    for name, baseline in {
        "buy and hold": market.iloc[251:],
        "cash": 0 * market.iloc[251:],
    }.items():
        ranking = bootstrap(scores=rules, baseline=baseline)
        steps = StepM(-baseline, -rules, seed=0)
        steps.compute()
        # The steps leave the p-value of their last subset behind.
        steps.spa.compute()
        yield [f"p-value against {name}", ranking.p_value, float(steps.spa.pvalues["consistent"])]
        yield [f"Beat {name}", len(ranking.better_than_baseline), len(steps.superior_models)]
    confidence_set = MCS(-rules, 0.05, seed=0)
    confidence_set.compute()
    kept = bootstrap(scores=rules).contenders
    yield [f"In the confidence set, of {rules.shape[1]}", len(kept), len(confidence_set.included)]
