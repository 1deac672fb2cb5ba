"""The exact binomial limit. Proof: docs/rules/one-candidate.md."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import betaincc, betainccinv

from rademacher._arguments import check_count, check_delta
from rademacher._errors import InputError
from rademacher.bounds._kl import kl_inverse
from rademacher.bounds._numbers import Floats, as_floats, round_up
from rademacher.bounds._rule import Rule


def clopper_pearson_upper(errors: ArrayLike, n: int, *, delta: float = 0.05) -> Any:
    """Return the one-sided Clopper-Pearson upper confidence bound on an error rate.

    It is the largest p with ``P(Binomial(n, p) <= errors) >= delta``. It equals `gaffke_upper` on
    0/1 values, so it holds for any loss in [0, 1] whose observed values are all 0 or 1.

    Parameters
    ----------
    errors : int or array
        The number of mistakes.
    n : int
        The number of rows.
    delta : float
        The probability that the bound may fail.

    Returns
    -------
    float or array
        The bound, or one for each count, each at the full `delta`.

    Notes
    -----
    Declared: the rows are i.i.d., and the model was fixed without seeing them.

    References
    ----------
    Clopper and Pearson (1934), Biometrika 26, 404-413. Proof: ``rademacher proof clopper-pearson``.

    Examples
    --------
    >>> round(clopper_pearson_upper(0, 100, delta=0.05), 6)  # 1 - 0.05 ** (1 / 100)
    0.029513
    """
    n, delta = check_count("n", n), check_delta(delta)
    return round_up(binomial_limits(as_floats("errors", errors, 0, n), n, delta), 1)


def binomial_limits(
    given: NDArray[np.floating[Any]], size: int | Floats, level: float | Floats
) -> Floats:
    """Return the limit for each count. Each may have a size and a level of its own."""
    if (given != np.rint(given)).any():
        raise InputError("Got a fraction in errors; pass whole counts, or use kl_upper.")
    # A wide table repeats its counts. Complex numbers let `unique` take pairs.
    samples, sample = _distinct(given + 1j * size)
    pairs, position = _distinct(sample + 1j * level)
    samples, delta = samples[pairs.real.astype(np.intp)], pairs.imag
    counts, n = samples.real, samples.imag
    right = np.maximum(n - counts, 1)
    # Invert the upper tail directly: forming 1 - delta would round a tiny delta away.
    limits = round_up(betainccinv(counts + 1, right, delta), 1)
    # The inverse loses digits at large n, so raise each limit until the tail confirms it.
    missed = np.flatnonzero(counts < n)
    for nudge in (1e-10, 1e-9, 1e-8, 1e-6, 1e-4, 0):
        tails = betaincc(counts[missed] + 1, right[missed], limits[missed])
        if not len(missed := missed[~(tails <= delta[missed])]):
            break
        limits[missed] = np.minimum(limits[missed] * (1 + nudge), 1)
    # It can fail outright in the far tail. The kl limit is never below the exact one.
    if len(missed):
        limits[missed] = kl_inverse(counts[missed] / n[missed], -np.log(delta[missed]) / n[missed])
    limits[counts == n] = 1
    return limits[position].reshape(given.shape)


def _distinct(values: Any) -> tuple[Any, Any]:
    if np.size(values) == 1:
        return np.ravel(values), np.zeros(1, np.intp)
    return np.unique(values, return_inverse=True)


def share_of_errors(inputs: Mapping[str, Any]) -> Any:
    """Return the mean loss behind the inputs of a rule that counts errors."""
    return np.divide(inputs["errors"], inputs["n"])


# Kept only to replay saved certificates. New ones use Gaffke's bound, which gives the same.
CLOPPER_PEARSON = Rule(
    "clopper-pearson",
    "The exact binomial limit on an error rate.",
    "one-candidate.md#clopper-pearson",
    clopper_pearson_upper,
    observed=share_of_errors,
)
