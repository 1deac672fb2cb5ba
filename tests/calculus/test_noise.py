"""Fitting random signs."""

import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import rademacher as rd

X = np.random.default_rng(0).normal(size=(100, 5))


def test_least_squares_fits_the_share_of_the_noise_that_its_rank_gives():
    fit = rd.fit_noise(LinearRegression(), X, draws=100)
    assert fit.lower_estimate == pytest.approx(6 / 100, abs=3 * fit.standard_error)


def test_a_greedy_stump_stays_below_the_exact_supremum_and_a_full_tree_memorises():
    stump = rd.fit_noise(DecisionTreeClassifier(max_depth=1), X)
    exact = rd.complexity(rd.Stumps(), X, draws=20).estimate
    assert 0.7 * exact < stump.lower_estimate < exact
    assert rd.fit_noise(DecisionTreeClassifier(), X, draws=2).lower_estimate == 1


def test_a_random_estimator_gives_the_same_answer_again_and_is_left_as_it_was():
    forest = make_pipeline(StandardScaler(), ExtraTreesClassifier(2, max_depth=2))
    assert rd.fit_noise(forest, X, draws=3) == rd.fit_noise(forest, X, draws=3)
    assert forest[-1].random_state is None
    assert not hasattr(forest[-1], "estimators_")


def test_signs_that_all_agree_do_not_stop_a_classifier():
    assert set(rd.fit_noise(LogisticRegression(), [[-1], [1]]).correlations) == {0, 1}


def test_the_result_is_labelled_and_no_bound_takes_it(tmp_path):
    fit = rd.fit_noise(LinearRegression(), X, draws=3)
    fit.report(tmp_path / "noise.html")
    assert "lower estimate" in str(fit)
    assert "lower estimate" in (tmp_path / "noise.html").read_text()
    with pytest.raises(rd.InputError):
        rd.bounds.empirical_rademacher(0.1, fit, n=100)
    with pytest.raises(rd.InputError, match="function class"):
        rd.certify_class(fit, X)


@pytest.mark.parametrize(
    ("estimator", "data", "message"),
    [
        (LinearRegression, X, "Pass an instance"),
        (StandardScaler(), X, "classifier or regressor"),
        (LogisticRegression(), X * np.nan, "cannot be fitted"),
    ],
)
def test_what_cannot_be_fitted_is_refused(estimator, data, message):
    with pytest.raises(rd.InputError, match=message):
        rd.fit_noise(estimator, data)
