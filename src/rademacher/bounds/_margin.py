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
    """Return ``ramp_loss + 2 complexity / margin + sqrt(2 nats / n)``, a limit on an error rate.

    Parameters
    ----------
    ramp_loss : float
        The mean of ``min(1, max(0, 1 - y f(x) / margin))``, with the margin ``2^(index / 4)``.
    complexity : float
        At least the empirical Rademacher complexity of a class that holds f.
    nats : float
        ``ln(1 / delta)``, plus the price of `index` and of anything else picked on these rows.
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
