"""Adding the rows that a word of bits selects, by looking their sums up.

For every 5 rows, all 32 subset sums are stored, one vector wide. One instruction then adds 5 rows,
with their 5 bits as the index. The lanes are integers, so the sums are exact.
"""

from typing import Any

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from rademacher._kernels.compiled.buffers import pieces
from rademacher._kernels.compiled.jit import kernel
from rademacher._kernels.compiled.sign_words import WORD
from rademacher._kernels.compiled.vectors import lanes_of, load, store

GROUP_ROWS = 5
SUBSETS = 1 << GROUP_ROWS
# One word's subset sums take 26 KiB, which the first-level cache holds.
GROUPS = pieces(WORD, GROUP_ROWS)


@kernel
def sum_subsets(rows: NDArray[Any], first: int, stride: int, subsets: NDArray[Any]) -> None:
    """Store the subset sums of the 64 vectors that lie `stride` apart, and read one more."""
    lanes = lanes_of(rows)
    # The last group reaches into the next word. Its fifth index bit is always 0.
    for group in range(GROUPS):
        at = first + group * GROUP_ROWS * stride
        a, b, c = load(rows, at), load(rows, at + stride), load(rows, at + 2 * stride)
        d, e = load(rows, at + 3 * stride), load(rows, at + 4 * stride)
        zero = a ^ a
        for high in range(4):
            rest = (d if high & 1 else zero) + (e if high & 2 else zero)
            for low in range(8):
                part = (a if low & 1 else zero) + (b if low & 2 else zero)
                part = part + (c if low & 4 else zero)
                store(subsets, (group * SUBSETS + 8 * high + low) * lanes, rest + part)


def look_up(subsets: NDArray[Any], bits: np.uint64, group: int) -> Any:
    """Return the sum of those rows of a group that the word selects."""
    subset = np.int64(bits >> np.uint64(group * GROUP_ROWS)) & (SUBSETS - 1)
    return load(subsets, (group * SUBSETS + subset) * lanes_of(subsets))


register_jitable(forceinline=True)(look_up)
