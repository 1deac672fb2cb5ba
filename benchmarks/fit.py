"""The default search beside published bounds, bounds through unlabeled rows, and `fit`'s time."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier

import rademacher as rd
from benchmarks.harness import COMMAND, SHARED_DATA, print_table, run_process

TABLES = SHARED_DATA / "tables"
SAMPLES = 5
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


def bounds() -> Iterator[list[object]]:
    for file, (published, delta) in PUBLISHED.items():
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
        yield [name, delta, f"{held_out:.0%}", test_error, bound, published, bound / published]


def through_unlabeled_rows(seeds: int = 1) -> Iterator[list[object]]:
    for file in ("spam.csv.gz", "letter.csv", "optdigits.csv", "waveform.csv"):
        X = pd.read_csv(TABLES / file)
        y = X.pop("label")
        for kind in (RandomForestClassifier, HistGradientBoostingClassifier):
            runs = []
            for seed in range(seeds):
                given = X.sample(frac=0.6, random_state=seed).index
                labelled, new = (X.loc[given], y[given]), X.drop(given)
                model = kind(random_state=seed).fit(*labelled)
                certificate = rd.certify(model, *labelled, sample="train", unlabeled=new)
                test_error = 1 - model.score(new, y.drop(given))
                runs.append((test_error, certificate.observed, certificate.bound))
            test_error, observed, bound = np.mean(runs, axis=0)
            name = file.partition(".")[0]
            yield [name, kind.__name__, test_error, observed, bound, bound / test_error]


def command_times() -> Iterator[list[object]]:
    with tempfile.TemporaryDirectory() as folder:
        model, saved = Path(folder, "model.skops"), Path(folder, "model.cert.json")
        for path in sorted(TABLES.iterdir()):
            loss = ["--loss", "absolute", "--range", 0, 10] if "wine" in path.name else []
            outputs = ["--out-model", model, "--out", saved]
            seconds, _ = run_process([*COMMAND, "fit", path, "--label", "label", *loss, *outputs])
            certificate = rd.Certificate.load(saved)
            megabytes = model.stat().st_size / 1e6
            yield [path.name, certificate.best, certificate.bound, megabytes, seconds]


def main() -> None:
    if not TABLES.is_dir():
        print("The real tables are not beside this checkout.")
        return
    print(f"Means over {SAMPLES} random 80% samples. The test error is on the other 20%.\n")
    print_table(
        ["Table", "delta", "Held out", "Test error", "Bound", "Published", "Ratio"], bounds()
    )
    print("60% of the rows are labelled. The others are the unlabeled rows and the test set.\n")
    header = ["Table", "Model", "Test error", "Observed sum", "Bound", "Ratio"]
    print_table(header, through_unlabeled_rows())
    print("`rademacher fit` on each whole table, at delta 0.05.\n")
    print_table(["Table", "Model", "Bound", "Model, MB", "Seconds"], command_times())
