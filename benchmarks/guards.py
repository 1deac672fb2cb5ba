"""How often the guards against leakage refuse honest rows, and how often they catch a leak."""

import time
import warnings
from collections import Counter

import numpy as np
import pandas as pd
from imblearn.over_sampling import SMOTE, RandomOverSampler
from lightgbm import LGBMClassifier
from sklearn import datasets
from sklearn.base import clone
from sklearn.ensemble import (
    BaggingClassifier,
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from benchmarks.harness import SHARED_DATA, print_table
from rademacher import NotCertifiableError
from rademacher._audit.audit import audit
from rademacher._tables.labelled import labelled_sample

BUNDLED = ("iris", "wine", "breast_cancer", "digits", "diabetes", "linnerud")
MODELS = {
    "tree": DecisionTreeClassifier(random_state=0),
    "forest": RandomForestClassifier(60, random_state=0),
    "extra trees": ExtraTreesClassifier(30, random_state=0),
    "boosting": GradientBoostingClassifier(n_estimators=30, random_state=0),
    "histogram boosting": HistGradientBoostingClassifier(max_iter=1),
    "bagging": BaggingClassifier(random_state=0),
    "XGBoost": XGBClassifier(n_estimators=20, subsample=0.8, n_jobs=1),
    "LightGBM": LGBMClassifier(n_estimators=20, n_jobs=1, verbose=-1),
    "k-NN": make_pipeline(StandardScaler(), KNeighborsClassifier()),
    "SVC": make_pipeline(StandardScaler(), SVC()),
}
# Models are fitted on no more rows than this, to keep the run short.
FITTED_ROWS = 1500


def honest_tables():
    for name in BUNDLED:
        X, y = getattr(datasets, f"load_{name}")(return_X_y=True, as_frame=True)
        yield name, X, y.to_numpy().reshape(len(X), -1)[:, 0]
    for path in sorted((SHARED_DATA / "tables").glob("*")):
        table = pd.read_csv(path)
        yield path.name.partition(".")[0], table.drop(columns="label"), table["label"].to_numpy()


def refusal(X, y, **given):
    try:
        audit(labelled_sample(X, y), independent=False, **given)
    except NotCertifiableError as error:
        return str(error)
    return None


def honest_audits(X, y, trials):
    """Yield the kind of each audit and its refusal, on all the columns and on random subsets."""
    rng = np.random.default_rng(0)
    for trial in range(trials):
        width = round(X.shape[1] ** rng.random()) if trial else X.shape[1]
        part = X.iloc[:, np.sort(rng.choice(X.shape[1], width, replace=False))]
        yield "whole", refusal(part, y)
        split = train_test_split(part, y, test_size=(0.2, 0.8)[trial % 2], random_state=trial)
        train, test, labels, truth = split
        yield "split", refusal(test, truth, training=labelled_sample(train, None))
        train, test = train[:FITTED_ROWS], test[: FITTED_ROWS * len(test) // max(len(train), 1500)]
        coded = pd.get_dummies(pd.concat([train, test])).to_numpy(float)
        labels = pd.factorize(labels[: len(train)], sort=True)[0] % 3
        if len(train) >= 10:
            model = clone([*MODELS.values()][trial % len(MODELS)]).fit(coded[: len(train)], labels)
            yield "model", refusal(coded[len(train) :], truth[: len(test)], model=model)


def false_alarms(trials):
    for name, X, y in honest_tables():
        audits = list(honest_audits(X, y, trials))
        refused = Counter(kind for kind, message in audits if message)
        yield name, len(audits), refused["whole"], refused["split"], refused["model"]


def jittered(X, y, copies, noise, rng):
    rows = np.arange(len(y) // copies).repeat(copies)
    return X[rows] + rng.normal(size=(len(rows), X.shape[1])) * noise * X.std(axis=0), y[rows]


def leaks(seed):
    """Yield the name of each leak, and whether it is refused."""
    rng = np.random.default_rng(seed)
    X, y = datasets.make_classification(1500, 30, weights=[0.9], flip_y=0.05, random_state=seed)
    made = {
        "Minority class copied": RandomOverSampler(random_state=seed).fit_resample(X, y),
        "SMOTE": SMOTE(random_state=seed).fit_resample(X, y),
        "Ten copies, jittered by 0.01 sd": jittered(X, y, 10, 0.01, rng),
        "Ten copies, jittered by 0.2 sd": jittered(X, y, 10, 0.2, rng),
        "Two copies, jittered by 0.01 sd": jittered(X, y, 2, 0.01, rng),
    }
    for name, (rows, labels) in made.items():
        train, test, _, truth = train_test_split(rows, labels, test_size=0.2, random_state=seed)
        with_training = refusal(test, truth, training=labelled_sample(train, None))
        yield name, refusal(rows, labels), refusal(test, truth), with_training
    for name, model in MODELS.items():
        model.fit(X, y)
        fifth, training = rng.choice(len(y), len(y) // 5, replace=False), labelled_sample(X, None)
        found = refusal(X, y, model=model), refusal(X[fifth], y[fifth], model=model)
        yield f"Own training rows: {name}", *found, refusal(X[fifth], y[fifth], training=training)


def caught(seeds):
    for runs in zip(*map(leaks, range(seeds)), strict=True):
        counts = np.count_nonzero([run[1:] for run in runs], axis=0)
        yield runs[0][0], *(f"{count} of {seeds}" for count in counts)


def costs():
    for rows, columns in ((1000, 20), (100_000, 20), (1_000_000, 20), (2000, 10_000)):
        rng = np.random.default_rng(0)
        sample = labelled_sample(rng.normal(size=(rows, columns)), rng.integers(2, size=rows))
        marks = [time.perf_counter(), sample.fingerprint and time.perf_counter()]
        audit(sample, independent=False)
        yield f"{rows:,} x {columns:,}", *np.diff([*marks, time.perf_counter()]).tolist()


def main() -> None:
    warnings.simplefilter("ignore")
    refused = ["Refused: whole table", "Test rows beside training rows", "Test rows and a model"]
    print_table(["Honest table", "Audits", *refused], false_alarms(21))
    header = ["Leak", "Refused: all rows", "A fifth of them", "A fifth, with the training rows"]
    print_table(header, caught(5))
    print_table(["Rows", "Fingerprint (s)", "Audit (s)"], costs())
