"""Who is dropped from a race, and when. Proof: docs/rules/racing.md."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Annotated, TypeAlias

import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray

from rademacher.bounds._numbers import Floats

Columns: TypeAlias = NDArray[np.intp]


class Rules(Struct, frozen=True, forbid_unknown_fields=True):
    """How long the rounds are, and how the bets are mixed. Any values keep the guarantee."""

    shortest_round: Annotated[int, Meta(ge=1)] = 8
    # Each round adds this share to the items so far.
    growth: Annotated[float, Meta(ge=0, le=100)] = 0.12
    # Betting fractions, each with a weight. The small ones find small gaps in long races.
    bets: tuple[
        tuple[Annotated[float, Meta(gt=0, lt=1)], Annotated[float, Meta(gt=0, le=1e6)]], ...
    ] = ((0.9, 15), (0.65, 40), (0.45, 22), (0.27, 12), (0.13, 6), (0.06, 3), (0.025, 2))


@dataclass(frozen=True, slots=True)
class Outcome:
    # How many items, from the first on, each candidate was scored on.
    lengths: NDArray[np.int64]
    # Those that were never dropped.
    survivors: Columns


def run_rounds(
    losses_of: Callable[[Columns, int, int], Floats], count: int, n: int, level: float, rules: Rules
) -> Outcome:
    """Race `count` candidates on `n` items. A best one is dropped with chance at most `level`.

    ``losses_of(candidates, start, stop)`` returns their losses in [0, 1], one row for each item.
    """
    fractions, weights = np.array(rules.bets).T
    log_wealth = np.repeat(np.log(weights / weights.sum())[:, None], count, axis=1)
    alive, totals, lengths = np.arange(count), np.zeros(count), np.zeros(count, dtype=np.int64)
    for start, stop in _rounds(n, rules):
        losses = losses_of(alive, start, stop)
        running = np.cumsum(np.vstack([totals[alive], losses]), axis=0)
        behind = _behind_the_leaders(losses, running[:-1])
        mixed = np.full(behind.shape, -np.inf)
        for fraction, wealth in zip(fractions, log_wealth, strict=True):
            path = wealth[alive] + np.cumsum(np.log1p(fraction * behind), axis=0)
            mixed, wealth[alive] = np.logaddexp(mixed, path), path[-1]
        totals[alive], lengths[alive] = running[-1], stop
        # The margin covers the rounding of the sums.
        beaten = mixed.max(axis=0) > 1e-6 - math.log(level)
        alive = alive[~beaten | (running[-1] <= running[-1].min() + 1e-12 * stop)]
    return Outcome(lengths, alive)


def _behind_the_leaders(losses: Floats, totals_before: Floats) -> Floats:
    """Return each loss less that of whoever led before its item. A leader is not bet against."""
    leads = totals_before == totals_before.min(axis=1, keepdims=True)
    return np.where(leads, 0, losses - losses.mean(axis=1, keepdims=True, where=leads))


def _rounds(n: int, rules: Rules) -> Iterator[tuple[int, int]]:
    start = 0
    while start < n:
        stop = min(start + max(rules.shortest_round, int(start * rules.growth)), n)
        yield start, stop
        start = stop
