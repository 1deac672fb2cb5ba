"""Paired tests between candidates: who is not ruled out as best, and what rank each may have.

Leaving out a test only weakens these statements, so the tests may be picked by looking.
Proofs: docs/rules/paired-tests.md.
"""

import numpy as np
from numpy.typing import NDArray

from rademacher._certificate.derivation import Derivation
from rademacher._selection.designs import Design
from rademacher._selection.series import Series
from rademacher.bounds._numbers import Floats, round_up

# Each column faces its most promising rivals: as many as these tests allow, or else the fewest.
_FOR_CONTENDERS, _FOR_RANKS = 1 << 15, 1 << 18
_FEWEST_RIVALS = 2


def pairs_to_test(design: Design, losses: Floats, most: int = _FOR_CONTENDERS) -> Series:
    """Return pairs of the candidates with these mean `losses`, in which the first is ahead."""
    moments, count = design.moments, len(losses)
    among = moments.rivals < count
    rivals = moments.rivals[among]
    lead = losses - losses[rivals, None]
    rows = np.broadcast_to(np.arange(len(rivals))[:, None], lead.shape)
    kept = max(_FEWEST_RIVALS, design.affordable(most) // count)
    if kept < len(rivals):
        squares = moments.squares[among, :count]
        promise = lead / np.sqrt(np.where(squares > 0, squares, np.inf))
        rows = np.argpartition(-promise, kept - 1, axis=0)[:kept]
    ahead = np.take_along_axis(lead, rows, axis=0) > 0
    return Series.of(rivals[rows[ahead]], np.nonzero(ahead)[1])


def beaten_p_values(derivation: Derivation, design: Design, losses: Floats) -> Floats:
    """Return for each candidate the least p-value of "that rival is no better", unadjusted."""
    tests, least = pairs_to_test(design, losses), np.ones(len(losses))
    if len(tests):
        np.minimum.at(least, tests.second, design.means(derivation, tests).p_values(0.5))
    return least


def contender_p_values(beaten: Floats, tried: int) -> Floats:
    """Adjust `beaten_p_values`, so that each tests "this is a best one of the table's columns"."""
    # Where columns were dropped, the best of those that are left could be any of them.
    tests = tried - 1 if tried == len(beaten) else tried * (tried - 1)
    return round_up(beaten * float(max(tests, 1)), 1)


def rank_limits(
    derivation: Derivation, design: Design, losses: Floats, tried: int, delta: float
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return the best and the worst true rank of every candidate, all holding at once."""
    tests, count = pairs_to_test(design, losses, _FOR_RANKS), len(losses)
    if len(tests):
        p_values = design.means(derivation, tests).p_values(0.5)
        tests = tests[round_up(p_values * float(tried * (tried - 1))) <= delta]
    return 1 + np.bincount(tests.second, None, count), tried - np.bincount(tests.first, None, count)
