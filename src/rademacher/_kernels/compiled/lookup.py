"""Adding the rows that a word of bits selects, by looking their sums up.

For every 5 rows, all 32 subset sums are stored, one vector wide. One instruction then adds 5 rows,
with their 5 bits as the index. The lanes are integers, so the sums are exact.
"""

from typing import Any

import numpy as np
from numba.extending import register_jitable
from numpy.typing import DTypeLike, NDArray

from rademacher._kernels.compiled.buffers import aligned_zeros, pieces
from rademacher._kernels.compiled.jit import kernel
from rademacher._kernels.compiled.sign_words import BLOCK_DRAWS, WORD
from rademacher._kernels.compiled.vectors import VECTOR_BYTES, lanes_of, load, store

GROUP_ROWS = 5
SUBSETS = 1 << GROUP_ROWS
# One word's subset sums take 26 KiB, which the first-level cache holds.
GROUPS = pieces(WORD, GROUP_ROWS)
# Blocks of selectors that share one set of subset sums, and whose totals stay in the cache.
BATCH_BLOCKS = 32


def scratch_for(lane: DTypeLike) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return room for the subset sums, and for the running totals."""
    lanes = VECTOR_BYTES // np.dtype(lane).itemsize
    subsets, running = GROUPS * SUBSETS, BATCH_BLOCKS * BLOCK_DRAWS
    return aligned_zeros((subsets * lanes,), lane), aligned_zeros((running * lanes,), lane)


@kernel
def add_selected(
    rows: NDArray[Any],
    selectors: NDArray[np.uint64],
    words: tuple[int, int],
    count: int,
    scratch: tuple[NDArray[Any], NDArray[Any]],
    out: NDArray[Any],
) -> None:
    """Add to `out` (strips, selectors, lanes) the rows that each of `count` selectors marks.

    `selectors` is blocks by words by 32. `words` is the range of them that `rows` holds, with one
    more row after it, and must be few enough that no lane overflows.
    """
    subsets, running = scratch
    width, lanes = rows.shape[1], lanes_of(rows)
    for strip in range(len(out)):
        for first in range(0, len(selectors), BATCH_BLOCKS):
            blocks = min(BATCH_BLOCKS, len(selectors) - first)
            for word in range(words[0], words[1]):
                for group in range(GROUPS):
                    # The last group reaches into the next word. Its fifth index bit is always 0.
                    at = ((word - words[0]) * WORD + group * GROUP_ROWS) * width + strip * lanes
                    _sum_subsets(rows, at, width, subsets, group * SUBSETS * lanes)
                for block in range(blocks):
                    for own in range(min(BLOCK_DRAWS, count - (first + block) * BLOCK_DRAWS)):
                        bits = selectors[np.uint64(first + block), np.uint64(word), np.uint64(own)]
                        to = (block * BLOCK_DRAWS + own) * lanes
                        total = load(running, to)
                        for group in range(GROUPS):
                            subset = np.int64(bits >> np.uint64(group * GROUP_ROWS)) & (SUBSETS - 1)
                            total = total + load(subsets, (group * SUBSETS + subset) * lanes)
                        store(running, to, total)
            totals = out[strip].reshape(-1)[first * BLOCK_DRAWS * lanes :]
            for i in range(blocks * BLOCK_DRAWS * lanes):
                totals[i] += running[i]
                running[i] = 0


def _sum_subsets(rows: NDArray[Any], at: int, width: int, subsets: NDArray[Any], to: int) -> None:
    a, b, c = load(rows, at), load(rows, at + width), load(rows, at + 2 * width)
    d, e = load(rows, at + 3 * width), load(rows, at + 4 * width)
    zero = a ^ a
    for high in range(4):
        rest = (d if high & 1 else zero) + (e if high & 2 else zero)
        for low in range(8):
            part = (a if low & 1 else zero) + (b if low & 2 else zero) + (c if low & 4 else zero)
            store(subsets, to + (8 * high + low) * lanes_of(rows), rest + part)


register_jitable(forceinline=True)(_sum_subsets)
