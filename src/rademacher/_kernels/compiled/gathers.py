"""Sums that visit rows in an order of their own. A vector's lanes are the draws."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rademacher._kernels.compiled.jit import kernel
from rademacher._kernels.compiled.vectors import VECTOR_BYTES, larger, load, prefetch, splat, store

_ROWS_AHEAD = 6
# A partial sum of this many signs, counted from the middle of a byte, stays between 1 and 255.
_STRETCH, _MIDDLE = 127, 128


@kernel
def extend_by_bits(
    rows: NDArray[np.uint32],
    ends_tie: NDArray[np.bool_],
    starts: NDArray[np.int64],
    bits: NDArray[np.uint8],
    least: NDArray[np.int32],
    most: NDArray[np.int32],
) -> None:
    """Widen `least` and `most` to each chain's partial sums of signs at the rows that end a tie."""
    lanes = 8 * VECTOR_BYTES
    gathered = np.empty((_STRETCH, VECTOR_BYTES), dtype=np.uint8)
    masks = np.empty(_STRETCH, dtype=np.uint8)
    local = np.empty((3, lanes), dtype=np.uint8)
    running = np.empty(lanes, dtype=np.int32)
    for run in range(0, bits.shape[1], VECTOR_BYTES):
        low, high = np.zeros(lanes, dtype=np.int32), np.zeros(lanes, dtype=np.int32)
        for chain in range(len(starts) - 1):
            running[:] = 0
            for first in range(starts[chain], starts[chain + 1], _STRETCH):
                count = min(_STRETCH, starts[chain + 1] - first)
                for at in range(count):
                    line = load(bits, rows[first + at] * bits.shape[1] + run)
                    store(gathered, at * VECTOR_BYTES, line)
                    masks[at] = 255 * ends_tie[first + at]
                # The next stretch arrives while this one is summed.
                for at in range(first + count, min(first + count + _STRETCH, len(rows))):
                    prefetch(bits, rows[at] * bits.shape[1] + run)
                _sum_stretch(gathered, masks, count, local)
                _carry(local, running, low, high)
        for lane in range(lanes):
            draw = 8 * (run + lane % VECTOR_BYTES) + lane // VECTOR_BYTES
            least[draw], most[draw] = low[lane], high[lane]


@kernel
def _sum_stretch(
    gathered: NDArray[np.uint8], masks: NDArray[np.uint8], count: int, local: NDArray[np.uint8]
) -> None:
    """Write the last sum, the greatest at a cut, and 256 less the least. 0: no cut."""
    for bit in range(8):
        total = splat(np.uint8(_MIDDLE))
        top = bottom = splat(np.uint8(0))
        for at in range(count):
            plus = (load(gathered, at * VECTOR_BYTES) >> np.uint8(bit)) & np.uint8(1)
            total = total + (plus + plus + np.uint8(255))
            top = larger(top, total & masks[at])
            bottom = larger(bottom, (total * np.uint8(255)) & masks[at])
        store(local[0], bit * VECTOR_BYTES, total)
        store(local[1], bit * VECTOR_BYTES, top)
        store(local[2], bit * VECTOR_BYTES, bottom)


@kernel
def _carry(
    local: NDArray[np.uint8],
    running: NDArray[np.int32],
    low: NDArray[np.int32],
    high: NDArray[np.int32],
) -> None:
    totals, tops, bottoms = local[0], local[1], local[2]
    if tops[0]:
        for lane in range(len(running)):
            high[lane] = max(high[lane], np.int32(running[lane] + tops[lane] - _MIDDLE))
            low[lane] = min(low[lane], np.int32(running[lane] + _MIDDLE - bottoms[lane]))
    for lane in range(len(running)):
        running[lane] = np.int32(running[lane] + totals[lane] - _MIDDLE)


@kernel
def extend_by_weights(
    rows: NDArray[np.uint32],
    ends_tie: NDArray[np.bool_],
    starts: NDArray[np.int64],
    weights: NDArray[np.float64],
    least: NDArray[np.float64],
    most: NDArray[np.float64],
) -> None:
    """Do what `extend_by_bits` does, for real weights that are rows by draws."""
    running = np.empty_like(least)
    for chain in range(len(starts) - 1):
        running[:] = 0
        for at in range(starts[chain], starts[chain + 1]):
            _fetch_ahead(weights, rows, at)
            line = weights[rows[at]]
            for draw in range(len(running)):
                running[draw] += line[draw]
            if ends_tie[at]:
                for draw, total in enumerate(running):
                    least[draw], most[draw] = min(least[draw], total), max(most[draw], total)


@kernel
def add_sparse_columns(
    starts: NDArray[Any],
    rows: NDArray[Any],
    values: NDArray[np.float64],
    signs: NDArray[np.int8],
    sums: NDArray[np.float64],
) -> None:
    """Add sign times value to `sums`, which is columns by draws, for compressed columns."""
    for column in range(len(sums)):
        totals = sums[column]
        for at in range(starts[column], starts[column + 1]):
            _fetch_ahead(signs, rows, at)
            line, value = signs[rows[at]], values[at]
            for draw in range(len(totals)):
                totals[draw] += value * line[draw]


@kernel
def _fetch_ahead(lines: NDArray[Any], rows: NDArray[Any], at: int) -> None:
    start = rows[min(at + _ROWS_AHEAD, len(rows) - 1)] * lines.shape[1]
    for offset in range(0, lines.shape[1], VECTOR_BYTES // lines.itemsize):
        prefetch(lines, start + offset)
