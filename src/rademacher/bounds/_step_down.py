"""Limits on all candidates at once, with most of delta for those that can win.

Proof: docs/rules/best-of-many.md.
"""

import math
from operator import itemgetter
from typing import Any

import numpy as np

from rademacher._arguments import check_count, check_delta
from rademacher._errors import InputError
from rademacher.bounds._columns import Columns
from rademacher.bounds._kl import kl_above, kl_below
from rademacher.bounds._numbers import MARGIN, Floats, round_up
from rademacher.bounds._rule import Rule

_MOST_ROUNDS = 20


def step_down(
    *, delta: float, screening: float, trailing: float, rounds: int, **record: Any
) -> Floats:
    """Return upper limits on the true means of all the columns, which hold at once.

    Parameters
    ----------
    screening : float
        The share of `delta` for each of the two events that show who cannot win.
    trailing : float
        The share of `delta` that is divided among all the columns, for those that did not win.
    rounds : int
        How often the winner's level is raised. Every number of rounds is valid.
    **record
        From `Columns.recorded`.

    Notes
    -----
    Declared: the rows are i.i.d., and these are all the columns, fixed without seeing the rows.
    """
    columns = Columns.from_record(**record)
    if not (screening > 0 and 0 < trailing <= 1 - 2 * screening):
        raise InputError(f"Got {screening=} and {trailing=}; pass shares that fit within delta.")
    n, count, delta = columns.n, len(columns.mean), check_delta(delta) * (1 - MARGIN)
    total, least = (1 - 2 * screening) * delta, trailing * delta / count
    # Means that tie up to rounding all win, and the test of who can win is widened to match.
    tie = 2 * columns.rounding
    won = columns.mean <= columns.mean.min() + tie
    lower = 1 - kl_above(1 - columns.mean, math.log(count / (screening * delta)) / n)
    lower = np.sort(lower - columns.rounding - MARGIN)[::-1]
    level, winners = total / count, columns[won]
    for _ in range(check_count("rounds", rounds, minimum=0, maximum=_MOST_ROUNDS)):
        risk = float(winners.betting_limits(level).min())
        reach = _highest_mean(risk, -math.log(screening * delta) / n) + 2 * tie
        behind = lower[lower > reach]
        needs = least + round_up(np.exp(-n * kl_below(reach, behind)))
        # `needs` rises, so this solves sum(min(level, need)) = total, with no cap on the others.
        spent = np.r_[0, np.cumsum(needs)][:count]
        raised = float(np.max((total - spent) / (count - np.arange(len(spent)))))
        if raised <= level:
            break
        level = raised
    return columns.limits(np.where(won, level, least))


def _highest_mean(risk: float, budget: float) -> float:
    """Return from above the largest q with ``kl(q || risk) <= budget``."""
    inside, outside, allowed = risk, 1.0, budget * (1 + MARGIN) + 1e-14
    while outside - inside > 1e-10 * outside:
        q = (inside + outside) / 2
        kl = q * math.log(q / risk) + (1 - q) * (math.log1p(-q) - math.log1p(-risk))
        inside, outside = (inside, q) if kl > allowed else (q, outside)
    return outside


STEP_DOWN = Rule(
    "step-down",
    "Gaffke's confidence bound on every candidate at once. Those that could not have won give up "
    "most of their share of delta to the winner.",
    "best-of-many.md#step-down",
    step_down,
    observed=itemgetter("mean"),
    simultaneous=True,
)
