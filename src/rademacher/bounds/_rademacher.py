"""From a complexity to the risk of every member. Proofs: docs/rules/generalisation.md."""

import math
from typing import Any

from numpy.typing import ArrayLike

from rademacher._arguments import check_count, check_non_negative, check_range
from rademacher.bounds._numbers import as_floats, nats_of, round_up
from rademacher.bounds._rule import Rule


def empirical_rademacher(
    empirical_risk: ArrayLike,
    complexity: float,
    *,
    n: int,
    loss_range: tuple[float, float] = (0, 1),
    delta: float = 0.05,
) -> Any:
    """Return ``empirical_risk + 2 complexity + c sqrt(2 ln(1/delta) / n)``.

    `complexity` is the empirical Rademacher complexity of the loss class on these rows, or a
    sure upper bound on it, and c is the length of `loss_range`.

    Notes
    -----
    Declared: the rows are i.i.d., and the class and the range were fixed without seeing them.
    """
    low, high = check_range(loss_range, "loss_range")
    risk = as_floats("empirical_risk", empirical_risk, low, high)
    deviation = (high - low) * math.sqrt(2 * nats_of(delta) / check_count("n", n))
    return round_up(risk + 2 * check_non_negative("complexity", complexity) + deviation)


def expected_rademacher(
    empirical_risk: ArrayLike,
    complexity: float,
    *,
    n: int,
    loss_range: tuple[float, float] = (0, 1),
    delta: float = 0.05,
) -> Any:
    """Return ``empirical_risk + 2 complexity + c sqrt(ln(1/delta) / (2n))``.

    `complexity` is the expected Rademacher complexity of the loss class, or a bound that holds
    on every sample, and c is the length of `loss_range`. For a complexity measured on these rows
    use `empirical_rademacher`.

    Notes
    -----
    Declared: the rows are i.i.d., and the class and the range were fixed without seeing them.
    """
    low, high = check_range(loss_range, "loss_range")
    risk = as_floats("empirical_risk", empirical_risk, low, high)
    deviation = (high - low) * math.sqrt(nats_of(delta) / 2 / check_count("n", n))
    return round_up(risk + 2 * check_non_negative("complexity", complexity) + deviation)


def textbook_rademacher(
    empirical_risk: ArrayLike,
    complexity: float,
    *,
    n: int,
    loss_bound: float = 1,
    delta: float = 0.05,
) -> Any:
    """Return ``empirical_risk + 2 complexity + 3 loss_bound sqrt(2 ln(2/delta) / n)``.

    This is the usual statement for an empirical complexity and ``|loss| <= loss_bound``.
    `empirical_rademacher` has the same premises and is always smaller.
    """
    reach = check_non_negative("loss_bound", loss_bound)
    risk = as_floats("empirical_risk", empirical_risk, -reach, reach)
    deviation = 3 * reach * math.sqrt(2 * (math.log(2) + nats_of(delta)) / check_count("n", n))
    return round_up(risk + 2 * check_non_negative("complexity", complexity) + deviation)


EMPIRICAL_RADEMACHER = Rule(
    "empirical-rademacher",
    "Every risk is at most its observed mean, twice the empirical complexity, and a deviation.",
    "generalisation.md#empirical-rademacher",
    empirical_rademacher,
    simultaneous=True,
)
