"""Limits on a weighted mean of strata, against direct sums and by simulation."""

import math

import numpy as np
import pytest
from scipy import stats
from support import most_failures

from rademacher import InputError, bounds
from rademacher._certificate.derivation import Derivation
from rademacher._metrics.strata import stratified_means, stratum_weights


def draw(sizes, rates, trials=1, levels=1):
    rng, strata = np.random.default_rng(0), np.repeat(np.arange(len(sizes)), sizes)
    losses = rng.binomial(levels, np.asarray(rates)[strata, None], (len(strata), trials)) / levels
    return losses, strata, rng.random(len(strata))


def means_of(losses, strata, uniforms, weights):
    return stratified_means(Derivation(0.05), losses, strata, np.asarray(weights), uniforms)


def slow_chance(parts, weights, risk, delta):
    """The two bounds of the proof page, by summing over the Poisson and the binomial law."""
    pairs = list(zip(parts, weights, strict=True))
    mean, jump = sum(w * x.mean() for x, w in pairs), max(w / len(x) for x, w in pairs)
    found = sum(w**2 * x.var(ddof=1) / len(x) for x, w in pairs if len(x) > 1)
    scale = max(w**2 / (2 * len(x) * (len(x) // 2)) for x, w in pairs if len(x) > 1)
    allowance = scale * math.log(10 / delta)
    variance = found + math.sqrt(2 * found * allowance) + allowance
    variance += sum(w**2 / 4 for x, w in pairs if len(x) == 1)
    rate = min(variance, sum(w**2 / (4 * len(x)) for x, w in pairs)) / jump**2
    gap, counts, n = (risk - mean) / jump, np.arange(3000), sum(map(len, parts))
    run = 3 / math.log1p(gap / rate)
    poisson = stats.poisson.pmf(counts, rate) @ np.maximum(counts - rate - gap + run, 0) ** 3
    law, seen = stats.binom.pmf(counts, n, risk / jump / n), mean / jump
    hinges = [law @ np.maximum(h - counts, 0) / (h - seen) for h in range(int(seen) + 1, n)[:80]]
    return poisson / run**3, min(hinges)


@pytest.mark.parametrize("delta", [0.05, 1e-6])
@pytest.mark.parametrize(("levels", "weights"), [(1, "size"), (6, "size"), (6, "equal")])
def test_the_limit_from_moments_matches_direct_sums(levels, weights, delta):
    sizes = [1 if weights == "size" else 25, *range(20, 59)]
    losses, strata, uniforms = draw(sizes, np.linspace(0.1, 0.5, 40), levels=levels)
    weights = stratum_weights(weights, range(40), sizes)
    means = means_of(losses[:, 0], strata, uniforms, weights)
    limit = means.bound(Derivation(2 * delta), "", share=0.5).value
    chances = slow_chance([losses[strata == s, 0] for s in range(40)], weights, limit, delta)
    assert means.rule.name == "stratified"
    assert np.argmin(chances) == (levels == 1)
    assert 0.88 * delta <= min(chances) <= 0.9 * delta
    assert means.p_values(limit) == pytest.approx(delta, rel=0.02)


def test_the_limit_from_hands_is_gaffkes_on_hands_dealt_one_by_one():
    losses, strata, uniforms = draw([30, 90], [0.2, 0.6], levels=3)
    first, second = (losses[strata == s, 0][np.argsort(uniforms[strata == s])] for s in (0, 1))
    hands = [0.4 * first[j] + 0.6 * second[3 * j : 3 * j + 3].mean() for j in range(30)]
    means = means_of(losses, strata, uniforms, [0.4, 0.6])
    assert means.bound(Derivation(0.05), "").value[0] == pytest.approx(bounds.gaffke_upper(hands))
    assert means.observed == pytest.approx(0.4 * first.mean() + 0.6 * second.mean())
    assert means.p_values(means.limits(0.01)) == pytest.approx(0.01)


@pytest.mark.parametrize(
    ("sizes", "rates", "weights", "levels"),
    [
        ([200, 20], [0.1, 0.7], "equal", 1),
        ([200, 20], [0.1, 0.7], "size", 1),
        ([60, 45], [0.03, 0.05], "equal", 1),
        ([1, 2, 3, 40, 40], [0.9, 0.5, 0.5, 0.1, 0.2], "equal", 1),
        ([12] * 57, np.linspace(0.05, 0.95, 57), "equal", 4),
        ([5] * 40, [0.98] * 40, "equal", 1),
    ],
)
def test_it_covers_the_weighted_mean(sizes, rates, weights, levels):
    weights = stratum_weights(weights, range(len(sizes)), sizes)
    limits = means_of(*draw(sizes, rates, 1000, levels), weights).limits(0.2)
    assert np.sum(limits < weights @ rates) <= most_failures(1000, 0.2)


@pytest.mark.parametrize("weights", ["equal", "size"])
@pytest.mark.parametrize("sizes", [[200, 20], [500, 500], [100] * 57, list(range(100, 670, 10))])
def test_the_slack_is_within_reach_of_the_normal_limit(sizes, weights):
    rates, weights = np.linspace(0.1, 0.7, len(sizes)), stratum_weights(weights, sizes, sizes)
    means = means_of(*draw(sizes, rates, 20), weights)
    normal = stats.norm.isf(0.05) * np.sqrt(np.sum(weights**2 * rates * (1 - rates) / sizes))
    assert normal < np.mean(means.limits(0.05) - means.observed) < 1.7 * normal


@pytest.mark.parametrize("sizes", [[50, 70], [9] * 30])
def test_the_order_of_the_rows_changes_no_bit(sizes):
    rows, weights = draw(sizes, [0.3] * len(sizes), 3, 7), np.full(len(sizes), 1 / len(sizes))
    limits = means_of(*rows, weights).limits(0.05)
    assert (means_of(*(part[::-1] for part in rows), weights).limits(0.05) == limits).all()


def test_rows_that_all_equal_the_null_do_not_refute_it():
    for count in (6, 7, 60):
        rows = draw([1800 // count] * count, [1] * count)
        assert means_of(*rows, np.full(count, 1 / count)).p_values(1) == 1


def test_an_empty_stratum_takes_its_worst_value_and_a_weightless_one_is_ignored():
    losses, strata, uniforms = draw([8] * 30, [0.3] * 30)
    alone = means_of(losses, strata, uniforms, [1 / 30] * 30).limits(0.05)
    with_empty = means_of(losses, strata, uniforms, [0.02] * 30 + [0.4]).limits(0.05)
    assert with_empty == pytest.approx(0.6 * alone + 0.4)
    first = means_of(losses, strata, uniforms, [1] + [0] * 29).limits(0.05)
    assert first == pytest.approx(bounds.gaffke_upper(losses[:8, 0]))


def test_weights_are_taken_by_name_and_wrong_ones_refused():
    assert stratum_weights({2: 3, "a": 1}, ["a", "2"], [5, 5]).tolist() == [0.25, 0.75]
    for wrong in (
        "macro",
        [1, 1],
        {"a": 1},
        {"a": 1, "b": -1},
        {"a": 0, "b": 0},
        {"a": 1, "b": 1, "c": 1},
    ):
        with pytest.raises(InputError):
            stratum_weights(wrong, ["a", "b"], [5, 5])
