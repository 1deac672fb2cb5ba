import mpmath as mp
import numpy as np
import pytest
from support import all_signs

from rademacher.bounds import monte_carlo_rademacher, monte_carlo_upper, small_variance_rademacher


def test_upper_limit_is_mcdiarmid_over_every_sign():
    half_spreads, draws = np.array([0.5, 0.1, 2.0]), 7
    differences = np.tile(2 * half_spreads / (3 * draws), draws)
    expected = 0.2 + np.sqrt((differences**2).sum() * np.log(1 / 0.01) / 2)
    limit = monte_carlo_upper(0.2, (half_spreads**2).sum(), n=3, draws=draws, delta=0.01)
    assert limit == pytest.approx(expected, rel=1e-10)


def test_upper_limit_from_one_draw_covers_the_exact_complexity():
    table = np.random.default_rng(0).random((12, 5)) + 100 * np.arange(12)[:, None]
    sums = all_signs(12) @ table / 12
    paired = (sums.max(axis=1) - sums.min(axis=1)) / 2
    spread = (np.ptp(table, axis=1) ** 2).sum() / 4
    margin = monte_carlo_upper(0, spread, n=12, draws=1, delta=0.3)
    assert np.mean(paired + margin < sums.max(axis=1).mean()) <= 0.3


def test_risk_bound_is_the_sub_gaussian_tail_of_both_terms():
    n, draws, width = 400, 3, 5
    rows = n * (2 * width / n) ** 2 / 4
    signs = n * draws * (2 * width / (n * draws)) ** 2 / 4
    bound = monte_carlo_rademacher(1.0, 0.25, n=n, draws=draws, loss_range=(-1, 4), delta=0.02)
    assert np.exp(-((bound - 1.5) ** 2) / (2 * (rows + signs))) == pytest.approx(0.02, rel=1e-9)


@pytest.mark.parametrize("mean_square", [0.01, 0.6])
def test_small_variance_bound_solves_its_four_tail_bounds(mean_square):
    n, draws, tail = 5000, 1000, mp.mpf("0.05") / 4

    def expectation(observed):
        # A self-bounding n * observed falls s below its mean E with chance exp(-s**2 / (2 E)).
        def excess(mean):
            return (n * (mean - observed)) ** 2 / (2 * n * mean) + mp.log(tail)

        return mp.findroot(excess, (observed + 1e-9, 2), solver="anderson")

    gap = expectation(2 * (0.004 + mp.sqrt(-2 * mp.log(tail) * 90 / draws) / n))
    variance = min(0.25, expectation(mean_square))
    nats = -mp.log(tail)
    bousquet = n * gap + mp.sqrt(2 * nats * (n * variance + 2 * n * gap)) + nats / 3
    bound = small_variance_rademacher(0.01, 0.004, 90, mean_square, n=n, draws=draws)
    assert bound == pytest.approx(float(0.01 + bousquet / n), rel=1e-9)
