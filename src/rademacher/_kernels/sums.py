"""The one reduction of a table: exact sums that add up over threads, chunks and workers."""

import hashlib
import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from rademacher._kernels import engine
from rademacher._kernels.fixed_point import FINE, ROUNDING, TOP, Scale
from rademacher._kernels.piece import MAX_ROWS, Piece, sum_plainly
from rademacher._kernels.signs import sign_states
from rademacher._kernels.threads import even_slices, map_threads, thread_count
from rademacher._tables.randomness import Keys
from rademacher._tables.table import Block, Layout
from rademacher._tables.values import check_values

MAX_DRAWS = 1_000_000
_PANEL_COLUMNS = 512
_ROWS_PER_THREAD = 2048
_SKETCH_DRAWS = 64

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
        added = ("n", "levels", "remainders", "squares", "spread_squares", "peak_squares")
        return replace(
            self,
            two_valued=self.two_valued and other.two_valued,
            signed=self.signed + other.signed,
            sketch=self.sketch + other.sketch,
            **{name: getattr(self, name) + getattr(other, name) for name in added},
        )

    def without(self, part: Self) -> "Sums":
        """Return the sums of the other rows, for their means, counts and variances alone."""
        taken = ("n", "levels", "remainders", "squares")
        return replace(self, **{name: getattr(self, name) - getattr(part, name) for name in taken})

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
        totals = np.stack([self.fine_totals(), self.fine_totals(from_top=True)])
        up, down = np.clip((totals / (self.n * TOP * FINE)).astype(np.float64), 0, 1)
        return up, down

    @cached_property
    def _variances(self) -> Floats:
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

    def __call__(self, block: Block) -> Sums:
        sums = self.attempt(block)
        if sums is None:
            check_values(block, self.layout, (self.scale.low, self.scale.high))
        assert sums is not None
        return sums

    def attempt(self, block: Block) -> Sums | None:
        """Return the sums, or None if a value is off the scale."""
        n, width = block.values.shape
        compiled = engine.worth_compiling(engine.estimate_seconds(n, width, self.draws))
        states = sign_states(block.keys, self.seed)
        bands = even_slices(n, -(-n // MAX_ROWS))
        fold = self.extremes_only and len(bands) == 1
        parts = (self._band(block.values[rows], states[rows], compiled, fold) for rows in bands)
        try:
            return reduce(operator.add, parts)
        except _OffScaleError:
            return None

    def _band(self, values: NDArray[Any], states: Keys, compiled: bool, fold: bool) -> Sums:
        n, width = values.shape
        sum_piece = engine.sum_compiled if compiled else sum_plainly
        # BLAS brings its own threads. The kernels share out the rows, or else the columns.
        threads = thread_count() if compiled else 1
        panels = even_slices(width, -(-width // _PANEL_COLUMNS), 16)
        shares = even_slices(n, max(1, min(threads, n // _ROWS_PER_THREAD)), 64)
        by_columns = threads > 1 and (len(shares) == 1 or len(panels) % threads == 0)
        if by_columns or len(panels) >= 4 * threads:
            shares = [slice(0, n)]

        def panel(columns: slice) -> tuple[Piece, NDArray[np.int64]]:
            def share(rows: slice) -> Piece:
                piece = sum_piece(values[rows, columns], states[rows], self.scale, self.draws)
                if piece is None:
                    raise _OffScaleError
                return piece

            piece = reduce(operator.add, map_threads(share, shares))
            signed = piece.selected
            signed *= 2
            signed -= piece.levels
            sketch = signed[:_SKETCH_DRAWS].copy()
            if fold:
                signed = np.stack([signed.min(axis=1), signed.max(axis=1)], axis=1)
            return replace(piece, selected=signed), sketch

        over_panels: Callable[..., Any] = map_threads if threads > len(shares) else map
        pieces, sketches = zip(*over_panels(panel, panels), strict=True)
        return self._join(pieces, np.hstack(sketches))

    def _join(self, pieces: Sequence[Piece], sketch: NDArray[np.int64]) -> Sums:
        least = reduce(np.minimum, [piece.row_least for piece in pieces]).astype(np.int64)
        most = reduce(np.maximum, [piece.row_most for piece in pieces]).astype(np.int64)
        zero = min(max(round(-self.scale.low * self.scale.factor), 0), TOP)
        spreads, peaks = most - least, np.maximum(most - zero, zero - least)
        per_column = {
            name: np.concatenate([getattr(piece, name) for piece in pieces]).astype(object)
            for name in ("levels", "remainders", "squares")
        }
        return Sums(
            scale=self.scale,
            n=len(least),
            two_valued=all(piece.two_valued for piece in pieces),
            spread_squares=int(spreads @ spreads),
            peak_squares=int(peaks @ peaks),
            signed=np.hstack([piece.selected for piece in pieces]),
            sketch=sketch,
            **per_column,
        )


class _OffScaleError(Exception):
    pass
