"""The kl bound on the mean of a loss in [0, 1]. Proof: docs/rules/one-candidate.md."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import rel_entr

from rademacher._arguments import check_count
from rademacher.bounds._numbers import MARGIN, as_floats, nats_of, round_up


def kl_inverse(mean: ArrayLike, budget: ArrayLike) -> Any:
    """Return the largest p with ``kl(mean || p) <= budget``, from above.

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
    """Return an upper limit on the true mean of a loss in [0, 1], from its mean on `n` rows.

    Notes
    -----
    Declared: the rows are i.i.d., and the loss was fixed without seeing them. Source: the
    Chernoff bound for bounded variables (Hoeffding 1963).
    """
    return kl_inverse(mean, nats_of(delta) / check_count("n", n))
