"""Inequalities as pure functions of numbers and arrays."""

from rademacher.bounds._betting import betting_upper
from rademacher.bounds._capacity import linear_complexity
from rademacher.bounds._clopper_pearson import clopper_pearson_upper
from rademacher.bounds._concentration import mcdiarmid, sub_gaussian_maximum, sub_gaussian_mean
from rademacher.bounds._gaffke import gaffke_upper
from rademacher.bounds._kl import kl_inverse, kl_upper
from rademacher.bounds._lipschitz import (
    hard_margin_svm,
    lipschitz_rademacher,
    logistic_regression,
    soft_margin_svm,
)
from rademacher.bounds._margin import margin_bound
from rademacher.bounds._massart import massart, massart_from_norm
from rademacher.bounds._monte_carlo import (
    monte_carlo_rademacher,
    monte_carlo_upper,
    small_variance_rademacher,
)
from rademacher.bounds._paired import sign_test
from rademacher.bounds._prices import decimal_price
from rademacher.bounds._rademacher import (
    empirical_rademacher,
    expected_rademacher,
    textbook_rademacher,
)
from rademacher.bounds._self_bounded import self_bounded_upper
from rademacher.bounds._smoothing import smoothing_bound
from rademacher.bounds._vc import sauer_shelah, vc_bound, vc_complexity

__all__ = [
    "betting_upper",
    "clopper_pearson_upper",
    "decimal_price",
    "empirical_rademacher",
    "expected_rademacher",
    "gaffke_upper",
    "hard_margin_svm",
    "kl_inverse",
    "kl_upper",
    "linear_complexity",
    "lipschitz_rademacher",
    "logistic_regression",
    "margin_bound",
    "massart",
    "massart_from_norm",
    "mcdiarmid",
    "monte_carlo_rademacher",
    "monte_carlo_upper",
    "sauer_shelah",
    "self_bounded_upper",
    "sign_test",
    "small_variance_rademacher",
    "smoothing_bound",
    "soft_margin_svm",
    "sub_gaussian_maximum",
    "sub_gaussian_mean",
    "textbook_rademacher",
    "vc_bound",
    "vc_complexity",
]
