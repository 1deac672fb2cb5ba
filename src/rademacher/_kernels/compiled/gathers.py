"""Sums that visit rows in an order of their own. A vector's lanes are the draws."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rademacher._kernels.compiled.vectors import VECTOR_BYTES, kernel, prefetch

_ROWS_AHEAD = 6


@kernel
def extend_partial_sums(
    rows: NDArray[np.uint32],
    ends_tie: NDArray[np.bool_],
    starts: NDArray[np.int64],
    weights: NDArray[Any],
    least: NDArray[Any],
    most: NDArray[Any],
) -> None:
    """Widen `least` and `most` to each chain's partial sums at the rows that end a tie."""
    draws = weights.shape[1]
    running = np.empty_like(least)
    lane = running.dtype.type
    for chain in range(len(starts) - 1):
        running[:] = 0
        for at in range(starts[chain], starts[chain + 1]):
            _fetch_ahead(weights, rows, at)
            line = weights[rows[at]]
            if ends_tie[at]:
                for draw in range(draws):
                    total = lane(running[draw] + line[draw])
                    running[draw] = total
                    least[draw], most[draw] = min(least[draw], total), max(most[draw], total)
            else:
                for draw in range(draws):
                    running[draw] += line[draw]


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
