"""Dealing rows at random into hands, which share no row and so are independent."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rademacher._certificate.premises import declared
from rademacher._metrics.tally import Tallies, Tally
from rademacher.bounds._numbers import Floats

RANDOM_DEAL = declared(
    "deal", "The seed that deals the rows at random was fixed beforehand, and no other was tried."
)


def hand_means(shuffled: NDArray[Any], hands: int) -> Floats:
    """Return the means of `hands` runs of rows, whose lengths differ by at most one."""
    edges = np.arange(hands + 1) * len(shuffled) // hands
    return (np.add.reduceat(shuffled, edges[:-1], dtype=np.float64).T / np.diff(edges)).T


def recorded_hands(values: Floats) -> dict[str, Any]:
    """Return a rule's inputs for hands whose values lie in [0, 1], but for rounding."""
    within = np.clip(values, 0, 1)
    tallied = Tally.of(within).histogram if values.ndim == 1 else Tallies.of(within).histograms
    return {"hands": len(values), **tallied.recorded()}
