"""What several test modules share."""

import itertools
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import binom

ROOT = Path(__file__).parent.parent


def shared_data(relative):
    """Return a path in the real data kept beside the checkout, or skip the test without it."""
    path = ROOT.parent / "shared" / "data" / relative
    if not path.exists():
        pytest.skip(f"the real data file {relative} is not beside this checkout")
    return path


def all_signs(n):
    return np.array(list(itertools.product((-1, 1), repeat=n)), dtype=np.int8)


def most_failures(trials, delta):
    """Return a count that a valid bound exceeds in at most one simulation in a thousand."""
    return int(binom.isf(1e-3, trials, delta))
