"""Inequalities as pure functions of numbers and arrays."""

from rademacher.bounds._betting import betting_upper
from rademacher.bounds._clopper_pearson import clopper_pearson_upper
from rademacher.bounds._kl import kl_inverse, kl_upper
from rademacher.bounds._massart import massart_from_norm
from rademacher.bounds._monte_carlo import (
    monte_carlo_rademacher,
    monte_carlo_upper,
    small_variance_rademacher,
)
from rademacher.bounds._rademacher import empirical_rademacher

__all__ = [
    "betting_upper",
    "clopper_pearson_upper",
    "empirical_rademacher",
    "kl_inverse",
    "kl_upper",
    "massart_from_norm",
    "monte_carlo_rademacher",
    "monte_carlo_upper",
    "small_variance_rademacher",
]
