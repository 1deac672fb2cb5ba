"""Bounds that start from suprema averaged over random signs. Proofs: docs/rules/monte-carlo.md.

Throughout, `mean_supremum` is the mean over `draws` independent sign vectors of the exact
supremum (or of anything above it), with each row centred or each vector paired with its negative.
"""

import math
from typing import Any

from numpy.typing import ArrayLike

from rademacher._arguments import check_count, check_delta, check_non_negative, check_range
from rademacher.bounds._numbers import as_floats, nats_of, round_up
from rademacher.bounds._rule import Rule


def monte_carlo_upper(
    mean_supremum: float, spread_squares: float, *, n: int, draws: int, delta: float = 0.05
) -> float:
    """Return a limit that the empirical complexity exceeds with probability at most `delta`.

    `spread_squares` is the sum over the rows of the squared half spread of the class on that
    row. The probability is over the signs alone, and `draws` is fixed beforehand.
    """
    spread = check_non_negative("spread_squares", spread_squares)
    deviation = math.sqrt(2 * nats_of(delta) * spread / check_count("draws", draws))
    limit = as_floats("mean_supremum", mean_supremum) + deviation / check_count("n", n)
    return max(float(round_up(limit)), 0.0)


def monte_carlo_rademacher(
    empirical_risk: ArrayLike,
    mean_supremum: float,
    *,
    n: int,
    draws: int,
    loss_range: tuple[float, float] = (0, 1),
    delta: float = 0.05,
) -> Any:
    """Return ``empirical_risk + 2 mean_supremum + c sqrt(2 (1 + 1/draws) ln(1/delta) / n)``.

    It holds for every member of the loss class at once, over the rows and the signs together.

    Notes
    -----
    Declared: the rows are i.i.d., and the class and the range were fixed without seeing them.
    """
    low, high = check_range(loss_range, "loss_range")
    risk = as_floats("empirical_risk", empirical_risk, low, high)
    inflation = 1 + 1 / check_count("draws", draws)
    deviation = (high - low) * math.sqrt(2 * inflation * nats_of(delta) / check_count("n", n))
    return round_up(risk + 2 * as_floats("mean_supremum", mean_supremum) + deviation)


def small_variance_rademacher(
    empirical_risk: ArrayLike,
    mean_supremum: float,
    spread_squares: float,
    largest_mean_square: float,
    *,
    n: int,
    draws: int,
    delta: float = 0.05,
) -> Any:
    """Bound the risk of every member of a class of losses in [0, 1] by Bousquet's inequality.

    It beats `monte_carlo_rademacher` when `largest_mean_square`, the largest mean of a squared
    loss over the class, is small. `spread_squares` is as in `monte_carlo_upper`.

    Notes
    -----
    Declared: the rows are i.i.d., and the class was fixed without seeing them.
    """
    risk = as_floats("empirical_risk", empirical_risk, 0, 1)
    quarter = check_delta(delta) / 4
    level = nats_of(quarter) / check_count("n", n)

    def expectation_limit(observed: float) -> float:
        return observed + level + math.sqrt(level**2 + 2 * observed * level)

    complexity = monte_carlo_upper(mean_supremum, spread_squares, n=n, draws=draws, delta=quarter)
    mean_gap = expectation_limit(2 * complexity)
    mean_square = check_non_negative("largest_mean_square", largest_mean_square)
    variance = min(0.25, expectation_limit(mean_square))
    return round_up(risk + mean_gap + math.sqrt(2 * level * (variance + 2 * mean_gap)) + level / 3)


MONTE_CARLO_UPPER = Rule(
    "monte-carlo-upper",
    "An upper limit on the empirical complexity, from its mean over random signs.",
    "monte-carlo.md#monte-carlo-upper",
    monte_carlo_upper,
    gives="complexity",
)
MONTE_CARLO_RADEMACHER = Rule(
    "monte-carlo-rademacher",
    "Every risk is at most its observed mean, twice the measured complexity, and a deviation.",
    "monte-carlo.md#monte-carlo-rademacher",
    monte_carlo_rademacher,
    simultaneous=True,
)
SMALL_VARIANCE = Rule(
    "small-variance",
    "The Rademacher bound with a deviation that shrinks with the variance.",
    "monte-carlo.md#small-variance",
    small_variance_rademacher,
    simultaneous=True,
)
