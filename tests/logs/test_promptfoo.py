import csv
import json

import pytest
from logs.writers import FIXTURES, columns, notes, read

import rademacher as rd
from rademacher import InputError

LOGS = FIXTURES / "promptfoo"
PLAIN, HEDGED = "[parrot] Say {{word}}", "[parrot] Say red or {{word}}"


@pytest.mark.parametrize("name", ["words.json", "words.jsonl", "words.csv"])
def test_every_format_gives_the_passes_the_scores_and_the_named_scores(name):
    # The echo of a prompt passes if it holds the wanted word. Another assertion always does.
    # The items come in order of their variables: green, grey (pink), red (blue) and red.
    passes = {PLAIN: [1, 0, 0, 1], HEDGED: [1, 0, 1, 1]}
    table = rd.read_results(LOGS / name)
    assert (columns(table), table.layout.higher_is_better) == (passes, True)
    assert columns(read(LOGS / name, metric="right")) == passes
    scores = read(LOGS / name, metric="score")
    assert columns(scores) == {PLAIN: [1, 0.5, 0.5, 1], HEDGED: [1, 0.5, 1, 1]}
    assert ("rounds" in notes(scores)) == name.endswith("csv")


@pytest.mark.parametrize("name", ["repeats.json", "repeats.csv"])
def test_repeats_are_one_item_errors_are_gaps_and_namesakes_stay_apart(name):
    with pytest.raises(InputError, match=r"2 of 6 samples have no score \(2 errored\)"):
        read(LOGS / name)
    table = read(LOGS / name, missing="worst")
    assert list(table.layout.names) == [f"[echo] Say {{{{word}}}} (column={n})" for n in (1, 2)]
    assert (table.n, table.block.values.sum(axis=0).tolist()) == (3, [2, 2])
    assert table.fingerprint == read(LOGS / "repeats.json", missing="worst").fingerprint


def test_metadata_or_a_variable_groups_the_tests():
    assert read(LOGS / "words.json", group="topic").n == 2
    assert read(LOGS / "words.csv", group="want").n == 3


def test_another_configuration_of_a_provider_is_another_candidate(tmp_path):
    output = json.loads((LOGS / "words.json").read_bytes())
    for heat in 0, 1:
        output["config"]["providers"][0]["config"] = {"temperature": heat}
        (tmp_path / f"{heat}.json").write_text(json.dumps(output))
    assert f"{PLAIN} (temperature=1)" in read(tmp_path).layout.names


def test_a_csv_file_that_was_cut_is_refused(tmp_path):
    (tmp_path / "cut.csv").write_bytes((LOGS / "words.csv").read_bytes()[:-60])
    with pytest.raises(InputError, match="data row 4: there are 14 cells"):
        read(tmp_path)


def test_a_row_that_was_added_to_the_csv_file_is_no_gap(tmp_path):
    (tmp_path / "more.csv").write_text((LOGS / "words.csv").read_text() + "Total" + ",2" * 16)
    with pytest.raises(InputError, match="rows that it did not write"):
        read(tmp_path, missing="worst")


@pytest.mark.parametrize(
    ("above", "separator", "encoding"),
    [("", ";", "cp1252"), ("sep=;\n", ";", "utf-8"), ("Tuesday's run\n\n", "\t", "utf-16")],
)
def test_a_csv_file_that_a_spreadsheet_saved_reads_the_same(tmp_path, above, separator, encoding):
    path = tmp_path / "w.csv"
    with (LOGS / "words.csv").open() as given, path.open("w", -1, encoding, newline="") as saved:
        saved.write(above)
        csv.writer(saved, delimiter=separator).writerows(csv.reader(given))
    assert columns(read(tmp_path)) == columns(read(LOGS / "words.csv"))


def test_a_certificate_from_one_format_is_checked_against_another(command, tmp_path):
    saved = tmp_path / "best.cert.json"
    assert command("select", LOGS / "words.csv", "--out", saved).status == 0
    assert command("check", saved, LOGS / "words.json").status == 0
