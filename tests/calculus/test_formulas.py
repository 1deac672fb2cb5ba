"""The classical bounds against values found another way, and the statements that are wrong."""

import math
from functools import partial

import mpmath as mp
import numpy as np
import pytest
from scipy.stats import binom, norm
from support import all_signs

import rademacher as rd
from rademacher import bounds

close = partial(pytest.approx, rel=1e-10)
# With this delta, ln(1/delta) = 8, so that every formula can be worked out by hand.
DELTA = math.exp(-8)


def test_mcdiarmid_inverts_its_tail_bound():
    differences = [0.1, 0.25, 0.05, 0]
    for sides in (1, 2):
        deviation = bounds.mcdiarmid(differences, 0.01, two_sided=sides == 2)
        tail = sides * mp.exp(-2 * mp.mpf(deviation) ** 2 / mp.fsum(c**2 for c in differences))
        assert float(tail) == close(0.01)
        assert tail <= 0.01


def test_mcdiarmid_covers_a_binomial_mean():
    assert binom.sf(100 * (0.5 + bounds.mcdiarmid([0.01] * 100)), 100, 0.5) <= 0.05


@pytest.mark.parametrize("count", [2, 10, 1000])
def test_the_sub_gaussian_maximum_is_above_that_of_gaussians_and_near_it(count):
    grid = np.linspace(-9, 9, 20001)
    expected = np.trapezoid(grid * count * norm.pdf(grid) * norm.cdf(grid) ** (count - 1), grid)
    limit = bounds.sub_gaussian_maximum(3, count=count)
    assert 3 * expected <= limit <= 3 * (expected + 0.7)
    assert bounds.sub_gaussian_maximum(3, count=count // 2, absolute=True) == limit


def test_the_scale_of_a_mean_is_that_of_gaussians():
    assert bounds.sub_gaussian_mean([3, 4]) == close(2.5)


def test_massart_counts_distinct_columns_and_does_not_centre_them():
    table = np.array([[3, 0, 3, -0.0], [4, 1, 4, 1]])
    assert bounds.massart(table) == close(5 * math.sqrt(2 * math.log(2)) / 2)
    assert bounds.massart(table * 1e300) == close(1e300 * bounds.massart(table))
    assert bounds.massart(table) >= (all_signs(2) @ table).max(axis=1).mean() / 2


def test_sauer_shelah_counts_the_patterns_of_intervals():
    intervals = {tuple(a <= x < b for x in range(9)) for a in range(10) for b in range(10)}
    assert bounds.sauer_shelah(2, n=9) == len(intervals)
    assert bounds.sauer_shelah(20, n=9) == 2**9


@pytest.mark.parametrize(("dimension", "n"), [(0, 5), (1, 9), (7, 8), (30, 1000), (400, 10**9)])
def test_the_vc_complexity_uses_the_exact_sum(dimension, n):
    patterns = sum(math.comb(n, size) for size in range(dimension + 1))
    expected = min(1, mp.sqrt(2 * mp.log(patterns) / n))
    assert expected <= bounds.vc_complexity(dimension, n=n) <= expected * (1 + 1e-10)


def test_a_huge_vc_dimension_takes_the_simple_form():
    expected = math.sqrt(2e9 * math.log(math.e * 1000) / 1e12)
    assert bounds.vc_complexity(10**9, n=10**12) == close(expected)


@pytest.mark.parametrize(
    ("bound", "expected"),
    [
        # 0.5 + 0.2 + 4 sqrt(8 / 800)
        (partial(bounds.expected_rademacher, 0.5, 0.1, loss_range=(-1, 3)), 1.1),
        # 0.5 + 0.2 + 4 sqrt(16 / 400)
        (partial(bounds.empirical_rademacher, 0.5, 0.1, loss_range=(-1, 3)), 1.5),
        (partial(bounds.lipschitz_rademacher, 0.5, 0.1, lipschitz=3, loss_range=(-1, 3)), 1.9),
        # 0.5 + 0.6 + 9 sqrt(16 / 400)
        (
            partial(
                bounds.lipschitz_rademacher,
                0.5,
                0.1,
                lipschitz=3,
                loss_range=(-1, 3),
                textbook=True,
            ),
            2.9,
        ),
        # 0.5 + 12 / 20 + 6 sqrt(8 / 800)
        (partial(bounds.logistic_regression, 0.5, weight_radius=2, feature_radius=3), 1.7),
        (
            partial(
                bounds.logistic_regression, 0.5, weight_radius=2, feature_radius=3, textbook=True
            ),
            0.5 + 0.6 + 3 * (6 + math.log(2)) * 0.2,
        ),
        (partial(bounds.soft_margin_svm, 1.5, weight_radius=2, feature_radius=3), 2.2),
        (partial(bounds.hard_margin_svm, weight_radius=2, feature_radius=3), 0.7),
        (partial(bounds.vc_bound, 0.2, 1), 0.2 + math.sqrt(math.log(401) / 200) + 0.1),
    ],
)
def test_each_risk_bound_has_its_value_worked_out_by_hand(bound, expected):
    assert expected <= bound(n=400, delta=DELTA) == close(expected)


def test_the_textbook_bound_has_its_value_and_is_the_weaker():
    textbook = bounds.textbook_rademacher(0.5, 0.1, n=400, loss_bound=3, delta=2 * DELTA)
    assert textbook == close(0.5 + 0.2 + 9 * 0.2)
    assert textbook > bounds.empirical_rademacher(0.5, 0.1, n=400, loss_range=(-3, 3), delta=DELTA)


def test_the_self_bounded_limit_is_the_smallest_of_its_three_forms():
    limit = partial(bounds.self_bounded_upper, 0.4, n=10, draws=400, delta=DELTA)
    assert limit() == close(0.4 / (1 - 0.2))
    assert limit(spread_squares=4) == close(0.4 + 0.2 * 2 / 10)
    assert limit(spread_squares=400) == close(0.5)
    assert limit(spread_squares=4, closed_form=0.41) == 0.41


@pytest.mark.parametrize("seed", range(20))
def test_a_width_has_at_most_twice_its_squared_mean_as_second_moment(seed):
    rng = np.random.default_rng(seed)
    table = rng.integers(-1, 2, (rng.integers(2, 7), 3)) * rng.exponential(size=3)
    widths = np.ptp(all_signs(len(table)) @ table, axis=1)
    assert np.mean(widths**2) <= 2 * widths.mean() ** 2 * (1 + 1e-12)


def test_symmetrisation_and_the_sharper_differences_hold_on_an_enumerated_distribution():
    # Three outcomes, four functions in [0, 1], and every sample of four rows.
    values = np.random.default_rng(0).integers(0, 2, (3, 4))
    samples = np.indices((3,) * 4).reshape(4, -1).T
    gaps = np.array([(values.mean(0) - values[rows].mean(0)).max() for rows in samples])
    exact = np.array([rd.complexity(rd.Finite(values[rows])).estimate for rows in samples])
    assert 0 < gaps.mean() <= 2 * exact.mean()
    assert np.ptp(exact.reshape(3, -1), axis=0).max() <= 1 / (2 * 4) + 1e-12


def test_wrong_scaling_by_a_negative_factor_does_not_turn_the_sign():
    pair = rd.Finite([[0, 1]])
    assert rd.complexity(-1 * pair).estimate == rd.complexity(pair).estimate == 0.5


def test_wrong_the_l2_closed_form_is_no_equality():
    measured = rd.complexity(rd.L2Ball(1), [[1], [1]])
    assert (measured.estimate, measured.closed_form) == (0.5, close(math.sqrt(0.5)))


def test_wrong_n_inside_the_root_is_above_the_bound_it_should_be_below():
    X = np.ones((4, 1))
    misplaced, by_largest_norm = math.sqrt(np.sum(X**2) / 4), 1 / math.sqrt(4)
    assert misplaced > by_largest_norm == close(rd.L2Ball(1).complexity_upper(X))


def test_wrong_the_largest_loss_cannot_stand_for_the_length_of_the_range():
    # The loss is -9 with probability 0.1 and else 1, so its true mean is 0.
    rare = np.arange(11)
    means, chances = (10 - 10 * rare) / 10, binom.pmf(rare, 10, 0.1)
    wrong = means + math.sqrt(math.log(20) / 20)
    right = bounds.expected_rademacher(means, 0, n=10, loss_range=(-9, 1))
    assert chances[wrong < 0].sum() == pytest.approx(0.264, abs=5e-4)
    assert chances[right < 0].sum() <= 0.05
    with pytest.raises(rd.InputError):
        bounds.expected_rademacher(-1, 0, n=10, loss_range=(0, 1))


def test_wrong_the_factor_two_of_symmetrisation_cannot_be_dropped():
    # One row, uniform on 50 points, and every 0/1 function: the gap is 49/50, the complexity 1/2.
    gap, complexity = 49 / 50, rd.complexity(rd.Finite([[0, 1]])).estimate
    assert complexity < gap <= 2 * complexity
    ours = bounds.soft_margin_svm(0, weight_radius=1, feature_radius=1, n=400, delta=DELTA)
    assert ours == close(2 / 20 + 0.1)


def test_wrong_the_largest_norm_in_the_sample_is_not_a_feature_radius():
    usual, rare = rd.losses.logistic([1, 1])([1, -1000])
    risk = 0.99 * usual + 0.01 * rare
    bound = partial(bounds.logistic_regression, usual, weight_radius=1, n=100, textbook=True)
    assert (risk, 0.99**100) == pytest.approx((10.3, 0.366), abs=0.02)
    assert bound(feature_radius=1) == pytest.approx(1.76, abs=0.005)
    assert bound(feature_radius=1000) > risk


@pytest.mark.parametrize(
    ("loss", "constant", "top"),
    [
        (rd.losses.ramp([1, -1], margin=0.25), 4, 1),
        (rd.losses.hinge([True, False], margin=2), 0.5, math.inf),
        (rd.losses.logistic([1, 0]), 1, math.inf),
        (rd.losses.absolute([0.3, -2]), 1, math.inf),
        (rd.losses.clipped_squared([0.3, -2], cap=9), 6, 9),
    ],
)
def test_each_loss_states_its_largest_slope_and_its_range(loss, constant, top):
    grid = np.linspace(-30, 30, 60001)
    values = loss(np.column_stack([grid, grid]))
    assert np.abs(np.diff(values, axis=0)).max(axis=0) / 1e-3 == pytest.approx(constant, rel=1e-3)
    assert (loss.lipschitz, loss.value_range) == (constant, (0, top))
    assert values.min() == pytest.approx(0, abs=1e-9)
    assert values.max() == top or (math.isinf(top) and values.max() > 10)


def test_labels_zero_and_one_mean_minus_one_and_one():
    assert rd.losses.zero_one([0, 1, 0, 1])([-2, -2, 0, 2]).tolist() == [0, 1, 1, 0]
