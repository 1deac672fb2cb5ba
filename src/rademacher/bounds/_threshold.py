"""Tests that a rate reaches a target fixed beforehand. Proofs: docs/rules/thresholds.md."""

import math
from bisect import bisect_left
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainc

from rademacher._arguments import check_count, check_delta
from rademacher.bounds._clopper_pearson import share_of_errors
from rademacher.bounds._numbers import as_floats
from rademacher.bounds._rule import Rule

# Far above the rounding error of the tail.
_SAFETY = 1 - 1e-8


def reaches(errors: ArrayLike, n: ArrayLike, target: float, delta: float) -> Any:
    """Say whether so few errors rule out a rate of successes at or below `target`."""
    right = np.subtract(n, errors)
    tail = betainc(np.maximum(right, 1), np.add(errors, 1), target)
    return (right > 0) & (tail <= delta * _SAFETY)


def most_errors(n: int, target: float, delta: float) -> int:
    """Return the most errors in `n` rows with which the target is reached, or -1 if none is."""
    return bisect_left(range(n), True, key=lambda k: not reaches(k, n, target, delta)) - 1


def fewest_rows(target: float, delta: float) -> int:
    """Return how many rows without an error it takes to reach the target."""
    return math.ceil(math.log(delta * _SAFETY) / math.log(target))


def _target_or_nothing(errors: int, n: int, target: float, *, delta: float) -> float:
    check_count("errors", errors, minimum=0, maximum=check_count("n", n))
    as_floats("target", target, 0, 1)
    return target if reaches(errors, n, target, check_delta(delta)) else 0.0


RANKED_THRESHOLD = Rule(
    "threshold-by-rank",
    "A threshold with so few scores of one class beyond it reaches the target for that class.",
    "thresholds.md#recall-and-specificity",
    _target_or_nothing,
    observed=share_of_errors,
)
SEQUENCE_OF_THRESHOLDS = Rule(
    "threshold-by-sequence",
    "Exact binomial tests, run down the thresholds until one fails, share one delta.",
    "thresholds.md#precision",
    _target_or_nothing,
    observed=share_of_errors,
)
