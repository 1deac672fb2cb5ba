"""Averaging the rows of each group, so that groups can stand as independent rows."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from rademacher._errors import InputError
from rademacher._sample.randomness import Keys
from rademacher._sample.sample import Block, Layout, MemorySample, Sample
from rademacher._sample.values import check_values

# The most by which a group's mean is off, as a share of the range, for up to 10**8 rows a group.
GROUP_ROUNDING = 2e-8
_FURTHEST_ORIGIN = 1e6


def average_groups(table: Sample, value_range: tuple[float, float] | None) -> Sample:
    """Return one row per group, in order of first appearance. A table without groups is kept."""
    if table.layout.group_column is None:
        return table
    origin, end = value_range or (0.0, math.inf)
    if abs(origin) > _FURTHEST_ORIGIN * (end - origin):
        raise InputError(
            f"The range {origin!r} to {end!r} is too narrow for its size to average groups "
            f"accurately. Subtract {origin!r} from the values and from the range."
        )
    sums = table.reduce(partial(_sum_block, layout=table.layout, value_range=value_range)).merged()
    order = np.argsort(sums.first_rows)
    means = sums.totals[order]
    means /= sums.sizes[order, None]
    if value_range is not None:
        means += origin
        # Every value was in range, so only rounding can have carried a mean out of it.
        np.clip(means, *value_range, out=means)
    layout = replace(table.layout, id_column=table.layout.group_column, group_column=None)
    return MemorySample(layout, Block(means, ids=sums.keys[order]))


@dataclass(frozen=True, slots=True)
class _GroupSums:
    keys: Keys
    totals: NDArray[np.float64]
    sizes: NDArray[np.float64]
    first_rows: NDArray[np.int64]

    def collapsed(self) -> "_GroupSums":
        from scipy.sparse import csr_array

        keys, first, group = np.unique(self.keys, return_index=True, return_inverse=True)
        members: Any = csr_array((np.ones(len(group)), (group, np.arange(len(group)))))
        first_rows = self.first_rows[first]
        np.minimum.at(first_rows, group, self.first_rows)
        totals = np.empty((len(keys), self.totals.shape[1]))
        # A few columns at a time, so that a compact table is never widened to float64 whole.
        for start in range(0, totals.shape[1], 64):
            totals[:, start : start + 64] = members @ self.totals[:, start : start + 64]
        return _GroupSums(keys, totals, members @ self.sizes, first_rows)


@dataclass(frozen=True, slots=True)
class _Pending:
    """Sums still to be merged. Merging only when they have doubled keeps the work linear."""

    parts: tuple[_GroupSums, ...]

    def __add__(self, other: Self) -> "_Pending":
        both = _Pending(self.parts + other.parts)
        doubled = sum(len(part.keys) for part in both.parts) >= 2 * len(both.parts[0].keys)
        return _Pending((both.merged(),)) if doubled else both

    def merged(self) -> _GroupSums:
        if len(self.parts) == 1:
            return self.parts[0]
        fields = [[getattr(part, name) for part in self.parts] for name in _GroupSums.__slots__]
        return _GroupSums(*map(np.concatenate, fields)).collapsed()


def _sum_block(block: Block, layout: Layout, value_range: tuple[float, float] | None) -> _Pending:
    check_values(block, layout, value_range)
    assert block.groups is not None
    n = len(block.values)
    rows = np.arange(block.start, block.start + n)
    origin = value_range[0] if value_range else 0
    values = np.subtract(block.values, origin, dtype=np.float64) if origin else block.values
    return _Pending((_GroupSums(block.groups, values, np.ones(n), rows).collapsed(),))
