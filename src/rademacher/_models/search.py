"""A scikit-learn search that returns its model with a certificate."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from typing import Any, Self

import msgspec
import numpy as np
from sklearn.base import BaseEstimator, MetaEstimatorMixin, is_classifier
from sklearn.exceptions import FitFailedWarning
from sklearn.metrics import check_scoring
from sklearn.utils import ClassifierTags, RegressorTags, column_or_1d, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from rademacher._arguments import check_delta
from rademacher._audit.audit import audit
from rademacher._audit.repeats import bare_digests
from rademacher._certificate.record import Certificate
from rademacher._errors import InputError
from rademacher._metrics.loss import as_loss
from rademacher._models.default_features import refuse_unusable
from rademacher._models.default_models import USUAL_COUNT, default_candidates
from rademacher._models.fingerprint import TRAINED_ON
from rademacher._models.search_arguments import (
    check_labels,
    check_per_class,
    grid_candidates,
    make_trainer,
    make_workers,
)
from rademacher._models.search_certificate import held_out_certificate
from rademacher._models.search_split import Shuffle, make_folds, searched_units
from rademacher._models.search_tuning import Tuned, tune
from rademacher._sample.randomness import Rng, seed_from
from rademacher._sample.sample import MemorySample
from rademacher._tables.labelled import as_rows, labelled_sample, split_off_groups


def _delegated(name: str) -> Any:
    """Return a method that calls the certified model's, and exists only if that one does."""

    def exists(search: "CertifiedSearch") -> bool:
        model = getattr(search, "best_estimator_", search.estimator)
        return name == "predict" if model is None else hasattr(model, name)

    def method(self: "CertifiedSearch", X: Any) -> Any:
        check_is_fitted(self)
        return getattr(self.best_estimator_, name)(self._features(X))

    method.__name__, method.__qualname__ = name, f"CertifiedSearch.{name}"
    method.__doc__ = f"Call `{name}` on the certified model."
    return available_if(exists)(method)


