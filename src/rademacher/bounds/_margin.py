"""The margin bound, which needs no radius. Proof: docs/rules/margin.md."""

import math

from rademacher._arguments import check_count, check_non_negative
from rademacher._errors import InputError
from rademacher.bounds._numbers import as_floats, round_up
from rademacher.bounds._rule import Rule

_LARGEST_INDEX = 4000


def margin_of(index: int) -> float:
    """Return the margin ``2^(index / 4)``."""
    return 2 ** (check_count("index", index, minimum=-_LARGEST_INDEX, maximum=_LARGEST_INDEX) / 4)


def margin_bound(ramp_loss: float, complexity: float, *, index: int, n: int, nats: float) -> float:
    """Bound a classifier's error rate by its margins, with no radius fixed beforehand.

    Parameters
    ----------
    ramp_loss : float
        The mean of ``min(1, max(0, 1 - y f(x) / margin))``.
    complexity : float
        At least the empirical Rademacher complexity of a class that holds f.
    index : int
        The margin is ``2^(index / 4)``. If it was picked on these rows, `nats` must pay for it.
    n : int
        The number of rows.
    nats : float
        ``ln(1 / delta)``, plus minus the log of the prior weight of each choice made on these rows.

    Returns
    -------
    float
        ``ramp_loss + 2 complexity / margin + sqrt(2 nats / n)``, an upper confidence bound.

    References
    ----------
    A weighted union bound over margins, and `empirical_rademacher` for each.
    Proof: ``rademacher proof margin``.

    Examples
    --------
    >>> round(margin_bound(0.1, 0.01, index=-4, n=10_000, nats=8), 4)  # 0.1 + 0.04 + 0.04
    0.18
    """
    spread = check_non_negative("complexity", complexity) / margin_of(index)
    deviation = math.sqrt(2 * check_non_negative("nats", nats) / check_count("n", n))
    limit = as_floats("ramp_loss", ramp_loss, 0, 1) + 2 * spread + deviation
    if not math.isfinite(limit):
        raise InputError(f"Got {complexity=} with the margin {margin_of(index):g}; it overflows.")
    return float(round_up(limit))


def unit_ball_complexity(trace: float, n: int) -> float:
    """Bound the empirical complexity of a kernel's unit ball by ``sqrt(trace) / n``."""
    return float(round_up(math.sqrt(check_non_negative("trace", trace)) / check_count("n", n)))


MARGIN_BOUND = Rule(
    "margin",
    "A classifier errs at most its ramp loss, plus its complexity over its margin, plus chance.",
    "margin.md#margin",
    margin_bound,
)
UNIT_BALL = Rule(
    "unit-ball",
    "The complexity of all weights of length 1 is set by the lengths of the rows.",
    "margin.md#unit-ball",
    unit_ball_complexity,
    gives="complexity",
)
