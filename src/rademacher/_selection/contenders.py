"""Paired tests, and the candidates that they do not rule out as best.

Proofs: docs/rules/paired-tests.md.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from rademacher._kernels.fixed_point import FINE_ROUNDING, Scale
from rademacher._kernels.pairs import SquaredDifferences, squared_differences
from rademacher._kernels.sums import Summariser
from rademacher._sample.sample import Block, Sample, Together
from rademacher._selection.losses import Losses
from rademacher._tables.results import Results, refuse_single_row
from rademacher.bounds._betting import betting_p_value, betting_upper
from rademacher.bounds._numbers import MARGIN, Floats, round_up
from rademacher.bounds._paired import lead_lower, sign_test

# Of all pairs of columns, or None for a table too wide for that.
PairSums: TypeAlias = SquaredDifferences | None

# Up to this many columns, all pairs are summed. Beyond it, only the leading columns are rivals.
ALL_PAIRS_LIMIT = 512
LEADING_RIVALS = 32
# Each column faces its most promising rivals: as many as these tests allow, or else the fewest.
_TESTS = 1 << 15
_FEWEST_RIVALS = 2


def sum_block(block: Block, summarise: Summariser, pairs: bool = True) -> Together:
    """Return a block's `Sums`, which check its values, and its `PairSums`."""
    sums = summarise(block)
    narrow = pairs and block.values.shape[1] <= ALL_PAIRS_LIMIT
    return Together((sums, squared_differences(block.values, summarise.scale) if narrow else None))


@dataclass(frozen=True, slots=True)
class Duels:
    """Pairs of columns, each a first against a second, on the scale where the range is [0, 1]."""

    losses: Losses
    # By how much the first's mean loss is lower. For binary losses, wins less defeats instead.
    lead: Floats
    # The sum of squared differences. For binary losses it counts the rows where the two differ.
    squares: Floats

    def reversed(self) -> "Duels":
        return Duels(self.losses, -self.lead, self.squares)

    def p_values(self, level: float) -> Floats:
        """Test "the first is no better than the second", most powerfully at about `level`."""
        if self.losses.binary:
            return sign_test(*self._counts())
        return betting_p_value(*self._moments(), self.losses.sums.n, null=0.5, tuned_for=level)

    def least_lead(self, delta: float) -> Floats:
        """Bound from below by how much the first is truly better, each at `delta`."""
        n = self.losses.sums.n
        if self.losses.binary:
            return lead_lower(*self._counts(), n, delta=delta)
        return 1 - 2 * betting_upper(*self._moments(), n, delta=delta)

    def _counts(self) -> tuple[Floats, Floats]:
        return (self.squares + self.lead) / 2, (self.squares - self.lead) / 2

    def _moments(self) -> tuple[Floats, Floats]:
        """Bound from above the mean and the variance of ``(1 + first - second) / 2``."""
        sums, doubt = self.losses.sums, 2 * (self.losses.mean_rounding + FINE_ROUNDING)
        # A root mean square is a norm, so rounding moves it by no more than it moves a difference.
        mean_square = (np.sqrt(self.squares / sums.n) + 2 * sums.rounding + doubt) ** 2
        mean_square *= 1 + MARGIN
        variance = mean_square - np.maximum(np.abs(self.lead) - doubt, 0) ** 2
        return np.minimum((1 - self.lead + doubt) / 2, 1), np.maximum(variance, 0) / 4


@dataclass(frozen=True, slots=True)
class Pairs:
    """What it takes to test each of the `rivals` against every column."""

    losses: Losses
    rivals: NDArray[np.intp]
    # Rivals by columns.
    squares: Floats

    @classmethod
    def of(cls, table: Sample, losses: Losses, sums: PairSums, also: tuple[int, ...] = ()) -> Self:
        """A wide table takes a second pass here, for its leading columns and those in `also`."""
        if sums is not None:
            return cls(losses, np.arange(len(table.layout.names)), sums.total())
        leading = np.argsort(losses.means, kind="stable")[:LEADING_RIVALS]
        rivals = np.union1d(leading, np.array(also, dtype=np.intp))
        against = partial(_against_rivals, scale=losses.sums.scale, rivals=rivals.tolist())
        return cls(losses, rivals, table.reduce(against).total())

    def against(self, rival: int) -> Duels:
        """Return each column, as the first, against one of the rivals."""
        totals = self._totals()
        row = int(np.searchsorted(self.rivals, rival))
        return Duels(self.losses, totals[rival] - totals, self.squares[row])

    def best_p_values(self, *, delta: float, tried: int, candidates: int | None = None) -> Floats:
        """Return a p-value for "this column is a best one", for each of the first `candidates`."""
        totals = self._totals()[:candidates]
        if tried == 1:
            return np.ones(1)
        among = self.rivals < len(totals)
        lead = totals - totals[self.rivals[among], None]
        squares = self.squares[among, : len(totals)]
        kept = max(_FEWEST_RIVALS, _TESTS // len(totals))
        if kept < len(lead):
            promise = lead / np.sqrt(np.where(squares > 0, squares, np.inf))
            rows = np.argpartition(-promise, kept - 1, axis=0)[:kept]
            lead, squares = (np.take_along_axis(part, rows, axis=0) for part in (lead, squares))
        ahead = lead > 0
        p_values = np.ones(lead.shape)
        duels = Duels(self.losses, lead[ahead], squares[ahead])
        p_values[ahead] = duels.p_values(delta / (tried - 1))
        return round_up(p_values.min(axis=0) * float(tried - 1), 1)

    def _totals(self) -> Any:
        return self.losses.errors.astype(np.float64) if self.losses.binary else self.losses.means


def contending_columns(
    table: Sample, losses: Losses, sums: PairSums, *, delta: float, tried: int
) -> list[int]:
    """Return the columns that no rival beats. Each truly best one stays with chance 1 - delta."""
    p_values = Pairs.of(table, losses, sums).best_p_values(delta=delta, tried=tried)
    return np.flatnonzero(p_values > delta).tolist()


def measure_pairs(
    results: Results,
    scale: Scale,
    binary: bool | None,
    *,
    also: tuple[int, ...] = (),
    seed: int = 0,
    draws: int = 1,
) -> Pairs:
    """Sum the columns and their pairs. The columns in `also` are sure to be among the rivals."""
    table = results.table
    summarise = Summariser(table.layout, scale, seed, draws)
    sums, pair_sums = table.reduce(partial(sum_block, summarise=summarise)).parts
    refuse_single_row(table.layout, sums.n, grouped=results.grouped)
    return Pairs.of(table, Losses.of(sums, results, binary), pair_sums, also)


def _against_rivals(block: Block, scale: Scale, rivals: list[int]) -> SquaredDifferences:
    return squared_differences(block.values, scale, rivals)
