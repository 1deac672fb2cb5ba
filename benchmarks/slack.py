"""The slack of `select` beside a union bound and a t interval, and the power of the gate."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from scipy.stats import beta, norm, t

import rademacher as rd
from benchmarks.harness import SHARED_DATA, print_table

DELTA = 0.05
QUICK = {"draws": 1, "contenders": False}
RATINGS = [0.05, 0.1, 0.2, 0.35, 0.3]
Maker = Callable[[np.random.Generator], np.ndarray]


def independent(n: int, rates: np.ndarray) -> Maker:
    return lambda rng: rng.random((n, len(rates)), dtype=np.float32) < rates.astype(np.float32)


def correlated(n: int, rates: np.ndarray, correlation: float) -> Maker:
    def make(rng: np.random.Generator) -> np.ndarray:
        own = rng.standard_normal((n, len(rates)), dtype=np.float32) * (1 - correlation) ** 0.5
        own += rng.standard_normal((n, 1), dtype=np.float32) * correlation**0.5
        return own < norm.ppf(rates).astype(np.float32)

    return make


def cases() -> Iterator[tuple[str, Maker, int]]:
    """Yield a name, a maker of 0/1 losses, and how many samples to average."""
    for name in ("mbpp_plus", "humaneval_plus"):
        path = SHARED_DATA / "matrices" / f"{name}.csv"
        if path.exists():
            losses = pd.read_csv(path, index_col=0).to_numpy() == 0
            yield name, lambda _, losses=losses: losses, 1
    for count, samples in ((200, 40), (1000, 10), (5000, 3)):
        rates = np.linspace(0.1, 0.4, count)
        yield f"20,000 x {count:,}, rates 0.1 to 0.4", independent(20_000, rates), samples
    rates = np.linspace(0.1, 0.4, 200)
    yield "20,000 x 200, the same, correlated", correlated(20_000, rates, 0.6), 10
    clear = np.r_[0.1, np.full(199, 0.3)]
    yield "20,000 x 200, one clear winner", independent(20_000, clear), 10
    yield "20,000 x 5, rates 0.1 to 0.4", independent(20_000, rates[::49]), 10
    yield "2,000 x 50, rates 0.1 to 0.4", independent(2000, rates[::4]), 40
    yield "2,000 x 200, all equal at 0.2", independent(2000, np.full(200, 0.2)), 10
    yield "2,000 x 200, no errors", independent(2000, np.zeros(200)), 1
    yield "50 x 2, no errors", independent(50, np.zeros(2)), 1


def beside_the_union(name: str, make: Maker, samples: int) -> list[object]:
    slacks = []
    for seed in range(samples):
        losses = make(np.random.default_rng(seed))
        n, count = losses.shape
        errors = losses.sum(axis=0).min()
        union, alone = beta.isf([DELTA / count, DELTA], errors + 1, n - errors)
        auto, *others = (
            rd.select(losses=losses, method=method, draws=200, contenders=False).certificate.bound
            for method in ("auto", "rademacher", "massart")
        )
        slacks.append(np.array([union, auto, alone, *others]) - errors / n)
    union, auto, *others = np.mean(slacks, axis=0)
    return [name, samples, f"{auto / union:.3f}", *(float(slack / union) for slack in others)]


def slacks(values: np.ndarray, bound: float, rng: np.random.Generator) -> list[float]:
    """Return our slack, a one-sided t interval's, and a percentile bootstrap's."""
    n, mean = len(values), values.mean()
    levels, counts = np.unique(values, return_counts=True)
    resampled = rng.multinomial(n, counts / n, 2000) @ levels / n
    student = t.isf(DELTA, n - 1) * values.std(ddof=1) / np.sqrt(n)
    return [mean - bound, float(student), mean - np.quantile(resampled, DELTA)]


def graded() -> Iterator[list[object]]:
    rng = np.random.default_rng(0)
    for n in (50, 200, 2000, 10_000):
        of_means, of_differences = [], []
        for _ in range(20):
            old, redone = rng.choice(5, (2, n), p=RATINGS) / 4
            new = np.where(rng.random(n) < 0.5, redone, old)
            of_means.append(slacks(old, rd.select(scores=old, **QUICK).certificate.bound, rng))
            gate = rd.compare(scores=np.c_[old, new], baseline=0)
            of_differences.append(slacks(new - old, gate.certificate.bound, rng))
        for name, found in (("mean", of_means), ("paired difference", of_differences)):
            ours, student, bootstrap = np.mean(found, axis=0).tolist()
            yield [f"{name}, {n:,} rows", ours, ours / student, ours / bootstrap]


def real_groups() -> Iterator[list[object]]:
    path = SHARED_DATA / "matrices" / "cruxeval_output.csv"
    if path.exists():
        scores = pd.read_csv(path, index_col=0)
        picked, (n, count) = rd.select(scores=scores), scores.shape
        student = t.isf(DELTA / count, n - 1) * scores[picked.best].std() / np.sqrt(n)
        yield [path.stem, picked.certificate.observed - picked.certificate.bound, float(student)]


def gate_passes(n: int, disagreement: float, lead: float, margin: float) -> list[object]:
    """Return how often a challenger passes, in 2,000 samples of 0/1 scores."""
    rng, chances = (
        np.random.default_rng(0),
        np.array([disagreement + lead, disagreement - lead]) / 2,
    )
    samples = rng.multinomial(n, [*chances, 1 - disagreement], 2000)
    distinct, times = np.unique(samples, axis=0, return_counts=True)
    passed = []
    for counts in distinct:
        table = np.repeat([[0, 1], [1, 0], [1, 1]], counts, axis=0)
        ours = rd.compare(scores=table, baseline=0, margin=margin).certificate
        passed.append(
            ours.observed - np.array(slacks(np.diff(table)[:, 0], ours.bound, rng)) > -margin
        )
    name = f"{n:,} rows, {disagreement:.0%} differ, lead {lead:g}, margin {margin:g}"
    return [name, *(times @ passed / len(samples)).tolist()]


def main() -> None:
    header = ["Table", "Samples", "auto", "One candidate", "rademacher", "massart"]
    print_table(header, (beside_the_union(*case) for case in cases()))
    print_table(["Five-level ratings", "Slack", "Over t", "Over the bootstrap"], graded())
    print_table(["The winner of", "Slack", "t interval with Bonferroni"], real_groups())
    gates = [
        (2000, 0.1, 0, 0.02),
        (2000, 0.1, -0.02, 0.02),
        (200, 0.1, 0.05, 0),
        (100, 0.02, -0.02, 0.02),
    ]
    header = ["Chance to pass the gate", "Ours", "t interval", "Paired bootstrap"]
    print_table(header, (gate_passes(*gate) for gate in gates))
