"""`compare` against arch, for speed, level and power, and whether planned sizes deliver."""

import sys
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd
from arch.bootstrap import MCS, SPA, StepM
from arch.data import sp500
from scipy.signal import lfilter

import rademacher as rd
from benchmarks.harness import best_seconds, print_table, run_process

ROWS, COLUMNS, TRIALS, DRAWS = 500, 10, 100, 199
PLANNED_TRIALS = 100
# In standard errors: the lead of the one better candidate, when power is measured.
LEAD = 2.8
KINDS = ("independent", "heavy-tailed", "skewed", "autocorrelated", "volatility clusters")

bootstrap = partial(rd.compare, method="bootstrap")


def main() -> None:
    print_table(["Call, 1,000 draws", "Block", "arch (s)", "Ours (s)", "Ratio"], speed())
    print_table(["Whole process", "Seconds", "Peak MB"], large_tables())
    print(f"Rates in {TRIALS} samples of {ROWS} x {COLUMNS}, as ours / arch's. Delta is 0.05.\n")
    header = ["Data", "False 'better'", "Finds the better", "Set loses a best", "Set drops worse"]
    print_table([*header, "The same, at equal level"], map(level_and_power, KINDS))
    print_table(["Moving-average rules on the S&P 500", "Ours", "arch"], moving_averages())
    print_table(["Plan, for a power of 0.8", "Examples", "Planned", "Simulated"], plans())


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


def simulate(kind: str, rng: np.random.Generator) -> np.ndarray:
    """Return correlated columns with a mean of 0 and a long-run variance of 1."""
    shape = (ROWS + 100, COLUMNS + 1)
    if kind == "heavy-tailed":
        shocks = rng.standard_t(3, shape) / np.sqrt(3)
    else:
        shocks = 1 - rng.exponential(size=shape) if kind == "skewed" else rng.normal(size=shape)
    values = np.sqrt(0.8) * shocks[:, 1:] + np.sqrt(0.2) * shocks[:, :1]
    if kind == "autocorrelated":
        values = lfilter([0.5], [1, -0.5], values, axis=0)
    if kind == "volatility clusters":
        log_volatility = lfilter([np.sqrt(1 - 0.95**2)], [1, -0.95], rng.normal(size=shape[0]))
        values *= np.exp(0.6 * log_volatility - 0.36)[:, None]
    return values[100:]


def level_and_power(kind: str) -> list[object]:
    rng = np.random.default_rng(KINDS.index(kind))
    block = "auto" if kind in KINDS[3:] else None
    equal = [simulate(kind, rng) for _ in range(TRIALS)]
    lead = LEAD / np.sqrt(ROWS) * (np.arange(COLUMNS) == 0)
    rates = []
    for judge in (partial(our_verdicts, block=block), arch_verdicts):
        # Each is trials by columns: whether one beats the baseline, and its p-value as a best one.
        (false, tied), (found, behind) = (
            np.stack([judge(table + shift, seed) for seed, table in enumerate(equal)], axis=1)
            for shift in (0, lead)
        )
        # Where each set would have to be cut to lose a best candidate just 5% of the time.
        cut = np.quantile(tied.min(axis=1), 0.05)
        outcomes = (false.any(axis=1), found[:, 0], tied.min(axis=1) <= 0.05)
        rates.append([*map(np.mean, (*outcomes, behind[:, 1:] <= 0.05, behind[:, 1:] <= cut))])
    return [kind, *(f"{ours:.3f} / {theirs:.3f}" for ours, theirs in zip(*rates, strict=True))]


def our_verdicts(table: np.ndarray, seed: int, block: str | None) -> np.ndarray:
    run = partial(bootstrap, scores=table, block=block, draws=DRAWS, rng=seed)
    try:
        better = np.isin(range(COLUMNS), run(baseline=np.zeros(ROWS)).better_than_baseline)
        return np.array([better, list(run().contender_p_values.values())])
    except rd.NotCertifiableError:
        return np.array([np.zeros(COLUMNS), np.ones(COLUMNS)])


def arch_verdicts(table: np.ndarray, seed: int) -> np.ndarray:
    steps = StepM(np.zeros(ROWS), -table, reps=DRAWS, seed=seed)
    confidence_set = MCS(-table, 0.05, DRAWS, seed=seed)
    steps.compute()
    confidence_set.compute()
    better = np.isin(range(COLUMNS), steps.superior_models)
    return np.array([better, confidence_set.pvalues["Pvalue"].sort_index()])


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


def plans() -> Iterator[list[object]]:
    rng = np.random.default_rng(0)

    def sample(n: int, means: np.ndarray, *, binary: bool) -> np.ndarray:
        shape = (n, len(means))
        return rng.random(shape) < means if binary else rng.beta(3 * means, 3 - 3 * means, shape)

    def certified(table: np.ndarray) -> bool:
        picked = rd.select(scores=table, draws=1, contenders=False)
        return picked.bounds[picked.safest] >= 0.75

    def separated(table: np.ndarray) -> bool:
        return 1 not in rd.compare(scores=table).contenders

    goals: dict[str, tuple[dict[str, float], Callable[[np.ndarray], bool]]] = {
        "Certify 0.75": ({"target": 0.75}, certified),
        "Tell 0.8 from 0.75": ({"gap": 0.05}, separated),
    }
    for name, (goal, reached) in goals.items():
        for count in (2, 20):
            means = np.array([0.8, 0.75, *[0.7] * (count - 2)])
            for binary in (True, False):
                std = None if binary else 0.21
                planned = rd.plan(expected_score=0.8, candidates=count, std=std, **goal)
                tables = (sample(planned.n, means, binary=binary) for _ in range(PLANNED_TRIALS))
                label = f"{name}, {count} candidates, {'0/1' if binary else 'fractions'}"
                yield [label, planned.n, planned.power, float(np.mean([*map(reached, tables)]))]
    planned = rd.plan(expected_score=0.8, target=0.75, std=0.05, candidates=10)
    shape = (PLANNED_TRIALS, planned.n)
    tables = np.dstack([rng.normal(0.8, 0.05, shape).clip(0, 1), rng.random((*shape, 9)) < 0.79])
    label = "Certify 0.75, a steady best and 9 noisy rivals"
    yield [label, planned.n, planned.power, float(np.mean([*map(certified, tables)]))]
