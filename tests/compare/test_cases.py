"""Small inputs on which other tools go wrong, each with its right answer."""

import json

import numpy as np
import pandas as pd
import pytest
from support import most_failures

import rademacher as rd

METHODS = ["guaranteed", "bootstrap"]


def pair(n, only_a, only_b=0):
    """Two candidates that share half the items, apart from those that only one gets right."""
    shared = np.arange(n - only_a - only_b) % 2
    return pd.DataFrame(
        {"A": [1] * only_a + [0] * only_b + [*shared], "B": [0] * only_a + [1] * only_b + [*shared]}
    )


def with_best_twice():
    rng = np.random.default_rng(0)
    best = (rng.random(300) < 0.8).astype(int)
    return pd.DataFrame({"weak": (rng.random(300) < 0.4).astype(int), "one": best, "two": best})


def test_a_faultless_candidate_is_not_promised_to_stay_faultless():
    assert rd.select(scores=[[1]] * 25).certificate.bound == pytest.approx(0.887, abs=5e-4)
    assert rd.compare(scores=[[1]] * 25).intervals[0] == pytest.approx((0.025 ** (1 / 25), 1))
    assert rd.plan(scores=[[1]] * 25, target=0.9).expected < 1


@pytest.mark.parametrize(
    "job", [["select"], ["compare"], ["compare", "--method", "bootstrap"], ["plan"]]
)
def test_one_row_of_averages_is_refused(job, command, tmp_path):
    (tmp_path / "means.csv").write_text("a,b,c\n0.3,0.5,0.4\n")
    outcome = command(*job, tmp_path / "means.csv", "--scores")
    assert outcome.status == 2
    assert "one row per example" in outcome.err


@pytest.mark.parametrize("job", ["select", "compare", "plan"])
def test_the_direction_is_required_and_repeated_in_the_output(job, command, tmp_path):
    pair(100, 30).to_csv(tmp_path / "t.csv", index=False)
    assert command(job, tmp_path / "t.csv").status == 2
    assert "higher is better" in command(job, tmp_path / "t.csv", "--scores").out.lower()
    assert "lower is better" in command(job, tmp_path / "t.csv", "--losses").out.lower()
    assert json.loads(command(job, tmp_path / "t.csv", "--losses", "--json").out)["best"] == "B"


@pytest.mark.parametrize("job", [rd.select, rd.compare, rd.plan])
def test_a_table_cannot_be_both_scores_and_losses(job):
    with pytest.raises(rd.InputError, match="exactly one"):
        job(scores=pair(100, 30), losses=pair(100, 30))


@pytest.mark.parametrize("method", METHODS)
def test_a_best_column_that_appears_twice_gives_two_contenders_and_a_tie(method):
    ranking = rd.compare(scores=with_best_twice(), method=method)
    assert ranking.contenders == ranking.tied == ("one", "two")
    assert "2 candidates tie" in str(ranking)


def test_select_keeps_both_copies_of_the_best_column():
    picked = rd.select(scores=with_best_twice())
    assert picked.certificate.contenders == picked.tied == ("one", "two")


@pytest.mark.parametrize("order", [["A", "B"], ["B", "A"]])
def test_of_equal_best_means_the_first_wins_and_the_tie_is_reported(order):
    table = pair(100, 15, 15)[order]
    results = [rd.select(scores=table), *(rd.compare(scores=table, method=m) for m in METHODS)]
    for result in results:
        assert (result.best, result.tied) == (order[0], tuple(order))
        assert "tie" in str(result)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("binary", [True, False])
def test_a_candidate_identical_to_the_baseline_has_a_p_value_of_one(method, binary):
    values = np.random.default_rng(0).random(200)
    values = values.round() if binary else values
    ranking = rd.compare(scores=values[:, None], baseline=values, method=method)
    assert (ranking.p_value, ranking.better_than_baseline) == (1, ())


@pytest.mark.parametrize(("n", "differing", "expected"), [(100, 2, 0.25), (200, 8, 1 / 256)])
def test_items_that_all_favour_one_side_give_the_exact_p_value(n, differing, expected):
    ranking = rd.compare(scores=pair(n, differing), baseline="B")
    assert ranking.p_value == pytest.approx(expected, rel=1e-8)
    assert ranking.better_than_baseline == (("A",) if expected < 0.05 else ())


@pytest.mark.parametrize(("candidates", "accuracy"), [(2, 0.98), (60, 0.95)])
def test_rare_errors_keep_the_guarantee_and_the_bootstrap_refuses_them(candidates, accuracy):
    rng, trials, found, missed = np.random.default_rng(1), 40, 0, 0
    for _ in range(trials):
        table = rng.random((100, candidates)) < accuracy
        ranking = rd.compare(scores=table, baseline=0)
        found += bool(ranking.better_than_baseline)
        missed += ranking.bound > accuracy
        with pytest.raises(rd.NotCertifiableError, match=r"rare events.*guaranteed"):
            rd.compare(scores=table, baseline=0, method="bootstrap")
    assert max(found, missed) <= most_failures(trials, 0.05)


def test_repeats_of_an_item_count_once():
    scores, items = np.repeat([1, 0, 1, 0], 5), np.repeat(list("abcd"), 5)
    table = np.column_stack([scores, 0 * scores])
    assert rd.select(scores=table, groups=items).certificate.n == 4
    assert rd.plan(scores=table, groups=items).pilot.n == 4
    ranking = rd.compare(scores=table, groups=items, baseline=1)
    assert (ranking.n, ranking.unit, ranking.better_than_baseline) == (4, "groups", ())


@pytest.mark.parametrize("method", METHODS)
def test_a_baseline_series_in_another_order_is_matched_by_its_index(method):
    table = pair(200, 20, 5).set_axis([f"q{row}" for row in range(200)])
    shuffled = table["B"].sample(frac=1, random_state=0)
    matched = rd.compare(scores=table[["A"]], baseline=shuffled, method=method)
    named = rd.compare(scores=table, baseline="B", method=method)
    assert matched.p_value == named.p_value < 0.01


@pytest.mark.parametrize("job", ["select", "compare", "plan"])
def test_a_score_outside_the_range_is_refused_by_its_cell(job, command, tmp_path):
    (tmp_path / "t.csv").write_text("grade\n5\n1\n")
    outcome = command(job, tmp_path / "t.csv", "--scores")
    assert outcome.status == 2
    assert all(part in outcome.err for part in ("row 1", "'grade'", "--range"))


def test_the_best_of_a_search_on_coin_flips_is_certified_below_chance():
    tables = np.random.default_rng(2).random((20, 100, 10)) < 0.5
    certificates = [rd.select(scores=table, draws=16).certificate for table in tables]
    assert np.mean([certificate.observed for certificate in certificates]) > 0.56
    assert sum(certificate.bound >= 0.5 for certificate in certificates) <= most_failures(20, 0.05)
    assert np.mean([certificate.bound for certificate in certificates]) < 0.5
