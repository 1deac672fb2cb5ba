"""Gaffke's bound on a table: histograms of the series that matter, and moments of the others.

Moments give a limit that is never below Gaffke's, so the series may be picked by looking.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from rademacher._certificate.derivation import Derivation, Derived
from rademacher._certificate.record import Premise
from rademacher._kernels.cells import Cells
from rademacher._kernels.fixed_point import Scale
from rademacher._kernels.threads import slices_within
from rademacher._metrics.tally import MOST_VALUES, Tallies, Tally
from rademacher._sample.sample import Block, Sample, Together, add_up
from rademacher._selection.series import Moments, Series
from rademacher.bounds._columns import COLUMNS, Columns
from rademacher.bounds._gaffke import Histograms
from rademacher.bounds._numbers import Floats
from rademacher.bounds._paired import sign_test
from rademacher.bounds._rule import Choice

_CELLS_AT_ONCE = 1 << 21
_THREE_POINTS = np.array([0, 0.5, 1])
# Of the distinct differences in a two-valued table, this many get Gaffke's limit.
_MOST_COUNTED = 512


class Budget(Struct, frozen=True):
    """How many series get a histogram. It trades time and the certificate's size for tightness."""

    # This many all get one. Of more, as many as make `cells` values do, and at most `most`.
    all_of: int
    most: int
    cells: int
    # Of distinct values, over all the histograms.
    values: int

    def pick(self, series: Series, priority: Floats, n: int, first: Any = ()) -> Series:
        """Return the series at `first`, and then those of least `priority`. Equals never part."""
        count = len(series)
        if count > self.all_of:
            count = min(max(self.cells // n, 1), self.most, count)
        cut = np.partition(priority, count - 1)[count - 1] if count else 0
        priority = np.where(np.isin(np.arange(len(series)), first), -np.inf, priority)
        chosen = np.flatnonzero(priority <= cut)
        return series[chosen[np.argsort(priority[chosen], kind="stable")]]


@dataclass(frozen=True, slots=True, eq=False)
class Tallied:
    """The histograms of some series, and of 1 less each."""

    # Sorted `Series.keys`, with the row of `histograms` for each.
    keys: NDArray[np.int64]
    rows: NDArray[np.intp]
    histograms: Histograms

    @classmethod
    def of(cls, series: Series, found: Histograms, most_values: int) -> "Tallied":
        """Keep each distinct histogram once, and as many of the first as the budget allows."""
        table = np.column_stack(_dense(found))
        seen: dict[bytes, int] = {}
        first = np.array([seen.setdefault(line.tobytes(), at) for at, line in enumerate(table)])
        distinct, rows = np.unique(first, return_inverse=True)
        sizes = np.count_nonzero(found.counts[distinct], axis=1)
        kept = distinct[np.cumsum(sizes) - sizes < most_values]
        series, rows, found = series[rows < len(kept)], rows[rows < len(kept)], found[kept]
        values, counts, step, excess = map(
            np.concatenate, zip(_dense(found), _dense(found.negated()), strict=True)
        )
        values[len(kept) :] += 1
        keys, rows = np.r_[series.keys, series.turned().keys], np.r_[rows, rows + len(kept)]
        order = np.argsort(keys)
        return cls(keys[order], rows[order], Histograms(values, counts, step, excess))

    def rows_of(self, series: Series) -> NDArray[np.intp]:
        at = np.minimum(np.searchsorted(self.keys, series.keys), len(self.keys) - 1)
        return np.where(self.keys[at] == series.keys, self.rows[at], -1)


def tally(
    table: Sample, moments: Moments, wanted: Sequence[tuple[Series, Budget]]
) -> tuple[Tallied, ...]:
    """Tally each list of series, all in one pass."""
    wanted = [(series, budget) for series, budget in wanted if len(series)]
    options: Any = {"scale": moments.sums.scale, "from_top": moments.higher_is_better}
    lists = [one for one, _ in wanted]
    found: Any = [_from_cells(moments.sums.cells, series) for series in lists]
    if not all(found):
        found = table.reduce(partial(_tally_block, lists=lists, **options)).parts
    return tuple(
        Tallied.of(series, tallies.histograms, budget.values)
        for (series, budget), tallies in zip(wanted, found, strict=True)
    )


@dataclass(frozen=True, eq=False)
class GaffkeMeans:
    """The true means of some series, bounded by Gaffke's rule. It answers as `Means` does."""

    moments: Moments
    tallied: tuple[Tallied, ...]
    series: Series
    premises: ClassVar[tuple[Premise, ...]] = ()

    @property
    def n(self) -> int:
        return self.moments.sums.n

    @property
    def observed(self) -> Floats:
        return self.moments.means(self.series)

    @cached_property
    def columns(self) -> Columns:
        moments, series = self.moments, self.series
        row, histograms = self._counted() if moments.sums.two_valued else self._looked_up()
        variance = moments.variances(series)
        return Columns(self.n, self.observed, variance, row, histograms, moments.rounding)

    def bound(
        self,
        derivation: Derivation,
        label: str,
        *,
        share: float | Fraction = 1,
        choices: Sequence[Choice] = (),
        seed: int | None = None,
    ) -> Derived:
        record = self.columns.recorded()
        return derivation.apply(COLUMNS, label, share=share, choices=choices, seed=seed, **record)

    def limits(self, level: float) -> Floats:
        return self.columns.limits(level)

    def p_values(self, null: float) -> Floats:
        if self.moments.sums.two_valued and self.series.paired and null == 0.5:
            # Here Gaffke's test is the sign test, which is quicker.
            wins, _, defeats = self.moments.counts(self.series).T
            return sign_test(wins, defeats)
        return self.columns.p_values(null)

    def _counted(self) -> tuple[NDArray[np.intp], Histograms]:
        """The sums of a two-valued table give every histogram, with no further pass."""
        counts = self.moments.counts(self.series)
        # Complex numbers sort by their real part first, so the best series come first.
        keys = (
            counts[:, 2] - counts[:, 0] + 1j * counts[:, 1] if self.series.paired else counts[:, 2]
        )
        _, first, row = np.unique(keys, return_index=True, return_inverse=True)
        if not self.series.paired:
            return row, Histograms(_THREE_POINTS[::2], counts[first, ::2])
        kept = Histograms(_THREE_POINTS, counts[first[:_MOST_COUNTED]])
        return np.where(row < _MOST_COUNTED, row, -1), kept

    def _looked_up(self) -> tuple[NDArray[np.intp], Histograms | None]:
        row = np.full(len(self.series), -1)
        found = [(tallied.rows_of(self.series), tallied.histograms) for tallied in self.tallied]
        rows, histograms = max(found, key=lambda one: (one[0] >= 0).sum(), default=(row, None))
        used, row[rows >= 0] = np.unique(rows[rows >= 0], return_inverse=True)
        return row, histograms[used] if histograms is not None and len(used) else None


def _dense(found: Histograms) -> tuple[Any, ...]:
    shape = found.counts.shape
    step, excess = (np.broadcast_to(part, shape[:1]) for part in (found.step, found.excess))
    return np.broadcast_to(found.values, shape), found.counts, step, excess


def _from_cells(cells: Cells | None, series: Series) -> Tallies | None:
    """Return the columns' tallies if the first pass counted them finely enough."""
    if cells is None or series.paired or series.first[0] < 0:
        return None
    found = [cells.counted(column, MOST_VALUES) for column in series.first]
    tallies = [Tally(one.values, one.counts, one.shift, one.remainder) for one in found if one]
    return Tallies(tuple(tallies)) if len(tallies) == len(found) else None


def _tally_block(block: Block, lists: Sequence[Series], scale: Scale, from_top: bool) -> Together:
    def tallies(series: Series) -> Tallies | None:
        bands = slices_within(len(block), _CELLS_AT_ONCE, len(series))
        losses = (series.among(block.values[rows], scale, from_top=from_top) for rows in bands)
        return add_up(map(Tallies.of, losses))

    return Together(tuple(map(tallies, lists)))
