"""Logs as the input of each job."""

import json

import pytest
from logs.writers import FIXTURES, samples, write_eval
from scipy.stats import beta
from support import shared_data

import rademacher as rd

INSPECT = FIXTURES / "inspect"


def answer(command, *arguments):
    outcome = command(*arguments, "--json")
    assert outcome.status == 0, outcome.err
    return json.loads(outcome.out)


def test_select_needs_no_direction_and_gives_the_exact_bound(command):
    folder = shared_data("harness/lm_eval")
    got = answer(command, "select", folder, "--task", "copa", "--method", "union")
    assert (got["best"], got["direction"]) == ("hf-internal-testing/tiny-random-gpt2", "at least")
    assert got["bound"] == pytest.approx(beta.ppf(0.05 / 2, 16, 5))


def test_pass_at_k_comes_from_a_logs_epochs_and_can_be_checked(command, tmp_path):
    (log,), saved = (INSPECT / "reducers").iterdir(), tmp_path / "a.cert.json"
    # The four items are right in 1, 2, 3 and 0 of three epochs.
    got = answer(command, "select", log, "--pass-at", 3, "--out", saved)
    assert (got["observed"], got["bound"]) == pytest.approx((0.75, beta.ppf(0.05, 3, 2)))
    assert command("check", saved, log).status == 0
    assert answer(command, "select", log.parent, "--pass-all", 3)["observed"] == 0.25
    assert command("select", log, "--pass-at", 3, "--losses").status == 2


def test_scores_passed_as_losses_are_refused(command):
    outcome = command("select", INSPECT / "plain", "--losses")
    assert outcome.status == 2
    assert "--scores" in outcome.err


def test_an_unknown_direction_must_be_stated(command, tmp_path):
    path = write_eval(tmp_path / "m.eval", samples([1, 0, 0], "refusals"))
    assert "Say which way is better" in command("select", path).err
    assert answer(command, "select", path, "--losses")["direction"] == "at most"


def test_the_worst_value_of_a_loss_is_the_top_of_its_range(command, tmp_path):
    path = write_eval(tmp_path / "m.eval", samples([1, None, 1], "steps"))
    options = "--losses", "--range", 0, 4, "--missing", "worst"
    assert answer(command, "select", path, *options)["observed"] == pytest.approx(2)


def test_three_errors_in_eight_samples_are_refused_or_count_as_wrong(command):
    outcome = command("select", INSPECT / "errored")
    assert outcome.status == 2
    assert "3 of 8" in outcome.err
    got = answer(command, "select", INSPECT / "errored", "--missing", "worst")
    assert (got["n"], got["observed"]) == (8, 3 / 8)


def test_four_items_asked_five_times_are_four_groups(command, tmp_path):
    rows = [row for epoch in range(1, 6) for row in samples("CICI", epoch=epoch)]
    got = answer(command, "select", write_eval(tmp_path / "m.eval", rows, config={"epochs": 5}))
    assert (got["n"], got["observed"]) == (4, 0.5)


def test_a_field_of_the_metadata_groups_the_items(command):
    got = answer(command, "select", INSPECT / "clustered", "--group", "passage")
    assert got["n"] == 4


def test_the_bound_pays_for_a_rerun_that_was_left_out(command):
    options = "--task", "my_mc", "--metric", "acc", "--runs", "latest"
    got = answer(command, "select", shared_data("harness/lm_eval_rerun"), *options)
    assert got["bound"] == pytest.approx(beta.ppf(0.05 / 3, 4, 3))


def test_compare_pairs_the_items_of_several_paths(command, tmp_path):
    # Eight of 200 differ, all for the first, so the sign test gives 2 ** -8.
    first = write_eval(tmp_path / "a.eval", samples("C" * 108 + "I" * 92), model="a")
    second = write_eval(tmp_path / "b.eval", samples("C" * 100 + "I" * 100)[::-1], model="b")
    assert answer(command, "compare", first, second)["contenders"] == ["a"]
    table = rd.read_results([first, second])
    assert rd.compare(scores=table, baseline="b").p_value == pytest.approx(2**-8)


def test_check_reads_the_logs_again_with_the_recorded_options(command, tmp_path):
    folder, saved = FIXTURES / "harness" / "grouped", tmp_path / "best.cert.json"
    options = "--task", "even_small,even_polite", "--by-task", "--out", saved
    assert command("select", folder, *options).status == 0
    assert command("check", saved, folder).status == 0
    assert command("check", saved, folder / "org__a").status == 1


def test_a_pilot_of_logs_gives_the_plan_of_the_same_table(command, tmp_path):
    grades = {"a": "C" * 80 + "I" * 20, "b": "I" * 25 + "C" * 70 + "I" * 5}
    for model, own in grades.items():
        write_eval(tmp_path / f"{model}.eval", samples(own), model=model)
    table = {model: [int(grade == "C") for grade in own] for model, own in grades.items()}
    assert answer(command, "plan", tmp_path)["n"] == rd.plan(scores=table).n
