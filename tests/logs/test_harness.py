import gzip
import json
import math
import shutil
from hashlib import sha256

import numpy as np
import pytest
from logs.writers import EARLY, FIXTURES, columns, notes, read, records, write_harness
from support import shared_data

from rademacher import InputError

GROUPED, FLAT = FIXTURES / "harness" / "grouped", FIXTURES / "harness" / "flat"


def reported(folder, task, key):
    """The harness's own figure for each run, by model and then by time."""
    files = sorted(folder.rglob("results_*.json"))
    return [json.loads(path.read_bytes())["results"][task][key] for path in files]


@pytest.mark.parametrize("task", ["even_small", "even_large", "even"])
def test_means_equal_those_that_the_harness_reported_for_a_task_or_a_group(task):
    table = read(GROUPED, task=task)
    assert list(table.layout.names) == ["org/a", "org/b"]
    assert table.block.values.mean(axis=0) == pytest.approx(reported(GROUPED, task, "acc,none"))
    assert table.layout.higher_is_better is True


@pytest.mark.parametrize(
    ("task", "metric", "filter"),
    [
        ("my_mc", "acc", "none"),
        ("my_mc", "acc_norm", "none"),
        ("my_ll", "acc", "none"),
        ("my_gen", "exact_match", "strict-match"),
        ("my_gen", "exact_match", "flexible-extract"),
    ],
)
def test_each_filter_and_metric_gives_one_row_per_document_and_the_reported_mean(
    task, metric, filter
):
    # my_gen has two filters and three repeats, of which only the first is scored.
    folder = shared_data("harness/lm_eval_rerun")
    table = read(folder, task=task, metric=metric, filter=filter, runs="all")
    assert table.block.values.shape == (6, 3)
    assert table.layout.group_column is None
    expected = reported(folder, task, f"{metric},{filter}")
    assert table.block.values.mean(axis=0) == pytest.approx(expected)


def test_without_a_results_file_the_folder_names_the_model():
    table = read(shared_data("harness/lm_eval"), task="copa")
    means = dict(zip(table.layout.names, table.block.values.mean(axis=0), strict=True))
    assert means == {"hf-internal-testing/tiny-random-gpt2": 0.8, "sshleifer/tiny-gpt2": 0.6}


def test_a_single_samples_file_is_one_candidate():
    [path] = shared_data("harness/lm_eval").glob("samples_math*")
    table = read(path)
    assert table.block.values.tolist() == [[0]] * 10
    assert table.layout.higher_is_better is True


def test_without_a_model_folder_the_results_file_names_the_model():
    first = min(FLAT.glob("samples_*"))
    assert list(read(first).layout.names) == ["org/a"]
    assert columns(read(min(FLAT.glob("run_*")))) == columns(read(first))


def test_a_raw_line_separator_does_not_end_a_record():
    [path] = GROUPED.glob("org__a/samples_even_small*")
    assert "\u2028" in path.read_text(encoding="utf-8")
    assert len(read(path).block.values) == 6


@pytest.mark.parametrize(
    ("task", "metric"),
    [
        ("my_mc", "f1"),
        ("my_mc", "mcc"),
        ("my_mc", "brier_score"),
        ("my_bleu", "bleu"),
        ("my_ppl", "word_perplexity"),
        ("my_ppl", "bits_per_byte"),
    ],
)
def test_a_metric_of_the_whole_corpus_is_refused(task, metric):
    with pytest.raises(InputError, match=f"'{metric}' is not one number per item"):
        read(shared_data("harness/lm_eval_rerun/org__m2"), task=task, metric=metric)


def test_accuracy_for_each_instruction_is_refused_even_where_the_first_item_has_one(tmp_path):
    path = write_harness(tmp_path, records([True, [True, False]], "inst_level_strict_acc"))
    with pytest.raises(InputError, match="not one number per item"):
        read(path)


def test_per_item_perplexity_is_a_log_likelihood_so_higher_is_better():
    folder = shared_data("harness/lm_eval_rerun")
    table = read(folder, task="my_ll", metric="perplexity", runs="all")
    perplexities = reported(folder, "my_ll", "perplexity,none")
    assert table.layout.higher_is_better is True
    assert np.exp(-table.block.values.mean(axis=0)) == pytest.approx(perplexities)


@pytest.mark.parametrize(
    ("metric", "stated", "aggregation", "expected"),
    [
        ("toxicity", False, "mean", False),
        ("fluency", True, None, True),
        ("fluency", None, None, None),
        ("acc", None, None, True),
        ("acc", False, "mean", False),
        # One minus the mean, say, is better the other way round from its items.
        ("fluency", True, "def inverse(items): ...", None),
    ],
)
def test_direction_comes_from_the_log_only_where_it_holds_for_each_item(
    tmp_path, metric, stated, aggregation, expected
):
    results = {
        "results": {"quiz": {f"{metric},none": 0.25}},
        "configs": {"quiz": {"metric_list": [{"metric": metric, "aggregation": aggregation}]}},
        "higher_is_better": {"quiz": {metric: stated}},
    }
    write_harness(tmp_path, records([1, 1, 1, 0], metric), results=results)
    table = read(tmp_path)
    assert table.layout.higher_is_better is expected
    assert "another figure: 0.25 for 0.75" in notes(table)


