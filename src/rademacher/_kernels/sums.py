"""The one reduction of a table: exact sums that add up over threads, chunks and workers."""

import hashlib
import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, reduce
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from rademacher._kernels import engine
from rademacher._kernels.fixed_point import FINE, ROUNDING, TOP, Scale
from rademacher._kernels.piece import MAX_ROWS, Piece, Task, sum_plainly
from rademacher._kernels.signs import sign_states
from rademacher._kernels.threads import even_slices, map_threads, slices_within, thread_count
from rademacher._sample.randomness import Keys
from rademacher._sample.sample import Block, Layout
from rademacher._sample.values import check_values

MAX_DRAWS = 1_000_000
_PANEL_COLUMNS = 512
_ROWS_PER_THREAD = 2048

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Sums:
    """Sums of a table's levels. The methods answer on the scale where the range is [0, 1]."""

    scale: Scale
    n: int
    # Whether every value is an end of the scale.
    two_valued: bool
    # For each column, as Python integers, which cannot overflow.
    levels: NDArray[Any]
    remainders: NDArray[Any]
    squares: NDArray[Any]
    # The pilot's rows, and the levels and the squares of each column on them.
    pilot_n: int
    pilot_moments: NDArray[Any]
    # Over the rows: the squared distance between a row's extremes, and from the value 0 to the
    # further of them.
    spread_squares: int
    peak_squares: int
    # Draws by columns: the sum of sign times level. With `extremes_only`, each draw's least and
    # greatest are among the columns, and the rest may be gone.
    signed: NDArray[np.int64]
    # The first draws in full, for the fingerprint.
    sketch: NDArray[np.int64]

    def __add__(self, other: Self) -> "Sums":
        added = {
            field.name: getattr(self, field.name) + getattr(other, field.name)
            for field in fields(self)
            if field.name not in ("scale", "two_valued")
        }
        return replace(self, two_valued=self.two_valued and other.two_valued, **added)

    def pilot_and_rest(self) -> tuple["Sums", "Sums"]:
        """Split the rows, for their counts, variances, and means to within `rounding`."""
        levels, squares = self.pilot_moments
        pilot = replace(self, n=self.pilot_n, levels=levels, squares=squares, remainders=0 * levels)
        rest = replace(
            pilot, n=self.n - pilot.n, levels=self.levels - levels, squares=self.squares - squares
        )
        return pilot, rest

    @property
    def rounding(self) -> float:
        """The most by which a level differs from its value."""
        return 0.0 if self.two_valued else ROUNDING

    def fine_totals(self, *, from_top: bool = False) -> NDArray[Any]:
        """Return each column's sum in units of ``1 / (TOP * FINE)``, or that of 1 minus it."""
        return self.n * TOP * FINE - self._totals if from_top else self._totals

    def means(self, *, from_top: bool = False) -> Floats:
        """Return each column's mean, to within `FINE_ROUNDING`. `from_top` gives 1 minus it."""
        return self._means[bool(from_top)]

    def counts(self, *, from_top: bool = False) -> NDArray[np.int64]:
        """Return how often each column of a two-valued table is 1, or with `from_top` is 0."""
        ones = self.levels.astype(np.int64) // TOP
        return self.n - ones if from_top else ones

    def variances(self) -> Floats:
        """Return an upper bound on each column's variance, with `n` as the divisor."""
        return self._variances

    # Arithmetic on Python integers is slow enough to do only once on a wide table.
    @cached_property
    def _totals(self) -> NDArray[Any]:
        return self.levels * FINE + self.remainders

    @cached_property
    def _means(self) -> tuple[Floats, Floats]:
        if self.two_valued:
            return self.counts() / self.n, self.counts(from_top=True) / self.n
        totals = np.stack([self.fine_totals(), self.fine_totals(from_top=True)])
        up, down = np.clip((totals / (self.n * TOP * FINE)).astype(np.float64), 0, 1)
        return up, down

    @cached_property
    def _variances(self) -> Floats:
        if self.two_valued:
            return self._means[0] * self._means[1]
        of_levels = (self.n * self.squares - self.levels**2) / (self.n * TOP) ** 2
        # A standard deviation is a norm, so rounding moves it by no more than it moves a value.
        return (np.sqrt(of_levels.astype(np.float64)) + self.rounding) ** 2

    def half_spread_squares(self) -> float:
        """Return an upper bound on the sum over the rows of their squared half spread."""
        return float((self.spread_squares**0.5 / (2 * TOP) + self.rounding * self.n**0.5) ** 2)

    def suprema(self) -> Floats:
        """Return each draw's supremum over the columns, averaged with that of its negative.

        This is exact for the levels. For the values it may be lower by `rounding`.
        """
        spans: NDArray[np.int64] = self.signed.max(axis=1) - self.signed.min(axis=1)
        return spans / (2 * TOP * self.n)

    def fingerprint(self, names: Iterable[object]) -> str:
        """Return a digest of the names and the sums, which any changed or moved value alters."""
        exact = (self.n, list(map(str, names)), self.fine_totals().tolist(), self.squares.tolist())
        digest = hashlib.sha256(ascii(exact).encode())
        digest.update(np.ascontiguousarray(self.sketch, dtype="<i8").data)
        return f"sums-sha256:{digest.hexdigest()}"


