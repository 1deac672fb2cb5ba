"""Gaffke's bound on hands: independent values, each with the wanted mean, dealt from the rows.

Proofs: docs/rules/strata.md and docs/rules/judge.md.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rademacher._arguments import check_count
from rademacher._errors import InputError
from rademacher.bounds._gaffke import Histograms
from rademacher.bounds._numbers import MARGIN, as_floats, round_up
from rademacher.bounds._rule import Rule


def hand_limits(*, delta: ArrayLike, reach: float = 0.0, **inputs: Any) -> Any:
    """Return upper limits on true mean losses in [0, 1].

    A hand's value lies in ``[-reach, 1 + reach]``, and is recorded with that range as [0, 1].
    """
    width = 1 + 2 * as_floats("reach", reach, 0)
    return np.clip(round_up(_histograms(**inputs).limits(delta) * width) - reach, 0, 1)


def hand_p_values(*, null: ArrayLike, reach: float = 0.0, **inputs: Any) -> Any:
    """Return p-values for "the true mean is at least `null`"."""
    # Hands that all equal the null must not refute it by their rounding errors.
    point = (as_floats("null", null) + reach) / (1 + 2 * reach) - MARGIN
    return _histograms(**inputs).p_values(point)


def _histograms(n: int, hands: int, **record: Any) -> Histograms:
    histograms = Histograms.from_record(**record)
    if (histograms.n != check_count("hands", hands, maximum=check_count("n", n))).any():
        raise InputError(f"The counts do not add up to {hands=}.")
    return histograms


STRATIFIED_HANDS = Rule(
    "stratified-hands",
    "Gaffke's bound on weighted means of the strata, each from rows of its own.",
    "strata.md#hands",
    hand_limits,
)
JUDGE = Rule(
    "judge",
    "Gaffke's bound on gold labels, with the judge's scores as a control variate.",
    "judge.md#the-bound",
    hand_limits,
)
