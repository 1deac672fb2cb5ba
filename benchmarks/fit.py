"""The bounds of the default search against published ones, and the time of `rademacher fit`."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import rademacher as rd
from benchmarks.harness import COMMAND, SHARED_DATA, print_table, run_process

TABLES = SHARED_DATA / "tables"
SAMPLES = 5
# Half of the best published bound for a deterministic classifier, and its delta. The first four
# are from Parrado-Hernandez et al. (JMLR 2012), the others from Wu et al. (NeurIPS 2021).
TARGETS = {
    "pima.csv": (0.345, 0.01),
    "spam.csv.gz": (0.111, 0.01),
    "ringnorm.csv": (0.039, 0.01),
    "optdigits.csv": (0.031, 0.01),
    "letter.csv": (0.193, 0.05),
    "mushroom.csv": (0.0034, 0.05),
}


def bounds() -> Iterator[list[object]]:
    for file, (target, delta) in TARGETS.items():
        X, name = pd.read_csv(TABLES / file), file.partition(".")[0]
        y = X.pop("label")
        if name == "optdigits":
            name, y = "optdigits, even against odd", y % 2
        runs = []
        for seed in range(SAMPLES):
            given = X.sample(frac=0.8, random_state=seed).index
            search = rd.CertifiedSearch(delta=delta, n_jobs=-1).fit(X.loc[given], y[given])
            test_error = 1 - search.score(X.drop(given), y.drop(given))
            runs.append((search.certificate_.n / len(given), test_error, search.certificate_.bound))
        held_out, test_error, bound = np.mean(runs, axis=0)
        yield [name, delta, f"{held_out:.0%}", test_error, bound, target, bound / target]


def command_times() -> Iterator[list[object]]:
    with tempfile.TemporaryDirectory() as folder:
        model, saved = Path(folder, "model.skops"), Path(folder, "model.cert.json")
        for path in sorted(TABLES.iterdir()):
            loss = ["--loss", "absolute", "--range", 0, 10] if "wine" in path.name else []
            outputs = ["--out-model", model, "--out", saved]
            seconds, _ = run_process([*COMMAND, "fit", path, "--label", "label", *loss, *outputs])
            certificate = rd.Certificate.load(saved)
            megabytes = model.stat().st_size / 1e6
            yield [path.name, certificate.best, certificate.bound, megabytes, seconds, "under 120"]


def main() -> None:
    if not TABLES.is_dir():
        print("The real tables are not beside this checkout.")
        return
    print(f"Means over {SAMPLES} random 80% samples. The test error is on the other 20%.\n")
    print_table(["Table", "delta", "Held out", "Test error", "Bound", "Target", "Ratio"], bounds())
    print("`rademacher fit` on each whole table, at delta 0.05.\n")
    print_table(["Table", "Model", "Bound", "Model, MB", "Seconds", "Target"], command_times())