@dataclass(frozen=True, slots=True)
class Summariser:
    """Turns a block into its `Sums`, or refuses the first value that is off the scale."""

    layout: Layout
    scale: Scale
    seed: int
    draws: int
    # Saves memory on a wide table. The result cannot be added to another block's.
    extremes_only: bool = False
    # Marks, from their keys and the seed, the rows to sum apart as well.
    pilot: Callable[[Keys, int], NDArray[np.bool_]] | None = None

    def __call__(self, block: Block) -> Sums:
        sums = self.attempt(block)
        if sums is None:
            check_values(block, self.layout, (self.scale.low, self.scale.high))
        assert sums is not None
        return sums

    def attempt(self, block: Block) -> Sums | None:
        """Return the sums, or None if a value is off the scale."""
        (n, width), keys = block.values.shape, block.keys
        compiled = engine.worth_compiling(engine.estimate_seconds(n, width, self.draws))
        in_pilot = self.pilot(keys, self.seed) if self.pilot else np.zeros(n, dtype=bool)
        bands = slices_within(n, MAX_ROWS)
        fold = self.extremes_only and len(bands) == 1
        task = Task(self.scale, self.draws, sign_states(keys, self.seed), in_pilot, fold)
        parts = (_sum_band(block.values[rows], task.on(rows), compiled) for rows in bands)
        try:
            return reduce(operator.add, parts)
        except _OffScaleError:
            return None


def _sum_band(values: NDArray[Any], task: Task, compiled: bool) -> Sums:
    n, width = values.shape
    sum_piece = engine.sum_compiled if compiled else sum_plainly
    # BLAS brings its own threads. The kernels share out the columns, or else the rows.
    threads = thread_count() if compiled else 1
    by_columns = width >= threads * _PANEL_COLUMNS // 2
    count = -(-width // _PANEL_COLUMNS)
    panels = even_slices(width, -(-count // threads) * threads if by_columns else count, 16)
    shares = even_slices(n, 1 if by_columns else max(1, min(threads, n // _ROWS_PER_THREAD)), 64)
    task = replace(task, fold=task.fold and len(shares) == 1)

    def panel(columns: slice) -> Piece:
        def share(rows: slice) -> Piece:
            piece = sum_piece(values[rows, columns], task.on(rows))
            if piece is None:
                raise _OffScaleError
            return piece

        return reduce(operator.add, map_threads(share, shares))

    over_panels: Callable[..., Any] = map_threads if threads > len(shares) else map
    return _side_by_side(list(over_panels(panel, panels)), task)


def _side_by_side(pieces: Sequence[Piece], task: Task) -> Sums:
    least = reduce(np.minimum, [piece.row_least for piece in pieces]).astype(np.int64)
    most = reduce(np.maximum, [piece.row_most for piece in pieces]).astype(np.int64)
    zero = min(max(round(-task.scale.low * task.scale.factor), 0), TOP)
    spreads, peaks = most - least, np.maximum(most - zero, zero - least)
    moments = np.hstack([piece.moments for piece in pieces]).astype(object)
    return Sums(
        scale=task.scale,
        n=len(least),
        two_valued=all(piece.two_valued for piece in pieces),
        levels=moments[0],
        squares=moments[1],
        remainders=moments[4],
        pilot_n=int(np.count_nonzero(task.in_pilot)),
        pilot_moments=moments[2:4],
        spread_squares=int(spreads @ spreads),
        peak_squares=int(peaks @ peaks),
        signed=pieces[0].signed if len(pieces) == 1 else np.hstack([p.signed for p in pieces]),
        sketch=np.hstack([piece.sketch for piece in pieces]),
    )


class _OffScaleError(Exception):
    pass
