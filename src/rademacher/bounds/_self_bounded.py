"""A Monte Carlo limit that needs no bound on the values. Proof: docs/rules/calculus.md."""

import math

from rademacher._arguments import check_count, check_non_negative
from rademacher._errors import InputError
from rademacher.bounds._monte_carlo import monte_carlo_upper
from rademacher.bounds._numbers import nats_of, round_up
from rademacher.bounds._rule import Rule


def self_bounded_upper(
    mean_supremum: float,
    *,
    n: int,
    draws: int,
    spread_squares: float | None = None,
    closed_form: float | None = None,
    delta: float = 0.05,
) -> float:
    """Return an upper confidence bound on the empirical Rademacher complexity of any class.

    It needs no bound on the values of the class.

    Parameters
    ----------
    mean_supremum : float
        The mean over the sign vectors of the supremum, each averaged with that of its negative.
    n : int
        The number of rows.
    draws : int
        The number of independent sign vectors, fixed beforehand.
    spread_squares : float, optional
        Lets `monte_carlo_upper` take its place, at no further cost in `delta`.
    closed_form : float, optional
        A sure upper bound on the complexity, which may take its place too.
    delta : float
        The probability that the bound may fail.

    Returns
    -------
    float
        ``mean_supremum / (1 - sqrt(2 ln(1/delta) / draws))``, or one of the optional bounds if that
        is smaller. The probability is over the signs alone.

    References
    ----------
    Proof: ``rademacher proof self-bounded-upper``.

    Examples
    --------
    >>> round(self_bounded_upper(0.1, n=100, draws=1000), 4)  # 0.1 / (1 - 0.0774)
    0.1084
    """
    mean = check_non_negative("mean_supremum", mean_supremum)
    shortfall = round_up(math.sqrt(2 * nats_of(delta) / check_count("draws", draws)))
    limits = [round_up(mean / (1 - shortfall))] if shortfall < 1 else []
    if spread_squares is not None:
        limits.append(monte_carlo_upper(mean, spread_squares, n=n, draws=draws, delta=delta))
    if closed_form is not None:
        limits.append(check_non_negative("closed_form", closed_form))
    if not limits:
        raise InputError(
            f"Got draws={draws}, too few for an upper limit on a class whose values have no known "
            f"bounds. Use more than {math.ceil(2 * nats_of(delta))}; 1,000 is usual."
        )
    return float(min(limits))


SELF_BOUNDED_UPPER = Rule(
    "self-bounded-upper",
    "An upper limit on the complexity of any class, from its mean over random signs.",
    "calculus.md#self-bounded-upper",
    self_bounded_upper,
    gives="complexity",
)
