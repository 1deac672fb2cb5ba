"""The keyed signs as bytes, a few draws at a time, for work that visits rows in its own order."""

from collections.abc import Iterator
from functools import partial
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from rademacher._kernels.signs import RUN_DRAWS, sign_bits, sign_states
from rademacher._kernels.threads import even_slices, map_threads
from rademacher._tables.randomness import Keys

# Rows by draws, contiguous, each -1 or +1.
SignBatch: TypeAlias = NDArray[np.int8]

BATCH_BYTES = 1 << 26
_FEWEST_DRAWS = 32
_ROWS_AT_ONCE = 2048


def sign_batches(keys: Keys, seed: int, draws: int, most: int = RUN_DRAWS) -> Iterator[SignBatch]:
    """Yield the transpose of `signs.sign_matrix`, at most `most` draws at a time."""
    states = sign_states(keys, seed)
    fitting = max(_FEWEST_DRAWS, BATCH_BYTES // len(keys))
    step = min(most, 1 << (fitting.bit_length() - 1))
    bands = even_slices(len(keys), -(-len(keys) // _ROWS_AT_ONCE))
    for first in range(0, draws, step):
        batch = np.empty((len(keys), min(step, draws - first)), dtype=np.int8)
        map_threads(partial(_fill, batch, states, first), bands)
        yield batch


def _fill(batch: SignBatch, states: Keys, first_draw: int, rows: slice) -> None:
    signs = batch[rows]
    np.multiply(sign_bits(states[rows], signs.shape[1], first_draw).view(np.int8), 2, out=signs)
    signs -= 1
