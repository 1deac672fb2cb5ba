"""The kl bound on the mean of a loss in [0, 1]. Proof: docs/rules/one-candidate.md."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import rel_entr

from rademacher._arguments import check_count
from rademacher.bounds._numbers import MARGIN, as_floats, nats_of, round_up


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
    inside = q + np.zeros_like(allowed)
    outside = np.ones_like(inside)
    for _ in range(64):
        middle = (inside + outside) / 2
        beyond = rel_entr(q, middle) + rel_entr(1 - q, 1 - middle) > allowed
        inside, outside = np.where(beyond, inside, middle), np.where(beyond, middle, outside)
    return round_up(outside, 1)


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
