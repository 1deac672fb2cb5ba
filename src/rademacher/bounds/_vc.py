"""Classes of classifiers with a finite VC dimension. Proofs: docs/rules/finite-classes.md."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rademacher._arguments import check_count
from rademacher.bounds._numbers import round_up
from rademacher.bounds._rademacher import expected_rademacher

_MOST_TERMS = 100_000


def sauer_shelah(dimension: int, *, n: int) -> int:
    """Return the most patterns that a class of this VC dimension can make on `n` rows.

    Examples
    --------
    >>> sauer_shelah(2, n=10)  # 1 + 10 + 45
    56
    """
    dimension, n = check_count("dimension", dimension, minimum=0), check_count("n", n)
    total = term = 1
    for size in range(1, min(dimension, n) + 1):
        term = term * (n - size + 1) // size
        total += term
    return total


def vc_complexity(dimension: int, *, n: int) -> float:
    """Bound the complexity of a class with values -1 and +1, on any `n` rows.

    It is ``sqrt(2 ln(patterns) / n)`` with the patterns of `sauer_shelah`, and at most 1. That
    is never above ``sqrt(2 dimension ln(e n / dimension) / n)``.
    """
    dimension, n = check_count("dimension", dimension, minimum=0), check_count("n", n)
    if dimension >= n:
        return 1.0
    if dimension > _MOST_TERMS:
        log_patterns = dimension * (1 + math.log(n / dimension))
    else:
        sizes = np.arange(1.0, dimension + 1)
        log_ratios = np.log((n - sizes + 1) / sizes)
        # Every term as a share of the largest, whose log is summed without loss.
        peak = min(dimension, n // 2)
        below, above = -np.cumsum(log_ratios[:peak][::-1]), np.cumsum(log_ratios[peak:])
        shares = np.exp(below).sum() + np.exp(above).sum()
        log_patterns = math.fsum(log_ratios[:peak]) + math.log1p(shares)
    return float(round_up(math.sqrt(2 * log_patterns / n), 1))


def vc_bound(error_rate: ArrayLike, dimension: int, *, n: int, delta: float = 0.05) -> Any:
    """Return ``error_rate + vc_complexity + sqrt(ln(1/delta) / (2n))``, for every classifier.

    Notes
    -----
    Declared: the rows are i.i.d., and the class was fixed without seeing them.
    """
    # The 0/1 loss is (1 - y f(x)) / 2, so its class has half the complexity.
    return expected_rademacher(error_rate, vc_complexity(dimension, n=n) / 2, n=n, delta=delta)
