"""The level and the power of the bootstrap in `compare`, against those of arch."""

from functools import partial

import numpy as np
from arch.bootstrap import MCS, StepM
from scipy.signal import lfilter

import rademacher as rd
from benchmarks.harness import print_table

ROWS, COLUMNS, TRIALS, DRAWS = 500, 10, 100, 199
# In standard errors: the lead of the one better candidate, when power is measured.
LEAD = 2.8
KINDS = ("independent", "heavy-tailed", "skewed", "autocorrelated", "volatility clusters")

bootstrap = partial(rd.compare, method="bootstrap")


def main() -> None:
    print(f"Rates in {TRIALS} samples of {ROWS} x {COLUMNS}, as ours / arch's. Delta is 0.05.\n")
    header = ["Data", "False 'better'", "Finds the better", "Set loses a best", "Set drops worse"]
    print_table([*header, "The same, at equal level"], map(level_and_power, KINDS))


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
