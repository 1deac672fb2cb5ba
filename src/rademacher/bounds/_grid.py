"""Counts of values in [0, 1] that stay few, and add up exactly in any order."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from rademacher.bounds._numbers import Floats

# Values are measured in units of 2^-_BITS. The finest grid has cells of 2^_FINEST units, so that
# a float holds each cell's edge exactly.
_BITS = 60
_FINEST = 8


@dataclass(frozen=True, slots=True, eq=False)
class Counted:
    """Distinct values in rising order, or the lower edges of the cells of a grid that hold some."""

    values: Floats
    counts: NDArray[np.int64]
    # A cell is 2^shift units wide. With 0 there is no grid, and the values are as they were given.
    shift: int = 0
    # The total of what rounding down to the grid took off, in units.
    remainder: int = 0

    @property
    def step(self) -> float:
        return 2.0 ** (self.shift - _BITS) if self.shift else 0.0

    @property
    def excess(self) -> float:
        """The mean of what rounding took off."""
        return self.remainder / (int(self.counts.sum()) << _BITS) if self.remainder else 0.0

    def joined(self, other: Self, most: int) -> Self:
        shift = max(self.shift, other.shift)
        first, second = self._on_grid(shift), other._on_grid(shift)
        values = np.concatenate([first.values, second.values])
        order = np.argsort(values, kind="stable")
        counts = np.concatenate([first.counts, second.counts])[order]
        both = self._merged(values[order], counts, shift, first.remainder + second.remainder)
        return both.at_most(most)

    @classmethod
    def rounded(cls, values: Floats, shift: int) -> Self:
        """Count values in any order on a given grid. It spares sorting them."""
        units = values * 2.0**_BITS
        cells = units.astype(np.int64) >> shift
        taken = _exact_total(np.ceil(units).astype(np.int64) - (cells << shift))
        if np.ptp(cells) > len(cells):
            filled, counts = np.unique(cells, return_counts=True)
        else:
            counts = np.bincount(cells - (first := cells.min()))
            filled, counts = first + np.flatnonzero(counts), counts[counts > 0]
        return cls(filled * 2.0 ** (shift - _BITS), counts, shift, taken)

    def at_most(self, most: int) -> Self:
        """Return these counts on the finest grid on which they fill no more than `most` cells.

        The grids are nested, so parts that are coarsened and joined end as the whole would.
        """
        if len(self.values) <= most:
            return self
        units = (self.values * 2.0**_BITS).astype(np.int64)
        # Neighbours share a cell once it is wider than the highest bit in which they differ.
        widest_to_close = np.partition(units[1:] ^ units[:-1], -most)[-most]
        return self._on_grid(max(int(widest_to_close).bit_length(), _FINEST))

    def _on_grid(self, shift: int) -> Self:
        if shift == self.shift:
            return self
        units = self.values * 2.0**_BITS
        edges = units.astype(np.int64) >> shift << shift
        taken = _exact_dot(np.ceil(units).astype(np.int64) - edges, self.counts)
        return self._merged(edges / 2.0**_BITS, self.counts, shift, self.remainder + taken)

    @classmethod
    def _merged(cls, values: Floats, counts: NDArray[np.int64], shift: int, remainder: int) -> Self:
        starts = np.flatnonzero(np.diff(values, prepend=-1.0))
        return cls(values[starts], np.add.reduceat(counts, starts), shift, remainder)


def _exact_total(units: NDArray[np.int64]) -> int:
    return (int((units >> 30).sum()) << 30) + int((units & (1 << 30) - 1).sum())


def _exact_dot(units: NDArray[np.int64], counts: NDArray[np.int64]) -> int:
    """Return ``units @ counts`` without overflow, a few bits of `units` at a time."""
    bits = 63 - int(counts.sum()).bit_length()
    places = range(0, int(units.max(initial=0)).bit_length(), bits)
    return sum(int((units >> place & (1 << bits) - 1) @ counts) << place for place in places)
