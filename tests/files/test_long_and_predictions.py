"""Long tables, missing results, and predictions beside the truth."""

import json

import numpy as np
import pandas as pd
import pytest
from support import shared_data

import rademacher as rd

LONG = {"item": "item", "candidate": "model", "value": "score"}
WORST = {"missing": "worst", "higher_is_better": True, "value_range": (0, 1)}


def records(*rows):
    return pd.DataFrame(rows, columns=["item", "model", "score", "epoch"][: len(rows[0])])


def observed(table, **options):
    picked = rd.select(scores=table, **options)
    return dict(picked.observed), picked.certificate.n


def test_a_long_file_gives_the_bounds_of_the_wide_one():
    path = shared_data("matrices/humaneval_plus_long.jsonl")
    long = rd.read_results(path, item="example_id", candidate="model", value="pass1")
    wide = rd.read_results(shared_data("matrices/humaneval_plus.csv"))
    assert rd.select(scores=long).bounds == pytest.approx(rd.select(scores=wide).bounds)
    with pytest.raises(rd.InputError, match="--item, --candidate and --value"):
        rd.read_results(path)


def test_items_asked_five_times_are_four_groups_only_when_that_is_said():
    rows = records(*((item, "a", 1 - item % 2, epoch) for item in range(4) for epoch in range(5)))
    with pytest.raises(rd.InputError, match=r"records 1 and 2 are both for.*16 repeated.*--repeat"):
        rd.read_results(rows, **LONG)
    assert observed(rd.read_results(rows, **LONG, repeat="epoch")) == ({"a": 0.5}, 4)
    assert observed(rd.read_results(rows, **LONG, group="item")) == ({"a": 0.5}, 4)
    assert observed(rows[["item", "score"]], groups="item") == ({"score": 0.5}, 4)
    with pytest.raises(rd.InputError, match="Each repeat needs its own number"):
        rd.read_results(rows.assign(epoch=1), **LONG, repeat="epoch")


def test_each_candidate_is_averaged_over_its_own_repeats_and_a_lost_one_is_a_gap():
    often = [(item, "a", int(epoch < item), epoch) for item in (1, 2) for epoch in range(4)]
    rows = records(*often, (1, "b", 1, 0), (2, "b", 0, 0))
    means = observed(rd.read_results(rows, **LONG, repeat="epoch"))[0]
    assert means == pytest.approx({"a": (1 / 4 + 2 / 4) / 2, "b": 0.5})
    more = records(*often, *((item, "b", 1, epoch) for item, _, _, epoch in often[1:]))
    with pytest.raises(rd.InputError, match="'b' lacks 1 of 8"):
        rd.read_results(more, **LONG, repeat="epoch")


def test_items_that_a_candidate_lacks_are_refused_with_counts_or_treated_as_told():
    rows = records(*((item, "a", 1) for item in range(8)), *((item, "b", 1) for item in range(6)))
    rows.loc[8, "score"] = np.nan
    with pytest.raises(rd.InputError, match=r"3 of 16 .*'b' lacks 3 of 8.*--missing worst"):
        rd.read_results(rows, **LONG)
    assert observed(rd.read_results(rows, **LONG, **WORST)) == ({"a": 1, "b": 5 / 8}, 8)
    wide = rows.pivot(index="item", columns="model", values="score")
    for table in (rd.read_results(rows, **LONG, **WORST), rd.read_results(wide, **WORST)):
        assert table.layout.filled == ("b",)
    dropped = rd.read_results(rows, **LONG, missing="drop")
    assert observed(dropped) == ({"a": 1, "b": 1}, 5)
    assert "(3 in all) were left out" in dropped.layout.notes[-1]
    with pytest.raises(rd.InputError, match="direction and the range"):
        rd.read_results(rows, **LONG, missing="worst")


@pytest.mark.parametrize(("direction", "mean"), [("--scores", 25 / 8), ("--losses", 55 / 8)])
def test_the_worst_value_follows_the_direction_and_the_range(saved, command, direction, mean):
    path = saved("id,a\n" + "".join(f"{row},{5 if row < 5 else ''}\n" for row in range(8)))
    outcome = command("select", path, direction, "--range", 0, 10, "--missing", "worst", "--json")
    assert json.loads(outcome.out)["observed"] == pytest.approx(mean)


