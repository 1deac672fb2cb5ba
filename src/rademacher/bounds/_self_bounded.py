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
    """Return a limit that the empirical complexity exceeds with probability at most `delta`.

    `mean_supremum` is the mean over `draws` sign vectors of the supremum, each averaged with that
    of its negative. The limit is ``mean_supremum / (1 - sqrt(2 ln(1/delta) / draws))`` for any
    class. Where they are given and smaller, `monte_carlo_upper` with `spread_squares` and the sure
    bound `closed_form` take its place, at no further cost in `delta`.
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
