"""The bounds of `rademacher fit` beside published ones, and its time."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

import rademacher as rd
from benchmarks.harness import COMMAND, SHARED_DATA, print_table, run_process
from rademacher._models.storage import load_model

TABLES = SHARED_DATA / "tables"
# The best published bound for a deterministic classifier, and its delta. The first four
# are from Parrado-Hernandez et al. (JMLR 2012), the others from Wu et al. (NeurIPS 2021).
PUBLISHED = {
    "pima.csv": (0.690, 0.01),
    "spam.csv.gz": (0.222, 0.01),
    "ringnorm.csv": (0.078, 0.01),
    "optdigits.csv": (0.062, 0.01),
    "letter.csv": (0.386, 0.05),
    "mushroom.csv": (0.0068, 0.05),
}


def runs(folder: Path) -> Iterator[list[object]]:
    rows, model, saved = folder / "rows.csv", folder / "model.skops", folder / "model.cert.json"
    for file, (published, delta) in PUBLISHED.items():
        table, name = pd.read_csv(TABLES / file), file.partition(".")[0]
        if name == "optdigits":
            name, table["label"] = "optdigits, even against odd", table["label"] % 2
        given = table.sample(frac=0.8, random_state=0)
        given.to_csv(rows, index=False)
        options = ["--label", "label", "--delta", delta, "--out-model", model, "--out", saved]
        seconds, _ = run_process([*COMMAND, "fit", rows, *options])
        certificate, test = rd.Certificate.load(saved), table.drop(given.index)
        test_error = 1 - load_model(model).score(test, test["label"])
        held_out = f"{certificate.n / len(given):.0%}"
        yield [
            name,
            delta,
            certificate.best,
            held_out,
            test_error,
            certificate.bound,
            published,
            seconds,
        ]


def main() -> None:
    if not TABLES.is_dir():
        print("The real tables are not beside this checkout.")
        return
    print("The command on a random 80% of each table. The test error is on the other 20%.\n")
    header = ["Table", "delta", "Model", "Held out", "Test error", "Bound", "Published", "Seconds"]
    with tempfile.TemporaryDirectory() as folder:
        print_table(header, runs(Path(folder)))
