"""Choosing the holdout, running another search once, and certifying a refit on all the rows."""

import json
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
import skops.io
from scipy.stats import beta
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import recall_score
from sklearn.model_selection import GroupKFold, RandomizedSearchCV
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import rademacher as rd
from rademacher._models.storage import load_model

ALL, LABELS = make_classification(900, 6, random_state=0)
X, y, NEW = ALL[:400], LABELS[:400], ALL[400:]


class Counting(RandomizedSearchCV):
    seen: ClassVar[list] = []

    def fit(self, X, y, **params):
        self.seen.append((X, params))
        return super().fit(X, y, **params)


@pytest.mark.parametrize(("holdout", "held"), [(0.2, 80), (0.07, 28), (150, 150)])
def test_the_holdout_is_the_size_that_was_asked_for(holdout, held):
    search = rd.CertifiedSearch(SVC(), {"C": [1, 9]}, holdout=holdout).fit(X, y)
    rows = search.holdout_indices_
    errors = np.sum(search.predict(X[rows]) != y[rows])
    assert (len(rows), search.best_estimator_.shape_fit_[0]) == (held, 400 - held)
    assert search.certificate_.bound == pytest.approx(beta.isf(0.05, errors + 1, held - errors))
    assert rd.check(search.certificate_, X, y, model=search).recomputed


@pytest.mark.parametrize("holdout", [0, 1.0, -0.1, 400, "a fifth", True])
def test_a_holdout_that_leaves_no_rows_on_one_side_is_refused(holdout):
    with pytest.raises(rd.InputError, match="holdout"):
        rd.CertifiedSearch(SVC(), holdout=holdout).fit(X, y)


def test_a_smaller_holdout_is_forecast_to_give_a_better_model_and_more_slack():
    search = rd.CertifiedSearch(SVC()).fit(X, y)
    costs = pd.DataFrame(search.holdout_costs_).set_index("holdout")
    assert costs["forecast_loss"].is_monotonic_increasing
    assert (costs["forecast_bound"] - costs["forecast_loss"]).is_monotonic_decreasing
    loss, bound = costs.loc[0.2]
    assert bound == pytest.approx(beta.isf(0.05, 80 * loss + 1, 80 * (1 - loss)), abs=0.002)
    assert f"{loss:.3g} ({bound:.3g}) at 20%" in " ".join(search.certificate_.notes)


@pytest.mark.parametrize("unlabeled", [None, NEW])
def test_another_search_is_run_once_and_never_sees_the_holdout(unlabeled):
    Counting.seen.clear()
    inner = Counting(DecisionTreeClassifier(), {"max_depth": [1, 2, 3]}, n_iter=2, cv=2)
    search = rd.CertifiedSearch(inner).fit(X, y, unlabeled=unlabeled)
    [(rows, _)] = Counting.seen
    assert set(rows[:, 0]) == set(np.delete(X[:, 0], search.holdout_indices_))
    assert search.best_params_ == search.search_.best_params_
    assert search.best_estimator_.tree_.n_node_samples[0] == (280 if unlabeled is None else 400)
    assert rd.check(search.certificate_, X, y, model=search, unlabeled=unlabeled).recomputed


