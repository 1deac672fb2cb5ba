"""Counting a packed table's ones under the signs, for processors with no vector popcount.

The roles are turned round: the signs are rows of bytes, and each column's bits select among them.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rademacher._kernels.compiled.buffers import aligned_zeros, pieces
from rademacher._kernels.compiled.jit import kernel
from rademacher._kernels.compiled.lookup import add_selected, scratch_for
from rademacher._kernels.compiled.sign_words import BLOCK_DRAWS, WORD, as_selectors
from rademacher._kernels.compiled.vectors import load, splat, store
from rademacher._kernels.signs import LOWEST_BITS, RUN_DRAWS
from rademacher._sample.randomness import GOLDEN, Keys, mix

# The most words whose rows cannot overflow a byte.
_WORDS_AT_ONCE = 255 // WORD


def count_by_lookup(
    packed: NDArray[np.uint64], states: Keys, draws: int
) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """Return strips by columns by 64 lanes of counts, and each draw's lane among all strips."""
    tiles, width, words = packed.shape
    runs, tile_rows = pieces(draws, RUN_DRAWS), words * WORD
    signs = aligned_zeros((_WORDS_AT_ONCE * WORD + 1, runs * RUN_DRAWS + WORD), np.uint8)
    scratch = scratch_for(np.uint8)
    recent = aligned_zeros((runs * 8, pieces(width, BLOCK_DRAWS) * BLOCK_DRAWS, WORD), np.uint16)
    counts: Any = None
    for tile in range(tiles):
        if tile and tile % (2**16 // tile_rows - 1) == 0:
            counts = recent.astype(np.uint32) if counts is None else counts + recent
            recent.fill(0)
        own = states[tile * tile_rows : (tile + 1) * tile_rows]
        _count_tile(as_selectors(packed[tile]), width, own, signs, scratch, recent)
    # Strip k of a run holds, in byte j of word w, the draw 64 j + 8 k + w.
    lanes = np.arange(runs * RUN_DRAWS).reshape(runs, 8, 8, 8).transpose(0, 3, 1, 2).ravel()
    return recent if counts is None else counts + recent, lanes[:draws]


@kernel
def _count_tile(
    columns: NDArray[np.uint64],
    width: int,
    states: Keys,
    signs: NDArray[np.uint8],
    scratch: Any,
    counts: NDArray[np.uint16],
) -> None:
    as_words, counters = signs.view(np.uint64), np.arange(len(counts)).astype(np.uint64) * GOLDEN
    for first in range(0, len(states), _WORDS_AT_ONCE * WORD):
        rows = states[first : first + _WORDS_AT_ONCE * WORD]
        for row in range(len(rows)):
            for strip in range(0, len(counts), 8):
                bits = mix(splat(rows[row]) + load(counters, strip))
                for k in range(8):
                    ones = (bits >> np.uint64(k)) & LOWEST_BITS
                    store(as_words, row * as_words.shape[1] + 8 * (strip + k), ones)
        words = first // WORD, (first + len(rows) + WORD - 1) // WORD
        add_selected(signs, columns, words, width, scratch, counts)
