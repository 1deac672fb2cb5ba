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


def _quantise(value: Any, ends: tuple[float, float, float]) -> tuple[Any, Any, Any, Any]:
    low, high, factor = ends
    cell = np.float64(value)
    exact = (cell - low) * factor
    level = np.rint(exact)
    outside, between = not (cell >= low) & (cell <= high), (cell != low) & (cell != high)
    return np.int32(level), np.int32(np.rint((exact - level) * FINE)), outside, between


register_jitable(forceinline=True)(_quantise)


@kernel
def quantise_rows(
    cells: NDArray[Any],
    stride: int,
    shape: tuple[int, int],
    ends: tuple[float, float, float],
    levels: Levels,
    remainders: Integers,
) -> tuple[bool, bool]:
    """Fill `levels` by rows. Say whether any value is outside the ends, and any is not an end."""
    outside = between = False
    for row in range(shape[0]):
        line, out = cells[row * stride :], levels[row]
        # A panel's rows are too short for the processor to see the next one coming.
        for ahead in range(0, shape[1], 8):
            prefetch(line, 2 * stride + ahead)
        for column in range(shape[1]):
            level, rest, is_outside, is_between = _quantise(line[column], ends)
            out[column] = level
            remainders[column] += rest
            outside, between = outside | is_outside, between | is_between
    return outside, between


@kernel
def quantise_columns(
    cells: NDArray[Any],
    stride: int,
    shape: tuple[int, int],
    ends: tuple[float, float, float],
    levels: Levels,
    remainders: Integers,
) -> tuple[bool, bool]:
    """Do what `quantise_rows` does, for a table stored by columns."""
    side = TRANSPOSE_SIDE
    outside = between = False
    # The odd multiple of 16 keeps these lines from falling into the same cache sets.
    length = ((shape[0] + side - 1) // side | 1) * side
    strip = np.zeros((side, length), dtype=np.uint32)
    for first in range(0, shape[1], side):
        for column in range(first, min(first + side, shape[1])):
            line, out = cells[column * stride :], strip[column - first]
            remainder = 0
            for row in range(shape[0]):
                level, rest, is_outside, is_between = _quantise(line[row], ends)
                out[row] = level
                remainder += rest
                outside, between = outside | is_outside, between | is_between
            remainders[column] += remainder
        width = levels.shape[1]
        for row in range(0, shape[0], side):
            transpose_square(strip, row, length, levels, row * width + first, width)
    return outside, between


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
