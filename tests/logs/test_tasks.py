"""Several tasks are strata, weighted as the harness weighs them."""

import json
import shutil

import numpy as np
import pytest
from logs.writers import FIXTURES, notes, read, records, write_harness

import rademacher as rd
from rademacher import InputError

WEIGHTED = FIXTURES / "harness" / "weighted"


def weighted_mean(table):
    layout, block = table.layout, table.block
    means = {name: block.values[block.strata == key].mean() for key, name in layout.strata.items()}
    return sum(layout.weights[name] * mean for name, mean in means.items())


def write_group(folder, tasks, figure, metrics=None, directions=None):
    """Write a group "all" of some tasks, for which the harness reported `figure`."""
    metrics = dict.fromkeys(tasks, "acc") | (metrics or {})
    results = {
        "results": {task: {f"{metrics[task]},none": np.mean(own)} for task, own in tasks.items()},
        "group_subtasks": {"all": list(tasks)},
        "n-samples": {task: {"effective": len(own)} for task, own in tasks.items()},
        "configs": {task: {} for task in tasks},
        "higher_is_better": directions or {},
    }
    results["results"]["all"] = {"acc,none": figure}
    for task, values in tasks.items():
        rows = [
            row | {"doc_hash": task + row["doc_hash"]} for row in records(values, metrics[task])
        ]
        write_harness(folder, rows, task=task, results=results)
    return folder


@pytest.mark.parametrize(
    ("group", "weights"),
    [
        ("inner", {"few": 2 / 5, "some": 3 / 5}),
        ("outer", dict.fromkeys(["few", "some", "many"], 1 / 3)),
    ],
)
def test_a_group_has_the_weights_that_give_the_harness_its_own_figure(group, weights):
    [results] = WEIGHTED.glob("results_*")
    table = read(WEIGHTED, task=group)
    assert table.layout.weights == pytest.approx(weights)
    reported = json.loads(results.read_bytes())["results"][group]["acc,none"]
    assert weighted_mean(table) == pytest.approx(reported)


def test_tasks_that_the_user_pools_are_weighted_by_size_and_each_has_its_metric():
    table = read(WEIGHTED, task="many,words")
    assert table.layout.weights == pytest.approx({"many": 5 / 7, "words": 2 / 7})
    assert "'acc' on 'many' and 'exact_match' on 'words'" in notes(table)


@pytest.mark.parametrize("missing", [None, "worst", "drop"])
def test_a_task_with_another_metric_is_never_dropped(missing):
    with pytest.raises(
        InputError, match=r"'words' in .* no metric 'acc'.*\n  --metric exact_match"
    ):
        read(WEIGHTED, task="many,words", metric="acc", missing=missing)


@pytest.mark.parametrize(
    "metric",
    ["acc,words=exact_match", "w*=exact_match, outer=acc", {"words": "exact_match", "*": "acc"}],
)
def test_a_metric_is_named_by_task_pattern_or_group(metric):
    assert rd.read_results(WEIGHTED, task="many,words", metric=metric).block.values.sum() == 4


def test_metrics_of_opposite_directions_have_no_common_mean(tmp_path):
    directions = {"a": {"acc": True}, "b": {"harm": False}}
    write_group(tmp_path, {"a": [1, 0], "b": [0, 0]}, None, {"b": "harm"}, directions)
    with pytest.raises(InputError, match="no common mean"):
        read(tmp_path, task="all", higher_is_better=True)


def test_the_direction_of_one_metric_is_not_taken_for_that_of_another(tmp_path):
    write_group(tmp_path, {"a": [1, 0], "b": [0, 0]}, None, {"b": "harm"})
    assert read(tmp_path, task="all").layout.higher_is_better is None


@pytest.mark.parametrize("figure", [0.5, 0.9])
def test_a_figure_that_fits_both_weightings_or_neither_is_refused(tmp_path, figure):
    write_group(tmp_path, {"a": [1, 0], "b": [1, 0, 1, 0]}, figure)
    with pytest.raises(InputError, match="--weights equal"):
        read(tmp_path, task="all")


@pytest.mark.parametrize("given", ["", "samples_*"])
def test_a_group_that_lacks_a_task_is_refused(tmp_path, given):
    folder = shutil.copytree(WEIGHTED, tmp_path / "logs")
    next(folder.glob("samples_some*")).unlink()
    for group in "outer", "inner":
        with pytest.raises(InputError, match="'some'"):
            read(*(folder.glob(given) if given else [folder]), task=group, missing="worst")


def test_a_task_is_not_lost_by_dropping_all_of_its_items(tmp_path):
    write_group(tmp_path / "m", {"a": [1, 0], "b": [1, np.nan]}, None)
    write_group(tmp_path / "n", {"a": [1, 0], "b": [np.nan, 1]}, None)
    with pytest.raises(InputError, match="left in the stratum 'b'"):
        rd.select(scores=read(tmp_path, task="all", missing="drop"))


def test_tasks_whose_groups_overlap_are_no_strata():
    table = read(FIXTURES / "harness" / "grouped", task="even_small,even_polite", match="content")
    assert (table.block.strata, table.layout.weights, table.n) == (None, None, 6)


def test_a_field_gives_strata_and_the_declared_clusters_stay():
    table = rd.read_results(FIXTURES / "inspect" / "nested", strata="kind")
    layout, block = table.layout, table.block
    means = {name: block.values[block.strata == key].mean() for key, name in layout.strata.items()}
    assert (means, table.n) == (pytest.approx({"a": 1, "b": 2 / 3}), 4)


def test_the_bound_is_on_the_macro_average_that_the_harness_reports(command, tmp_path):
    tasks = {"large": [1] * 180 + [0] * 20, "small": [1] * 6 + [0] * 14}
    folder, saved = write_group(tmp_path / "m", tasks, 0.6), tmp_path / "best.cert.json"
    outcome = command("select", folder, "--task", "all", "--json", "--out", saved)
    got = json.loads(outcome.out)
    assert got["observed"] == pytest.approx(0.6)
    assert 0.4 < got["bound"] < 0.55
    assert command("check", saved, folder).status == 0
