"""The test of two candidates on the same rows of 0/1 values. Proof: docs/rules/paired-tests.md."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainc

from rademacher._errors import InputError
from rademacher.bounds._numbers import BETA_MARGIN, LEAST_P_VALUE, as_floats, round_up


def sign_test(wins: ArrayLike, defeats: ArrayLike) -> Any:
    """Return the exact one-sided p-value of "a win is no likelier than a defeat".

    This is the sign test, or the exact form of McNemar's.

    Parameters
    ----------
    wins, defeats : int or array
        The rows on which only the first candidate is right, and only the second.

    Returns
    -------
    float or array
        The p-value, from above.

    Notes
    -----
    Declared: the rows are i.i.d., and the pair was fixed without seeing them.

    References
    ----------
    It is Gaffke's test on the differences, which Vlassis and Thomas proved for any bounded values:
    arXiv:2607.08415.

    Examples
    --------
    >>> round(sign_test(8, 0), 6)  # 2 ** -8
    0.003906
    """
    won, lost = as_floats("wins", wins, 0), as_floats("defeats", defeats, 0)
    if (won % 1).any() or (lost % 1).any():
        raise InputError("Got a fraction in wins or defeats; pass whole counts.")
    tail = betainc(np.maximum(won, 1), lost + 1, 0.5) * (1 + BETA_MARGIN)
    return round_up(np.where(won > 0, np.maximum(tail, LEAST_P_VALUE), 1), 1)
