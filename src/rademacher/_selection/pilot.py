"""The random rows on which `select` learns which candidates deserve most of delta."""

import numpy as np
from numpy.typing import NDArray

from rademacher._sample.randomness import Keys, row_uniforms, seed_from

_FRACTION = 0.15


def in_pilot(keys: Keys, seed: int) -> NDArray[np.bool_]:
    return row_uniforms(keys, seed, "pilot") < _FRACTION


def stirred_seed(seed: int, errors: NDArray[np.int64]) -> int:
    """Return a seed that changes with the counts, so that no order of rows suits it every time."""
    return seed_from([seed, *np.bincount(errors).tolist()])
