"""Tests and limits for two candidates on the same rows. Proofs: docs/rules/paired-tests.md."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainc, betaincinv

from rademacher._errors import InputError
from rademacher.bounds._clopper_pearson import clopper_pearson_upper
from rademacher.bounds._numbers import Floats, as_floats, round_up

# SciPy's incomplete beta function keeps fewer digits than a short formula, at large counts.
_BETA_MARGIN = 1e-9
# Keeps a p-value that underflows above its true value.
_SMALLEST = 1e-290
# The part of delta that bounds how often the two differ. The rest bounds who wins when they do.
_SHARE_FOR_RATE = 0.2


def sign_test(wins: ArrayLike, defeats: ArrayLike) -> Any:
    """Return the exact one-sided p-value of "a win is no likelier than a defeat".

    Parameters
    ----------
    wins, defeats : int or array
        The rows on which only the first candidate is right, and only the second.

    Notes
    -----
    Declared: the rows are i.i.d., the losses are always 0 or 1, and the pair was fixed without
    seeing the rows.

    Examples
    --------
    >>> round(sign_test(8, 0), 6)  # 2 ** -8
    0.003906
    """
    won, lost = as_floats("wins", wins, 0), as_floats("defeats", defeats, 0)
    if (won % 1).any() or (lost % 1).any():
        raise InputError("Got a fraction in wins or defeats; pass whole counts.")
    tail = betainc(np.maximum(won, 1), lost + 1, 0.5) * (1 + _BETA_MARGIN)
    return round_up(np.where(won > 0, np.maximum(tail, _SMALLEST), 1), 1)


def lead_lower(wins: ArrayLike, defeats: ArrayLike, n: int, *, delta: float = 0.05) -> Floats:
    """Return a lower limit on P(win) - P(defeat), from their counts on `n` independent rows."""
    won, lost = as_floats("wins", wins, 0, n), as_floats("defeats", defeats, 0, n)
    level, rate_level = delta * (1 - _SHARE_FOR_RATE), delta * _SHARE_FOR_RATE
    first = np.maximum(won, 1)
    share = betaincinv(first, lost + 1, level) * (1 - _BETA_MARGIN)
    # The inverse can miss in the far tail, and 0 is always a valid limit.
    share = np.where((won > 0) & (betainc(first, lost + 1, share) <= level), share, 0)
    least = 1 - clopper_pearson_upper(n - won - lost, n, delta=rate_level)
    most = clopper_pearson_upper(won + lost, n, delta=rate_level)
    return (2 * share - 1) * np.where(share > 0.5, least, most)


def holm(p_values: Floats, count: int) -> Floats:
    """Return Holm's adjusted p-values in a family of `count` tests, of which these are some.

    Examples
    --------
    >>> holm(np.array([0.04, 0.01]), 3).round(6).tolist()
    [0.08, 0.03]
    """
    order = np.argsort(p_values, kind="stable")
    adjusted = np.empty(len(order))
    steps = p_values[order] * (float(count) - np.arange(len(order)))
    adjusted[order] = np.maximum.accumulate(steps)
    return round_up(adjusted, 1)
