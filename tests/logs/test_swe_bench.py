import json

import pytest
from logs.writers import FIXTURES, columns, read

from rademacher import InputError

LOGS = FIXTURES / "swe_bench"


def test_an_error_and_an_empty_patch_are_not_resolved():
    table = read(LOGS / "org__a-1.5.first.json")
    assert columns(table) == {"org/a-1.5.first": [1, 1, 0, 0, 1, 0]}
    assert table.layout.higher_is_better is True


def test_an_instance_without_a_prediction_is_a_gap():
    with pytest.raises(InputError, match=r"1 of 6 samples have no score \(they had no prediction"):
        read(LOGS)
    reports = [json.loads(path.read_bytes()) for path in sorted(LOGS.iterdir())]
    rates = [report["resolved_instances"] / report["total_instances"] for report in reports]
    assert read(LOGS, missing="worst").block.values.mean(axis=0) == pytest.approx(rates)


def test_instances_can_be_grouped_by_repository():
    assert read(LOGS, missing="worst", group="repo").n == 2


def test_a_file_that_lists_only_what_was_resolved_is_refused(tmp_path):
    results = {"no_generation": [], "no_logs": [], "resolved": ["org__left-1"]}
    (tmp_path / "results.json").write_text(json.dumps(results))
    with pytest.raises(InputError, match="does not list every instance"):
        read(tmp_path)
