"""The paired tests and limits, against enumeration and other implementations."""

import math
from fractions import Fraction
from itertools import combinations

import mpmath
import numpy as np
import pytest
from scipy.stats import beta, multinomial

from rademacher import InputError
from rademacher.bounds._paired import holm, lead_lower, sign_test


@pytest.mark.parametrize(
    ("wins", "defeats"), [(0, 0), (0, 3), (1, 0), (7, 2), (40, 55), (600, 420)]
)
def test_sign_test_is_the_binomial_tail_from_above(wins, defeats):
    total = wins + defeats
    exact = Fraction(sum(math.comb(total, k) for k in range(wins, total + 1)), 2**total)
    assert exact <= sign_test(wins, defeats) <= exact * (1 + 1e-8)


def test_sign_test_stays_above_the_exact_tail_at_large_counts():
    wins, total = 1_003_000, 2_000_000
    with mpmath.workdps(30):
        term = exact = mpmath.binomial(total, wins) / mpmath.mpf(2) ** total
        for k in range(wins, wins + 5000):
            term *= mpmath.mpf(total - k) / (k + 1)
            exact += term
    assert exact <= sign_test(wins, total - wins) <= exact * (1 + 1e-8)


@pytest.mark.parametrize("wins", [0.5, -1, np.nan])
def test_sign_test_takes_only_counts(wins):
    with pytest.raises(InputError, match="wins"):
        sign_test(wins, 3)


def test_a_p_value_never_underflows_to_zero():
    assert sign_test(5000, 0) > 0


@pytest.mark.parametrize("delta", [0.3, 0.05, 0.001])
def test_lead_limit_fails_at_most_delta_of_the_time_by_enumeration(delta):
    n = 30
    counts = np.array([(w, d, n - w - d) for w in range(n + 1) for d in range(n + 1 - w)])
    limits = lead_lower(counts[:, 0], counts[:, 1], n, delta=delta)
    worst = max(
        multinomial.pmf(counts, n, [win / 20, defeat / 20, (20 - win - defeat) / 20])
        @ (limits > (win - defeat) / 20)
        for win in range(21)
        for defeat in range(21 - win)
    )
    assert delta / 4 < worst <= delta


def test_lead_limit_is_the_product_of_two_binomial_limits():
    ahead = (2 * beta.ppf(0.04, 30, 6) - 1) * beta.ppf(0.01, 35, 66)
    behind = (2 * beta.ppf(0.04, 5, 31) - 1) * beta.isf(0.01, 36, 65)
    assert lead_lower([30, 5], [5, 30], 100) == pytest.approx([ahead, behind], rel=1e-7)


def test_holm_is_the_closed_test_of_bonferroni():
    p_values = np.array([0.03, 0.001, 0.2, 0.012, 0.012])
    # Two further tests were run, and their p-values are unknown.
    family = [*p_values, 1, 1]
    subsets = [s for size in range(1, 8) for s in combinations(range(7), size)]
    closed = [
        max(min(1, len(s) * min(family[i] for i in s)) for s in subsets if test in s)
        for test in range(5)
    ]
    assert holm(p_values, 7) == pytest.approx(closed)
