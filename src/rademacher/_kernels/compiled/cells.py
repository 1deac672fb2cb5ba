"""Counting a column's losses in the cells of a grid."""

import numpy as np
from numpy.typing import NDArray

from rademacher._kernels.cells import CELLS, HALF, SHIFT
from rademacher._kernels.compiled.jit import kernel

Floats = NDArray[np.float64]

_ROWS_AT_ONCE = 512
# Added to a smaller whole number, it leaves that in the lowest bits of the sum.
_LARGE = 2.0**52


@kernel
def count_column(
    column: Floats, origin: float, span: float, counts: NDArray[np.int64], examples: Floats
) -> tuple[bool, int, int]:
    """Do what `cells.count_plainly` does. Every loss must lie in [0, 1]."""
    losses, cells = np.empty(_ROWS_AT_ONCE), np.empty(_ROWS_AT_ONCE, dtype=np.uint32)
    mixed, high, low = False, 0, 0
    for first in range(0, len(column), _ROWS_AT_ONCE):
        part = column[first : first + _ROWS_AT_ONCE]
        for row in range(len(part)):
            losses[row] = loss = (part[row] - origin) / span + 0.0
            cell = np.floor(loss * CELLS)
            cells[row] = np.int32(cell)
            rest = np.ceil((loss * CELLS - cell) * 2.0**SHIFT)
            taken = int(np.float64(rest + _LARGE).view(np.int64))
            high += taken >> HALF & (2 << HALF) - 1
            low += taken & (1 << HALF) - 1
        for row in range(0 if mixed else len(part)):
            # Any of its losses will do for a cell that has no example yet.
            if counts[cells[row]] == 0:
                examples[cells[row]] = losses[row]
        for row in range(0 if mixed else len(part)):
            mixed |= examples[cells[row]] != losses[row]
        for row in range(len(part)):
            counts[cells[row]] += 1
    return mixed, high, low