def test_another_search_gets_the_groups_that_its_splitter_needs():
    inner = RandomizedSearchCV(SVC(), {"C": [1, 2]}, n_iter=2, cv=GroupKFold(2))
    search = rd.CertifiedSearch(inner, holdout=0.25).fit(X, y, groups=np.arange(400) // 4)
    assert (search.certificate_.n, search.certificate_.unit) == (25, "groups")


@pytest.mark.filterwarnings("ignore")
def test_optunas_search_is_seeded_and_certified():
    optuna, integration = map(pytest.importorskip, ("optuna", "optuna_integration"))
    space = {"C": optuna.distributions.FloatDistribution(0.01, 10, log=True)}
    search = rd.CertifiedSearch(integration.OptunaSearchCV(SVC(), space, n_trials=3, cv=2))
    first = search.fit(X, y).certificate_
    assert len(search.search_.trials_) == 3
    assert search.fit(X, y).certificate_ == first
    assert rd.check(first, X, y, model=search).recomputed


def test_anything_with_fit_and_predict_will_do():
    class Sign:
        def fit(self, X, y):
            self.column = np.argmax(np.abs((2 * y - 1) @ X))

        def predict(self, X):
            return (X[:, self.column] > 0).astype(int)

    search = rd.CertifiedSearch(Sign()).fit(X, y)
    assert search.certificate_.bound < 0.25
    assert rd.check(search.certificate_, X, y, model=search).recomputed


def test_with_unlabeled_rows_the_refit_is_returned_and_certified():
    search = rd.CertifiedSearch(SVC(), {"C": [1, 9]}, holdout=0.25).fit(X, y, unlabeled=NEW)
    held, certificate = search.holdout_indices_, search.certificate_
    refit = SVC(**search.best_params_).fit(X, y)
    reference = SVC(**search.best_params_).fit(np.delete(X, held, 0), np.delete(y, held))
    assert np.array_equal(search.predict(NEW), refit.predict(NEW))
    assert certificate.details == pytest.approx(
        {
            "reference_error": 1 - reference.score(X[held], y[held]),
            "disagreement": np.mean(refit.predict(NEW) != reference.predict(NEW)),
        }
    )
    assert not rd.check(certificate, X, y, model=reference, unlabeled=NEW).passed
    with pytest.raises(rd.InputError, match="training"):
        search.fit(X, y, unlabeled=X)
    with pytest.raises(rd.InputError, match="error rate only"):
        search.set_params(per_class=True).fit(X, y, unlabeled=NEW)


def test_metrics_and_subgroups_are_those_of_evaluate_on_the_held_out_rows():
    frame = pd.DataFrame(X).add_prefix("x").assign(old=X[:, 0] > 0)
    asked = {"metrics": ["recall", "brier"], "threshold": 0.3}
    search = rd.CertifiedSearch(LogisticRegression(), by="old", **asked).fit(frame, y)
    rows, truth = frame.iloc[search.holdout_indices_], y[search.holdout_indices_]
    scores = search.predict_proba(rows)[:, 1]
    expected = rd.evaluate(truth, y_score=scores, by=rows[["old"]], **asked)
    certificate = search.certificate_
    assert certificate.observed == pytest.approx(recall_score(truth, scores >= 0.3))
    assert [c.bound for c in certificate.all_claims] == [c.bound for c in expected.all_claims]
    assert not certificate.warnings
    assert rd.check(certificate, frame, y, model=search).recomputed


@pytest.mark.parametrize("classes", [2, 3])
def test_candidates_are_ranked_by_the_metric_that_is_certified(classes):
    labels = np.where(X[:, 0] > 1, classes - 1, y)
    scoring = "roc_auc" if classes == 2 else "roc_auc_ovr"
    first, second = (
        rd.CertifiedSearch(LogisticRegression(), metrics="roc_auc", scoring=given).fit(X, labels)
        for given in (None, scoring)
    )
    assert first.best_score_ == second.best_score_


def test_an_unknown_positive_class_is_refused_before_anything_is_fitted():
    with pytest.raises(rd.InputError, match="positive class"):
        rd.CertifiedSearch(SVC(C=-1), metrics="recall", positive="ill").fit(X, y)


@pytest.mark.usefixtures("linear_defaults")
def test_the_command_saves_a_refit_that_check_confirms(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame(ALL[:300, :3]).add_prefix("x")
    frame[:100].assign(label=y[:100]).to_csv("few.csv", index=False)
    frame[100:].to_csv("many.csv", index=False)
    more = ("--unlabeled", "many.csv")
    printed = command("fit", "few.csv", "--label", "label", "--holdout", 0.4, "--json", *more).out
    assert json.loads(printed)["n"] == 40
    assert not any("rademacher" in name for name in skops.io.get_untrusted_types(file="few.skops"))
    assert len(load_model("few.skops").predict(frame)) == 300
    assert command("check", "few.cert.json", "few.csv", "--model", "few.skops", *more).status == 0
