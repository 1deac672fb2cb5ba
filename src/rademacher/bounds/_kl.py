"""The kl bound on the mean of a loss in [0, 1]. Proof: docs/rules/one-candidate.md."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import rel_entr

from rademacher._arguments import check_count
from rademacher.bounds._numbers import MARGIN, Floats, as_floats, bisect, nats_of, round_up

_NEWTON_STEPS = 4
# Keeps a logarithm and a quotient finite.
TINY = 1e-290


def kl_inverse(mean: ArrayLike, budget: ArrayLike) -> Any:
    """Invert the Kullback-Leibler divergence between two coins, from above.

    Parameters
    ----------
    mean : float or array
        From 0 to 1.
    budget : float or array
        The largest divergence allowed, in nats.

    Returns
    -------
    float or array
        The largest p with ``kl(mean || p) <= budget``.

    References
    ----------
    It is the last step of `kl_upper`, and of the PAC-Bayes-kl theorem (Maurer 2004).
    Proof: ``rademacher proof one-candidate``.

    Examples
    --------
    >>> round(kl_inverse(0.0, 0.1), 6)  # 1 - exp(-0.1)
    0.095163
    """
    q = as_floats("mean", mean, 0, 1)
    # The two terms of kl cancel near p = q, which leaves an absolute error near 1e-16.
    allowed = as_floats("budget", budget, 0) * (1 + MARGIN) + 1e-15
    return round_up(
        bisect(lambda p: rel_entr(q, p) + rel_entr(1 - q, 1 - p) > allowed, q, 1, 64), 1
    )


def kl_upper(mean: ArrayLike, n: int, *, delta: float = 0.05) -> Any:
    """Return an upper confidence bound on a mean loss in [0, 1], from its observed mean alone.

    Parameters
    ----------
    mean : float or array
        The mean of the losses.
    n : int
        The number of rows.
    delta : float
        The probability that the bound may fail.

    Returns
    -------
    float or array
        ``kl_inverse(mean, ln(1/delta) / n)``. It is never below `gaffke_upper`.

    Notes
    -----
    Declared: the rows are i.i.d., and the loss was fixed without seeing them.

    References
    ----------
    The Chernoff bound for bounded variables (Hoeffding 1963).
    Proof: ``rademacher proof one-candidate``.

    Examples
    --------
    >>> round(kl_upper(0.0, 100), 6)  # 1 - 0.05 ** (1 / 100)
    0.029513
    """
    return kl_inverse(mean, nats_of(delta) / check_count("n", n))


def kl_below(q: Any, p: Any) -> Floats:
    """Return ``kl(q || p)`` between two coins, less an allowance for rounding."""
    with np.errstate(divide="ignore", invalid="ignore"):
        heads = np.where(q > 0, q * np.log(q / p), 0)
        tails = np.where(q < 1, (1 - q) * (np.log1p(-q) - np.log1p(-p)), 0)
    return np.maximum((heads + tails) * (1 - MARGIN) - 1e-15, 0)


def kl_above(q: Any, budget: Any) -> Floats:
    """Return from above the largest p with ``kl(q || p) <= budget``, quickly for many q."""
    q, allowed = np.clip(q, TINY, 1 - 1e-12), budget * (1 + MARGIN) + 1e-14
    start = np.minimum(q + np.sqrt(2 * q * (1 - q) * allowed) + (1 - q) * allowed, (1 + q) / 2)
    # kl is convex in z = -ln(1 - p), so each of Newton's steps ends at or above the root.
    z, offset = -np.log1p(-start), q * np.log(q) + (1 - q) * np.log1p(-q) - allowed
    for _ in range(_NEWTON_STEPS):
        p = -np.expm1(-z)
        z = z - (offset - q * np.log(p) + (1 - q) * z) * p / (p - q)
    return -np.expm1(-z)