def test_logs_that_disagree_on_the_direction_leave_it_to_the_user(tmp_path):
    for name, stated in [("a", True), ("b", False)]:
        results = {"higher_is_better": {"quiz": {"acc": stated}}}
        write_harness(tmp_path / name, records([1, 0]), results=results)
    with pytest.raises(InputError, match="disagree"):
        read(tmp_path)
    assert read(tmp_path, higher_is_better=False).layout.higher_is_better is False


def old_records(values):
    return [
        {"doc_id": item, "doc": {"q": f"é {item}"}, "filtered_resps": ["x"], "acc": value}
        for item, value in enumerate(values)
    ]


def test_old_logs_without_filter_names_take_them_in_order_from_the_results(tmp_path):
    config = {"filter_list": [{"name": "strict"}, {"name": "loose"}]}
    rows = old_records([0, 0, 1]) + old_records([1, 0, 1])
    write_harness(tmp_path / "m", rows, results={"configs": {"quiz": config}})
    assert columns(read(tmp_path, filter="strict")) == {"m": [0, 0, 1]}
    assert columns(read(tmp_path, filter="loose")) == {"m": [1, 0, 1]}


def test_old_logs_without_results_number_their_filters(tmp_path):
    write_harness(tmp_path / "m", old_records([0, 0, 1]) + old_records([1, 0, 1]))
    with pytest.raises(InputError, match="--filter 1\n  --filter 2"):
        read(tmp_path)


def test_the_oldest_logs_are_one_array_and_match_new_ones_by_the_harness_hash(tmp_path):
    rows = old_records([1, 0, 1])
    (tmp_path / "pretrained__old_quiz.jsonl").write_text(json.dumps(rows, indent=2))
    results = {
        "results": {"quiz": {"acc,none": 2 / 3, "acc_stderr,none": 0.3}},
        "configs": {"quiz": {}},
        "config": {"model_args": "pretrained=old,dtype=float"},
    }
    (tmp_path / "results.json").write_text(json.dumps(results))
    for row in rows:
        text = json.dumps(row["doc"], indent=2, ensure_ascii=False)
        row["doc_hash"] = sha256(text.encode()).hexdigest()
    write_harness(tmp_path / "new", rows)
    assert columns(read(tmp_path)) == {"new": [1, 0, 1], "old": [1, 0, 1]}


def test_numpy_values_that_the_harness_wrote_as_text_are_numbers(tmp_path):
    write_harness(tmp_path / "m", records(["0.5", "True", False]))
    assert columns(read(tmp_path)) == {"m": [0.5, 1, 0]}


def test_a_nan_is_an_unscored_item(tmp_path):
    write_harness(tmp_path / "m", records([1, math.nan, 1]))
    with pytest.raises(InputError, match="1 of 3 samples have no score"):
        read(tmp_path)


def test_a_file_that_ends_early_is_noticed_from_the_count_in_the_results(tmp_path):
    results = {"n-samples": {"quiz": {"original": 5, "effective": 5}}}
    write_harness(tmp_path / "m", records([1, 1, 1]), results=results)
    with pytest.raises(InputError, match="holds 3 of the 5 documents"):
        read(tmp_path)
    assert columns(read(tmp_path, missing="worst")) == {"m": [1, 1, 1, 0, 0]}


def test_a_line_that_was_cut_is_named(tmp_path):
    path = write_harness(tmp_path, records([1, 1, 1]))
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(InputError, match="line 3, is not valid JSON"):
        read(path)


def test_joined_files_are_refused(tmp_path):
    with pytest.raises(InputError, match="line 3, repeats doc_id 0"):
        read(write_harness(tmp_path, records([1, 1]) * 2))


def test_results_without_samples_say_how_to_get_them(tmp_path):
    write_harness(tmp_path, None, results={})
    with pytest.raises(InputError, match="--log_samples"):
        read(tmp_path)


def test_a_model_without_samples_is_refused_or_else_counted_as_tried(tmp_path):
    write_harness(tmp_path / "a", records([1, 0]), results={})
    write_harness(tmp_path / "b", None, results={})
    with pytest.raises(InputError, match=f"results_{EARLY}.json, there is no score"):
        read(tmp_path)
    table = read(tmp_path, missing="worst")
    assert (list(table.layout.names), table.layout.tried) == (["a"], 2)


def test_compressed_and_renamed_copies_read_the_same(tmp_path):
    path = write_harness(tmp_path / "m", records([1, 0, 1]))
    packed = path.with_name(path.name + ".gz")
    packed.write_bytes(
        gzip.compress(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n\r\n"))
    )
    renamed = shutil.copy(path, tmp_path / "m.jsonl")
    assert columns(read(packed)) == columns(read(renamed)) == {"m": [1, 0, 1]}


def test_a_field_of_the_document_groups_the_items(tmp_path):
    rows = records([1, 1, 0, 1])
    for row, passage in zip(rows, "aabb", strict=True):
        row["doc"]["passage"] = passage
    path = write_harness(tmp_path, rows)
    groups = read(path, group="passage").block.groups
    assert groups[0] == groups[1] != groups[2] == groups[3]
    with pytest.raises(InputError, match="4 of 4 samples have no field 'story'"):
        read(path, group="story")
