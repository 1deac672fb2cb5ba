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
    """Bound the risk of every member of a class, from its empirical Rademacher complexity.

    It is ``empirical_risk + 2 complexity + c sqrt(2 ln(1/delta) / n)``.

    Parameters
    ----------
    empirical_risk : float or array
        The mean loss on the rows.
    complexity : float
        That of the loss class on these rows, or a sure upper bound on it.
    n : int
        The number of rows.
    loss_range : (float, float)
        The lowest and highest loss that can ever occur. c is its length.
    delta : float
        The probability that the bound may fail.

    Returns
    -------
    float or array
        An upper confidence bound on the true risk, which holds for every member of the class at
        once.

    Notes
    -----
    Declared: the rows are i.i.d., and the class and the range were fixed without seeing them.

    References
    ----------
    Symmetrisation, and McDiarmid's inequality. Proof: ``rademacher proof empirical-rademacher``.

    Examples
    --------
    >>> round(empirical_rademacher(0.1, 0.02, n=10_000), 4)  # 0.1 + 0.04 + 0.0245
    0.1645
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
    """Bound the risk of every member of a class, from its expected Rademacher complexity.

    It is ``empirical_risk + 2 complexity + c sqrt(ln(1/delta) / (2n))``.

    Parameters
    ----------
    empirical_risk : float or array
        The mean loss on the rows.
    complexity : float
        The expected complexity of the loss class, or a bound that holds on every sample. For one
        that was measured on these rows use `empirical_rademacher`.
    n : int
        The number of rows.
    loss_range : (float, float)
        The lowest and highest loss that can ever occur. c is its length.
    delta : float
        The probability that the bound may fail.

    Returns
    -------
    float or array
        An upper confidence bound on the true risk, which holds for every member of the class at
        once.

    Notes
    -----
    Declared: the rows are i.i.d., and the class and the range were fixed without seeing them.

    References
    ----------
    Symmetrisation, and McDiarmid's inequality. Proof: ``rademacher proof generalisation``.

    Examples
    --------
    >>> round(expected_rademacher(0.1, 0.02, n=10_000), 4)  # 0.1 + 0.04 + 0.0122
    0.1522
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
    """Return the usual textbook form of `empirical_rademacher`, which is always looser.

    It is ``empirical_risk + 2 complexity + 3 loss_bound sqrt(2 ln(2/delta) / n)``.

    Parameters
    ----------
    empirical_risk : float or array
        The mean loss on the rows.
    complexity : float
        The empirical Rademacher complexity of the loss class, or a sure upper bound on it.
    n : int
        The number of rows.
    loss_bound : float
        The largest absolute loss that can ever occur.
    delta : float
        The probability that the bound may fail.

    Returns
    -------
    float or array
        An upper confidence bound on the true risk, which holds for every member of the class at
        once.

    Notes
    -----
    Declared: the rows are i.i.d., and the class and the range were fixed without seeing them.

    References
    ----------
    Symmetrisation, and McDiarmid's inequality twice. Proof: ``rademacher proof generalisation``.

    Examples
    --------
    >>> round(textbook_rademacher(0.1, 0.02, n=10_000), 4)  # 0.1 + 0.04 + 0.0815
    0.2215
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
