"""Sums of squared differences between columns, for paired tests."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from rademacher._kernels import engine
from rademacher._kernels.fixed_point import LEVEL_BITS, TOP, Scale
from rademacher._kernels.threads import even_slices, map_threads, slices_within, thread_count

# The most rows whose products of levels add up exactly in float64.
_EXACT_ROWS = 2 ** (53 - 2 * LEVEL_BITS)
_CELLS_AT_ONCE = 1 << 22


@dataclass(frozen=True, slots=True)
class SquaredDifferences:
    """Rivals by columns: the exact sum of (rival's level - column's level)**2, over ``TOP**2``.

    For a two-valued table, `whole` counts the rows on which the two differ. Otherwise each
    difference of levels is within ``2 * ROUNDING`` of the difference of the values.
    """

    whole: NDArray[np.int64]
    # What is left, in units of 1 / TOP**2. It is below TOP**2.
    part: NDArray[np.int64]

    def __add__(self, other: Self) -> "SquaredDifferences":
        return _split(self.part + other.part, self.whole + other.whole)

    def total(self) -> NDArray[np.float64]:
        return self.whole + self.part / TOP**2


def squared_differences(
    values: NDArray[Any], scale: Scale, rivals: Sequence[int] | None = None
) -> SquaredDifferences:
    """Compare the columns `rivals` (all, by default) with every column of checked values."""
    n, width = values.shape
    chosen = np.arange(width) if rivals is None else np.asarray(rivals)
    if engine.worth_compiling(n * width * (len(chosen) * 2e-11 + 4e-9)):
        shares = even_slices(n, thread_count(), 64)
        counts = map_threads(lambda rows: _count_differing(values[rows], scale, chosen), shares)
        if all(count is not None for count in counts):
            whole: Any = reduce(operator.add, counts)
            return SquaredDifferences(whole, np.zeros_like(whole))
    step = max(64, min(_EXACT_ROWS, _CELLS_AT_ONCE // width))
    # Whole tiles add up within 64 bits until there are this many rows.
    bands = slices_within(n, 2**19)
    return reduce(operator.add, (_multiply(values[rows], scale, rivals, step) for rows in bands))


def _count_differing(
    values: NDArray[Any], scale: Scale, rivals: NDArray[Any]
) -> NDArray[np.int64] | None:
    from rademacher._kernels.compiled.bits import count_shared, pack

    packed = pack(values, scale)
    if packed is None:
        return None
    ones = np.bitwise_count(packed).sum(axis=(0, 2), dtype=np.int64)[: values.shape[1]]
    shared = count_shared(packed[:, rivals], packed)[: len(rivals), : len(ones)]
    differing: NDArray[np.int64] = ones[rivals, None] + ones - 2 * shared
    return differing


def _multiply(
    values: NDArray[Any], scale: Scale, rivals: Sequence[int] | None, step: int
) -> SquaredDifferences:
    chosen: Any = slice(None) if rivals is None else np.asarray(rivals)
    squares: Any = 0
    products: Any = 0
    for start in range(0, len(values), step):
        levels = scale.positions(values[start : start + step])
        np.rint(levels, out=levels)
        products += (levels[:, chosen].T @ levels).astype(np.int64)
        if rivals is not None:
            squares += np.einsum("ij,ij->j", levels, levels).astype(np.int64)
    squares = np.diag(products) if rivals is None else squares
    return _split(squares[chosen, None] + squares - 2 * products, 0)


def _split(exact: NDArray[np.int64], whole: Any) -> SquaredDifferences:
    return SquaredDifferences(whole + (exact >> 2 * LEVEL_BITS), exact & (TOP**2 - 1))
