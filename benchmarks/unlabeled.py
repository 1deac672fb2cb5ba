"""Bounds through unlabeled rows, beside the test error."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier

import rademacher as rd
from benchmarks.harness import SHARED_DATA, print_table

TABLES = SHARED_DATA / "tables"


def through_unlabeled_rows(seeds: int) -> Iterator[list[object]]:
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


def main(seeds: int = 4) -> None:
    if not TABLES.is_dir():
        print("The real tables are not beside this checkout.")
        return
    print("60% of the rows are labelled. The others are the unlabeled rows and the test set.\n")
    header = ["Table", "Model", "Test error", "Observed sum", "Bound", "Ratio"]
    print_table(header, through_unlabeled_rows(seeds))
