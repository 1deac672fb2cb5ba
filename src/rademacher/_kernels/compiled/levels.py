"""Real values to fixed point, checked and summed on the way, as `fixed_point.Scale` defines it."""

from typing import Any

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from rademacher._kernels.compiled.jit import kernel
from rademacher._kernels.compiled.vectors import TRANSPOSE_SIDE, prefetch, transpose_square
from rademacher._kernels.fixed_point import FINE, TOP

Levels = NDArray[np.uint32]
Integers = NDArray[np.int64]


# Adding this rounds a number to a whole one, which then stands in the lowest bits of the sum.
_SHIFT = 1.5 * 2**52
_SHIFT_BITS = np.float64(_SHIFT).view(np.int64)


def _quantise(value: Any, ends: tuple[float, float, float]) -> tuple[Any, Any, Any]:
    low, high, factor = ends
    cell = np.float64(value)
    exact = (cell - low) * factor
    level = np.float64(exact + _SHIFT)
    rest = np.float64((exact - (level - _SHIFT)) * FINE + _SHIFT)
    inside = np.int64((cell >= low) & (cell <= high))
    return np.uint32(level.view(np.int64)), rest.view(np.int64) - _SHIFT_BITS, inside


register_jitable(forceinline=True)(_quantise)


@kernel
def quantise_rows(
    cells: NDArray[Any],
    stride: int,
    shape: tuple[int, int],
    ends: tuple[float, float, float],
    levels: Levels,
    remainders: Integers,
) -> bool:
    """Fill `levels` by rows. Say whether every value lies within the ends."""
    inside = 0
    for row in range(shape[0]):
        line, out = cells[row * stride :], levels[row]
        # A panel's rows are too short for the processor to see the next one coming.
        for ahead in range(0, shape[1], 8):
            prefetch(line, 2 * stride + ahead)
        for column in range(shape[1]):
            level, rest, is_inside = _quantise(line[column], ends)
            out[column] = level
            remainders[column] += rest
            inside += is_inside
    return bool(inside == shape[0] * shape[1])


@kernel
def quantise_columns(
    cells: NDArray[Any],
    stride: int,
    shape: tuple[int, int],
    ends: tuple[float, float, float],
    levels: Levels,
    remainders: Integers,
) -> bool:
    """Do what `quantise_rows` does, for a table stored by columns."""
    side = TRANSPOSE_SIDE
    inside = 0
    # The odd multiple of 16 keeps these lines from falling into the same cache sets.
    length = ((shape[0] + side - 1) // side | 1) * side
    strip = np.zeros((side, length), dtype=np.uint32)
    for first in range(0, shape[1], side):
        for column in range(first, min(first + side, shape[1])):
            line, out = cells[column * stride :], strip[column - first]
            remainder = 0
            for row in range(shape[0]):
                level, rest, is_inside = _quantise(line[row], ends)
                out[row] = level
                remainder += rest
                inside += is_inside
            remainders[column] += remainder
        width = levels.shape[1]
        for row in range(0, shape[0], side):
            transpose_square(strip, row, length, levels, row * width + first, width)
    return bool(inside == shape[0] * shape[1])


@kernel
def add_moments(levels: Levels, moments: Integers, least: Levels, most: Levels) -> None:
    """Add levels and squares to `moments` as `Piece` has them, and write each row's extremes."""
    totals, squares = moments[0], moments[1]
    for row in range(len(least)):
        line = levels[row]
        lowest, highest = np.uint32(TOP), np.uint32(0)
        for column in range(len(totals)):
            level = line[column]
            totals[column] += level
            squares[column] += np.int64(level) * np.int64(level)
            lowest, highest = min(lowest, level), max(highest, level)
        least[row], most[row] = lowest, highest
