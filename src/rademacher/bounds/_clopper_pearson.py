"""The exact binomial limit. Proof: docs/rules/one-candidate.md."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincc, betainccinv

from rademacher._arguments import check_count, check_delta
from rademacher._errors import InputError
from rademacher.bounds._kl import kl_upper
from rademacher.bounds._numbers import as_floats, round_up


def clopper_pearson_upper(errors: ArrayLike, n: int, *, delta: float = 0.05) -> Any:
    """Return the one-sided Clopper-Pearson upper limit on an error rate.

    It is the largest p with ``P(Binomial(n, p) <= errors) >= delta``. An array of counts gives
    an array of limits, each at the full `delta`.

    Notes
    -----
    Declared: the rows are i.i.d., the loss is always 0 or 1, and the model was fixed without
    seeing the rows.

    Examples
    --------
    >>> round(clopper_pearson_upper(0, 100, delta=0.05), 6)  # 1 - 0.05 ** (1 / 100)
    0.029513
    """
    n, delta = check_count("n", n), check_delta(delta)
    given = as_floats("errors", errors, 0, n)
    if (given != np.rint(given)).any():
        raise InputError("Got a fraction in errors; pass whole counts, or use kl_upper.")
    counts, position = np.unique(given, return_inverse=True)
    right = np.maximum(n - counts, 1)
    # Invert the upper tail directly: forming 1 - delta would round a tiny delta away.
    limits = round_up(betainccinv(counts + 1, right, delta), 1)
    # The inverse can miss in the far tail. The kl limit is never below the exact one.
    missed = ~(betaincc(counts + 1, right, limits) <= delta)
    if missed.any():
        limits[missed] = kl_upper(counts[missed] / n, n, delta=delta)
    limits[counts == n] = 1
    return round_up(limits[position].reshape(given.shape), 1)
