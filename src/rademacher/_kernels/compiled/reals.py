"""Sums over a table of real values, in fixed point."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rademacher._kernels.compiled.buffers import aligned_zeros, as_lines, pieces
from rademacher._kernels.compiled.jit import kernel
from rademacher._kernels.compiled.levels import Levels, add_moments, quantise_columns, quantise_rows
from rademacher._kernels.compiled.lookup import GROUPS, SUBSETS, look_up, sum_subsets
from rademacher._kernels.compiled.sign_words import BLOCK_DRAWS, WORD, fill_signs, sign_buffer
from rademacher._kernels.compiled.vectors import load, store
from rademacher._kernels.fixed_point import TOP
from rademacher._kernels.piece import KEPT_DRAWS, Piece, Task

LANES = 16
# The most words whose rows cannot overflow a 32-bit lane.
TILE_WORDS = (2**32 - 1) // (TOP * WORD)
TILE_ROWS = TILE_WORDS * WORD
# Blocks of draws that share one set of subset sums, and whose totals stay in the cache.
BATCH_BLOCKS = 32


def sum_reals(values: NDArray[Any], task: Task) -> Piece | None:
    """Return the sums, or None if some value is not a number within the scale."""
    (n, width), scale = values.shape, task.scale
    lines = as_lines(values)
    quantise = quantise_rows if lines.are_rows else quantise_columns
    strips, words = pieces(width, LANES), min(TILE_WORDS, pieces(n, WORD))
    # An odd number of strips spreads the rows of one strip over the cache sets.
    levels = aligned_zeros((words * WORD + 1, (strips | 1) * LANES), np.uint32)
    signs = sign_buffer(task.draws, words)
    subsets = aligned_zeros((GROUPS * SUBSETS, LANES), np.uint32)
    running = aligned_zeros((BATCH_BLOCKS * BLOCK_DRAWS * LANES,), np.uint32)
    selected = aligned_zeros((strips, len(signs) * BLOCK_DRAWS, LANES), np.int64)
    moments = np.zeros((3, width), dtype=np.int64)
    row_least, row_most = np.empty((2, n), dtype=np.uint32)
    ends = (scale.low, scale.high, scale.factor)
    two_valued = True
    for start in range(0, n, TILE_ROWS):
        rows = slice(start, start + TILE_ROWS)
        height = min(TILE_ROWS, n - start)
        cells = lines.cells[start * lines.stride if lines.are_rows else start :]
        outside, between = quantise(cells, lines.stride, (height, width), ends, levels, moments[2])
        if outside:
            return None
        two_valued &= not between
        levels[height : height + WORD] = 0
        add_moments(levels, moments, row_least[rows], row_most[rows])
        fill_signs(task.states[rows], signs)
        _add_selected(levels, signs, pieces(height, WORD), subsets, running, selected)

    def signed(draws: int) -> NDArray[np.int64]:
        by_draw = selected[:, :draws].swapaxes(0, 1).reshape(draws, strips * LANES)
        return 2 * by_draw[:, :width] - moments[0]

    sums = _fold(selected, moments[0])[: task.draws] if task.fold else signed(task.draws)
    first_draws = signed(min(task.draws, KEPT_DRAWS))
    return Piece(sums, first_draws, moments, row_least, row_most, two_valued)


@kernel
def _add_selected(
    levels: Levels,
    signs: NDArray[np.uint64],
    words: int,
    subsets: Levels,
    running: Levels,
    selected: NDArray[np.int64],
) -> None:
    """Add to `selected`, which is strips by draws by lanes, the rows whose sign is +1."""
    width = levels.shape[1]
    for strip in range(len(selected)):
        for first in range(0, len(signs), BATCH_BLOCKS):
            blocks = min(BATCH_BLOCKS, len(signs) - first)
            for word in range(words):
                sum_subsets(levels, word * WORD * width + strip * LANES, width, subsets)
                for block in range(blocks):
                    for own in range(BLOCK_DRAWS):
                        bits = signs[np.uint64(first + block), np.uint64(word), np.uint64(own)]
                        to = (block * BLOCK_DRAWS + own) * LANES
                        total = load(running, to)
                        for group in range(GROUPS):
                            total = total + look_up(subsets, bits, group)
                        store(running, to, total)
            totals = selected[strip].reshape(-1)[first * BLOCK_DRAWS * LANES :]
            for i in range(blocks * BLOCK_DRAWS * LANES):
                totals[i] += running[i]
                running[i] = 0


@kernel
def _fold(selected: NDArray[np.int64], totals: NDArray[np.int64]) -> NDArray[np.int64]:
    """Return each draw's least signed sum, and beside it the greatest."""
    ends = np.empty((selected.shape[1], 2), dtype=np.int64)
    ends[:, 0], ends[:, 1] = 2**62, -(2**62)
    for strip in range(len(selected)):
        own = totals[strip * LANES : (strip + 1) * LANES]
        for draw in range(len(ends)):
            line, least, most = selected[strip, draw], ends[draw, 0], ends[draw, 1]
            for lane in range(len(own)):
                signed = 2 * line[lane] - own[lane]
                least, most = min(least, signed), max(most, signed)
            ends[draw, 0], ends[draw, 1] = least, most
    return ends
