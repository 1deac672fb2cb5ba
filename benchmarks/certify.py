"""How tight and how costly a certificate from a model's own training rows is."""

import math
import sys
import warnings
from statistics import geometric_mean

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import datasets
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, RidgeClassifier, SGDClassifier
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, normalize
from sklearn.svm import SVC

import rademacher as rd
from benchmarks.harness import SHARED_DATA, best_seconds, print_table, run_process

# Each shared table's file, and how its labels become two classes.
SHARED = {
    "pima": ("pima.csv", lambda y: y == "pos"),
    "spam": ("spam.csv.gz", lambda y: y == "spam"),
    "mushroom": ("mushroom.csv", lambda y: y == "p"),
    "waveform": ("waveform.csv", lambda y: y == 0),
    "ringnorm": ("ringnorm.csv", lambda y: y == 1),
    "letter": ("letter.csv", lambda y: y <= "M"),
    "optdigits": ("optdigits.csv", lambda y: y % 2 == 0),
}
LARGE_SVC = """
import numpy as np, rademacher as rd
from sklearn.svm import SVC
rng = np.random.default_rng(0)
X = rng.normal(size=(20_000, 16))
y = X[:, 0] * X[:, 1] + X[:, 2] + 0.3 * rng.normal(size=20_000) > 0
rd.certify(SVC().fit(X, y), X, y, sample="train")
"""


def shared_tables():
    for name, (file, two_classes) in SHARED.items() if SHARED_DATA.exists() else ():
        table = pd.read_csv(SHARED_DATA / "tables" / file)
        features = pd.get_dummies(table.drop(columns="label")).to_numpy(float)
        yield name, features, two_classes(table["label"]).to_numpy()


def other_tables():
    yield "breast cancer, 569 x 30", *datasets.load_breast_cancer(return_X_y=True)
    X, y = datasets.load_digits(return_X_y=True)
    yield "digits under 5, 1,797 x 64", X, y < 5
    X, y = simulated(3000, 12)
    yield "badly scaled, 3,000 x 12", X * np.logspace(-6, 6, 12) + 1000, y
    yield "simulated, 10,000 x 200", *simulated(10_000, 200)
    yield "simulated, 1,000 x 300", *simulated(1000, 300)


def simulated(rows, columns, classes=2):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, columns))
    scores = X @ rng.normal(size=(columns, classes)) * 4 / math.sqrt(columns)
    return X, (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)


def documents(rows, words):
    rng = np.random.default_rng(0)
    frequencies = 1 / np.arange(1, words + 1)
    used = rng.choice(words, 60 * rows, p=frequencies / frequencies.sum())
    X = normalize(sparse.csr_matrix((np.ones(len(used)), (np.arange(len(used)) // 60, used))))
    scores = X @ rng.normal(size=X.shape[1])
    return X, scores > np.median(scores)


def yardstick(model, X, y):
    """Return the margin bound on the standardised rows, with scaler and kernel counted as free."""
    final, rows, n = model[-1], model[0].transform(X), len(y)
    if isinstance(final, SVC):
        alpha, gamma = final.dual_coef_[0], 1 / (rows.shape[1] * rows.var())
        squared, trace = alpha @ rbf_kernel(final.support_vectors_, gamma=gamma) @ alpha, 2 * n
    else:
        squared, trace = np.sum(final.coef_**2), np.sum(rows**2) + n
    signs = np.where(y == final.classes_[1], 1, -1)
    margins = signs * final.decision_function(rows) / math.sqrt(squared + final.intercept_[0] ** 2)

    def bound(j):
        margin, nats = 2 ** (j / 4), math.log(20 * 1.5 * (abs(j) + 1) * (abs(j) + 2))
        ramp = np.clip(1 - margins / margin, 0, 1).mean()
        return ramp + 2 * math.sqrt(trace) / (margin * n) + math.sqrt(2 * nats / n)

    return min(1, *map(bound, range(-60, 60)))


def print_tightness(title, estimator, tables, *, seeds):
    def figures(X, y, seed):
        train, test, labels, truth = train_test_split(X, y, test_size=0.2, random_state=seed)
        model = make_pipeline(StandardScaler(), clone(estimator)).fit(train, labels)
        bound = rd.certify(model, train, labels, sample="train").bound
        return 1 - model.score(test, truth), yardstick(model, train, labels), bound

    rows = []
    for name, X, y in tables:
        error, loose, bound = np.mean([figures(X, y, seed) for seed in range(seeds)], axis=0)
        rows.append([name, error, loose, bound, (bound - error) / (loose - error)])
    if rows:
        rows.append(["geometric mean", "", "", "", geometric_mean(r[4] for r in rows)])
        print_table([title, "Test error", "Margin bound", "Certified", "Slack ratio"], rows)


def cost(name, model, X, y):
    fitting = best_seconds(lambda: model.fit(X, y), 2, warm_up=False)
    certifying = best_seconds(lambda: rd.certify(model, X, y, sample="train"), 2, warm_up=False)
    return name, fitting, certifying


def costs():
    logistic = make_pipeline(StandardScaler(), LogisticRegression())
    yield cost("logistic, 4,000 x 57", logistic, *simulated(4000, 57))
    yield cost("logistic, 16,000 x 16, 26 classes", logistic, *simulated(16_000, 16, 26))
    yield cost("logistic, 100,000 x 300", logistic, *simulated(100_000, 300))
    yield cost("logistic, 2,000 x 10,000", logistic, *simulated(2000, 10_000))
    yield cost("ridge, 1,000,000 x 20", RidgeClassifier(), *simulated(1_000_000, 20))
    yield cost("SGD, sparse 50,000 x 200,000", SGDClassifier(), *documents(50_000, 200_000))


def main() -> None:
    warnings.simplefilter("ignore")
    print_tightness("Logistic regression", LogisticRegression(), shared_tables(), seeds=5)
    print_tightness("The same, other tables", LogisticRegression(), other_tables(), seeds=5)
    print_tightness("RBF SVC", SVC(), shared_tables(), seeds=1)
    print_table(["Model and rows", "Fit (s)", "Certify (s)"], costs())
    seconds, megabytes = run_process([sys.executable, "-c", LARGE_SVC])
    header = ["Whole process", "Time (s)", "Peak memory (MB)"]
    print_table(header, [["Fit and certify an SVC on 20,000 rows", seconds, megabytes]])
