"""The slack of `select`, against Clopper-Pearson with a union bound."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from scipy.stats import beta, norm

import rademacher as rd
from benchmarks.harness import SHARED_DATA, print_table

DELTA = 0.05
Maker = Callable[[np.random.Generator], np.ndarray]


def independent(n: int, rates: np.ndarray) -> Maker:
    return lambda rng: rng.random((n, len(rates)), dtype=np.float32) < rates.astype(np.float32)


def correlated(n: int, rates: np.ndarray, correlation: float) -> Maker:
    def make(rng: np.random.Generator) -> np.ndarray:
        own = rng.standard_normal((n, len(rates)), dtype=np.float32) * (1 - correlation) ** 0.5
        own += rng.standard_normal((n, 1), dtype=np.float32) * correlation**0.5
        return own < norm.ppf(rates).astype(np.float32)

    return make


def cases() -> Iterator[tuple[str, Maker, int, float]]:
    """Yield a name, a maker of 0/1 losses, how many seeds to average, and the target."""
    for name in ("mbpp_plus", "humaneval_plus"):
        path = SHARED_DATA / "matrices" / f"{name}.csv"
        if path.exists():
            losses = pd.read_csv(path, index_col=0).to_numpy() == 0
            yield name, lambda _, losses=losses: losses, 200, 1.0
    for count, seeds in ((200, 200), (1000, 100), (5000, 40)):
        rates = np.linspace(0.1, 0.4, count)
        yield f"20,000 x {count:,}, rates 0.1 to 0.4", independent(20_000, rates), seeds, 0.85
    rates = np.linspace(0.1, 0.4, 200)
    yield "20,000 x 200, the same, correlated", correlated(20_000, rates, 0.6), 100, 0.85
    clear = np.r_[0.1, np.full(199, 0.3)]
    yield "20,000 x 200, one clear winner", independent(20_000, clear), 100, 1.06
    yield "20,000 x 5, rates 0.1 to 0.4", independent(20_000, rates[::49]), 100, 1.06
    yield "2,000 x 50, rates 0.1 to 0.4", independent(2000, rates[::4]), 200, 1.06
    yield "2,000 x 200, all equal at 0.2", independent(2000, np.full(200, 0.2)), 200, 1.06
    yield "2,000 x 200, no errors", independent(2000, np.zeros(200)), 20, 1.06


def ratios(make: Maker, seeds: int) -> list[float]:
    slacks = []
    for seed in range(seeds):
        losses = make(np.random.default_rng(seed))
        n, count = losses.shape
        errors = losses.sum(axis=0).min()
        exact = beta.isf([DELTA / count, DELTA], errors + 1, n - errors)
        ours = [
            rd.select(losses=losses, method=method, rng=seed, draws=200).certificate.bound
            for method in ("auto", "rademacher", "massart")
        ]
        slacks.append(np.array([*exact, *ours]) - errors / n)
    union, *others = np.mean(slacks, axis=0)
    return [float(slack / union) for slack in others]


def rows() -> Iterator[list[object]]:
    for name, make, seeds, target in cases():
        alone, auto, rademacher, massart = ratios(make, seeds)
        yield [name, seeds, f"{auto:.3f}", target, alone, rademacher, massart]


def main() -> None:
    header = ["Table", "Seeds", "auto", "Target", "One candidate", "rademacher", "massart"]
    print_table(header, rows())