class CertifiedSearch(MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    """Tune a model and bound its true loss, in one go.

    Cross-validation on a random part of the rows picks a candidate. It is fitted on those and as
    many further rows as promise the smallest bound, and certified on the rest. That model is the
    one returned: a refit on all the rows would have no certificate.

    Parameters
    ----------
    estimator : classifier, regressor or pipeline
        Put all preprocessing inside it. If None, a default set of models is tried, which takes
        text columns and empty cells.
    param_grid : dict, or list of dicts
        As for `GridSearchCV`. If None, the estimator is the only candidate.
    delta : float
        The probability that the bound fails.
    loss : {"absolute", "squared", "capped-absolute", "capped-squared"} or callable
        Needed for a regressor. A classifier's default is its error rate. A callable takes the
        true and the predicted values, and returns one loss per row.
    value_range : (float, float)
        The lowest and highest loss that can ever occur. Needed with `loss`.
    per_class : bool
        Also bound each class's recall and precision, with half of `delta`.
    independent : bool
        Declares that the rows are independent draws, although they are indexed by time, repeat
        one another often, or have a feature that looks like an id. Without it, repeated
        rows never make the bound better.
    scoring : str or callable
        What ranks the candidates. By default, accuracy or minus the mean loss.
    cv : int or splitter
        By default five folds, of which a large table needs only three, or one.
    n_jobs : int
        Fits to run side by side, on any joblib back end.
    verbose, pre_dispatch, error_score, return_train_score
        As in `GridSearchCV`.
    refit : True
        Nothing else will do, since the certificate is of a fitted model.
    random_state : seed or generator
        Seeds the split, and every `random_state` that the estimator leaves at None. Fix it
        beforehand: trying several and keeping the best bound voids the guarantee.

    Attributes
    ----------
    certificate_ : Certificate
        For `best_estimator_`. Its `n` and `observed` are over the rows held out.
    best_estimator_, best_params_, best_index_, cv_results_, n_splits_, refit_time_, scorer_
        As in `GridSearchCV`.
    best_score_ : float
        The winner's score in cross-validation. It flatters, as a winner's does: quote the
        certificate instead.
    holdout_indices_ : array
        The positions of the rows held out.
    failures_ : dict
        For each candidate that failed, by its index, the reason.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn.svm import SVC
    >>> search = CertifiedSearch(SVC(), {"C": [1, 10]}).fit(*load_digits(return_X_y=True))
    >>> search.certificate_.bound < 0.05
    True
    """

    def __init__(
        self,
        estimator: Any = None,
        param_grid: Mapping[str, Any] | Sequence[Mapping[str, Any]] | None = None,
        *,
        delta: float = 0.05,
        loss: str | Callable[[Any, Any], Any] | None = None,
        value_range: tuple[float, float] | None = None,
        per_class: bool = False,
        independent: bool = False,
        scoring: Any = None,
        cv: Any = None,
        n_jobs: int | None = None,
        refit: bool = True,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        error_score: float | str = np.nan,
        return_train_score: bool = False,
        random_state: Rng = 0,
    ) -> None:
        self.estimator = estimator
        self.param_grid = param_grid
        self.delta = delta
        self.loss = loss
        self.value_range = value_range
        self.per_class = per_class
        self.independent = independent
        self.scoring = scoring
        self.cv = cv
        self.n_jobs = n_jobs
        self.refit = refit
        self.verbose = verbose
        self.pre_dispatch = pre_dispatch
        self.error_score = error_score
        self.return_train_score = return_train_score
        self.random_state = random_state

    def fit(self, X: Any, y: Any, *, groups: Any = None, **fit_params: Any) -> Self:
        """Search, fit the winner and certify it.

        Parameters
        ----------
        X, y
            Whatever the estimator takes, with one label per row. A frame's index holds the ids
            by which the rows are split, so that their order plays no part.
        groups : labels, or a column's name
            Rows that share a source stay together, and each group counts as one example.
        **fit_params
            For the estimator's `fit`. One with a value for each row is split like the rows. The
            bound is on the unweighted loss, whatever weights the fit is given.
        """
        _refuse_in_standard_words(X, y)
        sample = labelled_sample(X, y, groups=groups)
        column_or_1d(y, warn=True)
        tuned = fit_sample(self, sample, fit_params)
        self._group_column = groups if isinstance(groups, str) else None
        if tuned.failures:
            warnings.warn(tuned.notes[-1], FitFailedWarning, stacklevel=2)
        return self

    predict = _delegated("predict")
    predict_proba = _delegated("predict_proba")
    predict_log_proba = _delegated("predict_log_proba")
    decision_function = _delegated("decision_function")

    def score(self, X: Any, y: Any, **params: Any) -> float:
        """Return the certified model's score: by `scoring` if given, and else by its own."""
        check_is_fitted(self)
        return float(self.scorer_(self.best_estimator_, self._features(X), y, **params))

    def _features(self, X: Any) -> Any:
        """Return `X` without the column that named the groups, which the model never saw."""
        name = getattr(self, "_group_column", None)
        named = name is not None and name in getattr(X, "columns", ())
        return split_off_groups(as_rows(X), name)[0] if named else X

    @property
    def classes_(self) -> Any:
        return self.best_estimator_.classes_

    @property
    def n_features_in_(self) -> Any:
        return self.best_estimator_.n_features_in_

    @property
    def feature_names_in_(self) -> Any:
        return self.best_estimator_.feature_names_in_

    def __getstate__(self) -> dict[str, Any]:
        # As JSON the certificate is plain data, which skops can hold and nobody has to trust.
        state = dict(super().__getstate__())
        if "certificate_" in state:
            state["certificate_"] = msgspec.json.encode(state["certificate_"]).decode()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "certificate_" in state:
            self.certificate_ = msgspec.json.decode(state["certificate_"], type=Certificate)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        if self.estimator is None:
            classifies = self.loss in (None, "error")
            tags.estimator_type = "classifier" if classifies else "regressor"
            tags.classifier_tags = ClassifierTags() if classifies else None
            tags.regressor_tags = None if classifies else RegressorTags()
            tags.input_tags.allow_nan = tags.input_tags.string = True
            return tags
        inner = deepcopy(get_tags(self.estimator))
        tags.estimator_type, tags.input_tags = inner.estimator_type, inner.input_tags
        tags.classifier_tags, tags.regressor_tags = inner.classifier_tags, inner.regressor_tags
        tags.target_tags.positive_only = inner.target_tags.positive_only
        if tags.classifier_tags is not None:
            tags.classifier_tags.multi_label = False
        return tags


def fit_sample(
    search: CertifiedSearch, sample: MemorySample, fit_params: Mapping[str, Any]
) -> Tuned:
    """Fit `search` on rows that are already checked."""
    delta, seed = check_delta(search.delta), seed_from(search.random_state)
    audit(sample, independent=bool(search.independent))
    given = grid_candidates(search.estimator, search.param_grid)
    loss = as_loss(search.loss, search.value_range, classifier=is_classifier(search))
    per_class, workers = check_per_class(search.per_class, loss), make_workers(search)
    trainer = make_trainer(search, loss, seed, fit_params, sample, default_models=not given)
    check_labels(sample, classifier=is_classifier(search))
    if not given:
        refuse_unusable(sample.X)

    shuffle = Shuffle.of(sample, seed)
    searched = sample.take(shuffle.first(searched_units(sample.n, len(given) or USUAL_COUNT)))
    candidates = given or default_candidates(searched, loss)
    independent = bool(search.independent)
    folds = make_folds(search.cv, searched, stratify=loss.is_error_rate, independent=independent)
    tuned = tune(trainer, candidates, sample, shuffle, searched, folds, workers)
    winner = candidates[tuned.index]
    search.certificate_ = held_out_certificate(
        tuned.model,
        sample,
        loss,
        trained=tuned.trained,
        delta=delta,
        random_state=seed,
        per_class=per_class,
        independent=independent,
        best=winner.name,
        notes=[*sample.layout.notes, *tuned.notes],
    )
    learnt = shuffle.first(tuned.trained)
    # With these, `certify` can tell the model's own training rows from a holdout.
    vars(tuned.model)[TRAINED_ON] = np.union1d(
        sample.value_digests[learnt], bare_digests(sample)[learnt]
    )
    search.best_estimator_, search.best_params_ = tuned.model, winner.params
    search.best_index_, search.cv_results_ = tuned.index, tuned.results
    search.best_score_ = float(tuned.results["mean_test_score"][tuned.index])
    search.n_splits_, search.refit_time_ = len(folds), tuned.refit_time
    search.scorer_ = check_scoring(tuned.model, search.scoring, allow_none=True)
    search.holdout_indices_ = np.sort(shuffle.after(tuned.trained))
    search.failures_ = tuned.failures
    return tuned


def _refuse_in_standard_words(X: Any, y: Any) -> None:
    """scikit-learn's conventions fix the wording of these two refusals."""
    if y is None:
        raise InputError("CertifiedSearch requires y to be passed, but the target y is None.")
    if (shape := getattr(X, "shape", ()))[1:] == (0,):
        raise InputError(f"X has 0 feature(s) (shape={shape}) while a minimum of 1 is required.")