def test_a_value_out_of_range_is_named_by_item_and_candidate():
    table = rd.read_results(records(("x", "a", 1), ("y", "a", 5)), **LONG)
    with pytest.raises(rd.InputError, match=r"item 'y', candidate 'a': 5\.0 is outside"):
        observed(table)


def test_names_are_kept_as_written_and_totals_are_no_items(saved):
    rows = "x,0.10,1\ny,0.10,0\nMean,0.10,0.5\nx,0.1,1\ny,0.1,1\nMean,0.1,1\n"
    with pytest.raises(rd.InputError, match="'Mean' looks like a row of totals"):
        rd.read_results(saved("Item,Model,Score\n" + rows), **LONG)
    rows = "".join(row for row in rows.splitlines(True) if "Mean" not in row)
    table = rd.read_results(saved("Item,Model,Score\n" + rows), **LONG)
    assert observed(table) == ({"0.10": 0.5, "0.1": 1}, 2)


def test_items_join_larger_groups():
    rows = records(*((item, "a", item % 2) for item in range(6))).assign(page=[0, 0, 0, 1, 1, 2])
    means, n = observed(rd.read_results(rows, **LONG, group="page"))
    assert (means["a"], n) == (pytest.approx((1 / 3 + 1 / 2 + 1) / 3), 3)


def test_each_file_is_a_candidate_where_no_column_names_one(saved):
    paths = [saved("q,ok\n1,1\n2,1\n", "new.csv"), saved('{"q":"2","ok":0}\n{"q":1,"ok":1}', "old")]
    assert observed(rd.read_results(paths, item="q", value="ok")) == ({"new": 1, "old": 0.5}, 2)


def test_items_that_are_dates_are_timed_and_put_in_order():
    days = pd.to_datetime(["2024-01-03", "2024-01-01", "2024-01-02"])
    table = rd.read_results(records(*zip(days, "aaa", [3, 1, 2], strict=True)), **LONG)
    assert table.layout.timed
    assert table.block.values.ravel().tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("text", "loss", "losses"),
    [
        ("y,a,b\ncat,cat ,dog\nNone,None,cat\ndog,cat,dog\n", "error", [[0, 1], [0, 1], [1, 0]]),
        ("y,a,b\n1,1.0,TRUE\n0,1,FALSE\n", "error", [[0, 0], [1, 0]]),
        ("y,a,b\n1,1,refused\n2,3,2\n", "error", [[0, 1], [1, 0]]),
        ("id,y,a\n1,2,0.5\n2,-1,1\n", "absolute", [[1.5], [2]]),
        ("id,y,a\n1,2,0.5\n2,-1,1\n", "squared", [[2.25], [4]]),
    ],
)
def test_predictions_become_losses(saved, text, loss, losses):
    table = rd.read_results(saved(text), truth="Y", loss=loss)
    assert table.block.values.tolist() == losses
    assert table.layout.higher_is_better is False


def test_predictions_that_never_repeat_are_no_ids():
    answers = [f"answer {row}" for row in range(40)]
    numbers = np.arange(40)
    for truth, wrong in ((answers, "no"), (numbers, -1)):
        rows = {"a": truth, "b": [wrong, *truth[1:]], "y": truth}
        table = rd.read_results(rows, truth="y", loss="error")
        assert table.block.values.sum(axis=0).tolist() == [0, 1]


def test_small_integers_do_not_wrap_around():
    rows = {"y": np.array([200, 0], np.uint8), "a": np.array([0, 200], np.uint8)}
    assert rd.read_results(rows, truth="y", loss="squared").block.values.tolist() == [[4e4], [4e4]]


def test_long_predictions_need_no_direction(saved, command):
    path = saved("q,model,said,y\n1,a,x,x\n2,a,x,z\n1,b,x,x\n2,b,z,z\n")
    shape = "--item", "q", "--candidate", "model", "--value", "said"
    outcome = command("select", path, *shape, "--truth", "y", "--loss", "error", "--json")
    assert [json.loads(outcome.out)[key] for key in ("best", "direction")] == ["b", "at most"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y,a\n1,0.8\n0,0.1\n", "data row 1, column 'a': '0.8' is a fraction"),
        ("y,a\n1,1\n,0\n", "data row 2, column 'y': the true value is missing"),
        ("y,a\nx,x\nz,\n", "data row 2, column 'a': the value is missing"),
    ],
)
def test_predictions_that_cannot_be_charged_are_refused(saved, text, message):
    with pytest.raises(rd.InputError, match=message):
        rd.read_results(saved(text), truth="y", loss="error")
