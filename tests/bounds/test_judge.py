"""The bound from a judge and gold labels, and the guard on how the gold rows were picked."""

import numpy as np
import pytest
from support import most_failures

from rademacher import InputError, bounds
from rademacher._certificate.derivation import Derivation
from rademacher._metrics.judge import judged_means, refuse_unlike_gold
from rademacher._metrics.tally import Tallies


def means_of(judged, truth, n):
    uniforms = np.random.default_rng(9).random(len(judged))
    return judged_means(Derivation(0.05), judged, truth[:n], np.arange(n), uniforms)


def test_the_limit_is_gaffkes_on_corrected_labels_worked_out_one_by_one():
    rng = np.random.default_rng(0)
    judged, uniforms, rows = rng.random(240), rng.random(240), rng.permutation(240)[:30]
    gold = dict(zip(rows, judged[rows] ** 2, strict=True))
    others = sorted(set(range(240)) - set(gold), key=uniforms.__getitem__)
    corrected = [
        gold[row] + 0.5 * (judged[others[7 * i : 7 * i + 7]].mean() - judged[row])
        for i, row in enumerate(sorted(gold, key=uniforms.__getitem__))
    ]
    means = judged_means(Derivation(0.05), judged, [*gold.values()], rows, uniforms)
    limit = means.bound(Derivation(0.05), "", share=0.5).value
    assert limit == pytest.approx(bounds.gaffke_upper(corrected, top=1.5, delta=0.025))
    assert means.observed == pytest.approx(np.mean(corrected))
    assert means.p_values(limit) == pytest.approx(0.025)


def test_with_too_few_other_rows_it_is_the_bound_of_the_labels_alone():
    truth = np.arange(50) % 4 == 0
    assert means_of(~truth, truth, 30).limits(0.05) == pytest.approx(
        bounds.gaffke_upper(truth[:30])
    )


@pytest.mark.parametrize("judge", ["lenient", "inverted", "perfect"])
def test_it_covers_the_true_rate_whatever_the_judge(judge):
    rng = np.random.default_rng(1)
    truth = rng.random((330, 1000)) < 0.3
    judged = {
        "lenient": truth & (rng.random(truth.shape) < 0.4),
        "inverted": ~truth,
        "perfect": truth,
    }
    assert (
        50
        < np.sum(means_of(judged[judge], truth, 60).limits(0.2) < 0.3)
        <= most_failures(1000, 0.2)
    )


@pytest.mark.parametrize(("right", "most"), [(0.9, 0.8), (0.5, 1.2)])
def test_a_good_judge_helps_and_a_useless_one_costs_little(right, most):
    rng = np.random.default_rng(2)
    truth = rng.random((4000, 150)) < 0.3
    means = means_of(truth ^ (rng.random(truth.shape) > right), truth, 200)
    alone = Tallies.of(truth[:200]).histograms
    slack = np.mean(means.limits(0.05) - means.observed)
    assert slack <= most * np.mean(alone.limits(0.05) - alone.means)


def test_gold_rows_picked_by_the_judges_scores_are_refused():
    rng = np.random.default_rng(3)
    passes, graded = rng.random((3000, 2)) < 0.66, rng.random(3000)
    passed, failed = np.flatnonzero(passes[:, 1]), np.flatnonzero(~passes[:, 1])
    for judged, rows in [
        (passes, passed[:40]),
        (passes, failed[:15]),
        (passes, np.r_[passed[:100], failed[:100]]),
        (graded[:, None], np.argsort(abs(graded - 0.5))[:60]),
    ]:
        with pytest.raises(InputError, match="not a random sample"):
            refuse_unlike_gold(judged, rows, range(judged.shape[1]))
    halves = rng.random((3000, 2)) < 0.5
    with pytest.raises(InputError, match="gaps between the candidates"):
        refuse_unlike_gold(halves, np.flatnonzero(halves[:, 0] != halves[:, 1])[:100], "ab")


def test_random_gold_rows_are_seldom_refused():
    rng, refused = np.random.default_rng(4), 0
    judged = np.column_stack([rng.random(600) < 0.9, rng.random(600), np.ones(600)])
    for _ in range(400):
        try:
            refuse_unlike_gold(judged, rng.permutation(600)[:80], "abc")
        except InputError:
            refused += 1
    assert refused <= 4
