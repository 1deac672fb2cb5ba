"""Bounds from what a class can do on any sample at all. Proofs: docs/rules/generalisation.md."""

import math
from typing import Any

from numpy.typing import ArrayLike

from rademacher._arguments import check_count, check_non_negative, check_range
from rademacher.bounds._numbers import as_floats, nats_of, round_up
from rademacher.bounds._rademacher import expected_rademacher
from rademacher.bounds._rule import Rule


def linear_complexity(*, weight_radius: float, feature_radius: float, n: int) -> float:
    """Return ``W X / sqrt(n)``, which bounds the Rademacher complexity of linear predictors.

    It holds on every sample, and so bounds the expected complexity too.

    Parameters
    ----------
    weight_radius, feature_radius : float
        W and X: limits on the Euclidean norm of the weights, and of every possible row.
    n : int
        The number of rows.

    Returns
    -------
    float
        The bound, to pass to `expected_rademacher` after multiplying by the loss's slope.

    References
    ----------
    The proof: ``rademacher proof generalisation``.

    Examples
    --------
    >>> round(linear_complexity(weight_radius=2, feature_radius=3, n=400), 6)
    0.3
    """
    weights = check_non_negative("weight_radius", weight_radius)
    features = check_non_negative("feature_radius", feature_radius)
    return float(round_up(weights * features / math.sqrt(check_count("n", n))))


def growth_upper(
    empirical_risk: ArrayLike, log_patterns: float, *, n: int, loss_range: Any, delta: float
) -> Any:
    """Bound every member of a class that has at most so many patterns on any `n` rows."""
    low, high = check_range(loss_range, "loss_range")
    patterns, nats = check_non_negative("log_patterns", log_patterns), nats_of(delta)
    # Neither depends on the rows, so the smaller costs nothing.
    roots = min(2 * math.sqrt(patterns + nats), 2 * math.sqrt(patterns) + math.sqrt(nats))
    gap = (high - low) * roots / math.sqrt(2 * check_count("n", n))
    return round_up(as_floats("empirical_risk", empirical_risk, low, high) + gap)


GROWTH = Rule(
    "growth-function",
    "A class with few patterns on any sample has a small gap, however many members it has.",
    "generalisation.md#growth-function",
    growth_upper,
    simultaneous=True,
)
EXPECTED_RADEMACHER = Rule(
    "expected-rademacher",
    "Every risk is at most its observed mean, twice the expected complexity, and a deviation.",
    "generalisation.md#expected-rademacher",
    expected_rademacher,
    simultaneous=True,
)
