"""The random rows on which `select` learns which candidates deserve most of delta."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from rademacher._kernels.sums import Summariser, Sums
from rademacher._tables.randomness import row_uniforms, seed_from
from rademacher._tables.table import Block

_FRACTION = 0.15


def stirred_seed(seed: int, errors: NDArray[np.int64]) -> int:
    """Return a seed that changes with the counts, so that no order of rows suits it every time."""
    return seed_from([seed, *np.bincount(errors).tolist()])


def sum_pilot(block: Block, summarise: Summariser) -> Sums | None:
    """Sum the pilot's rows of a block whose values have been checked, if it has any."""
    keys = block.keys
    rows = np.flatnonzero(row_uniforms(keys, summarise.seed, "pilot") < _FRACTION)
    if len(rows) == 0:
        return None
    values = block.values
    # Gathering along the order in which the table is stored is several times faster.
    picked = values.T.take(rows, axis=1).T if values.flags.f_contiguous else values[rows]
    return replace(summarise, draws=1)(Block(picked, ids=keys[rows]))
