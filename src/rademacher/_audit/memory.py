"""What a fitted model keeps of its training rows, and whether these rows are among them."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import _safe_indexing

from rademacher._audit import boosters, overlap, trees
from rademacher._audit.features import rough_digests
from rademacher._audit.rows import Rows, has_twin
from rademacher._sample.sparse import is_sparse

Steps = tuple[Callable[[Any], Any], ...]


def record_in(model: Any) -> Any:
    """Return the part of the model in which `fit` recorded its training rows, if there is one."""
    return next((part for part, _ in _parts(model, ()) if hasattr(part, overlap.TRAINED_ON)), None)


def refuse_remembered_rows(model: Any, rows: Rows) -> None:
    for part, before in _parts(model, ()):
        try:
            if (guard := _guard_for(part, rows.n)) is not None:
                guard(part, _transformed(rows.sample.X, before), rows)
        except (TypeError, ValueError):
            # The model cannot take these rows, which predicting reports in the model's own words.
            return


def _parts(model: Any, before: Steps) -> Iterator[tuple[Any, Steps]]:
    """Yield the model and what was fitted within it, each with the steps in front of it."""
    yield model, before
    if isinstance(model, Pipeline):
        for _, step in model.steps:
            # A sampler acts only while fitting.
            if not (step is None or isinstance(step, str) or hasattr(step, "fit_resample")):
                yield from _parts(step, before)
                before = (*before, step.transform) if hasattr(step, "transform") else before
        return
    if isinstance(model, ColumnTransformer):
        for _, step, columns in model.transformers_:
            yield from _parts(step, (*before, partial(_safe_indexing, indices=columns, axis=1)))
        return
    fields = getattr(model, "__dict__", {})
    inner = [fields[name] for name in ("best_estimator_", "regressor_", "inner") if name in fields]
    inner += fields.get("named_estimators_", {}).values()
    inner += [fold.estimator for fold in fields.get("calibrated_classifiers_", ())[:1]]
    kind = type(model).__name__
    if kind == "FrozenEstimator" or "Threshold" in kind:
        inner.append(fields.get("estimator_", fields.get("estimator")))
    elif kind == "OneVsRestClassifier":
        inner.append(model.estimators_[0])
    elif "estimators_features_" in fields:
        for part, columns in zip(model.estimators_[:3], model.estimators_features_, strict=False):
            yield from _parts(part, (*before, partial(_safe_indexing, indices=columns, axis=1)))
    for part in inner:
        yield from _parts(part, before)


def _guard_for(part: Any, n: int) -> Any:
    fields = getattr(part, "__dict__", {})
    if type(part) is StandardScaler:
        as_many = n >= 30 and np.max(fields.get("n_samples_seen_", 0)) == n
        return _refuse_same_means if as_many and part.mean_ is not None else None
    if "support_vectors_" in fields and fields.get("kernel") != "precomputed":
        return _refuse_support_vectors
    if "_fit_X" in fields and "n_samples_fit_" in fields and fields.get("metric") != "precomputed":
        return _refuse_stored_rows
    if trees.trees_of(part):
        return trees.refuse_in_trees
    library = type(part).__module__.partition(".")[0]
    if library == "sklearn" and "_predictors" in fields:
        return boosters.refuse_in_histogram_boosting
    return {"lightgbm": boosters.refuse_in_lightgbm, "xgboost": boosters.refuse_in_xgboost}.get(
        library
    )


def _transformed(X: Any, steps: Steps) -> Any:
    for step in steps:
        X = step(X)
    return X.tocsr() if is_sparse(X) else X


def _refuse_stored_rows(neighbours: Any, X: Any, rows: Rows) -> None:
    own, known = rough_digests(X), rough_digests(neighbours._fit_X)
    what = "a row that the model stores"
    overlap.judge(own, np.isin(own, known), what, has_twin(known).mean(), len(known))


def _refuse_support_vectors(svm: Any, X: Any, rows: Rows) -> None:
    own, known, trained = rough_digests(X), rough_digests(svm.support_vectors_), svm.shape_fit_[0]
    if not len(known):
        return
    chance = max(has_twin(known).mean(), overlap.chance_from_own_twins(own, trained))
    # Of several equal rows the solver may keep any number, so only the others are good evidence,
    # and only where they are many.
    if chance < 0.6:
        own, chance = own[~has_twin(own)], max(chance, 0.3) if chance else 0.0
        what, kept = "a support vector of the model", len(known) / trained
        overlap.judge(own, np.isin(own, known), what, chance, trained, kept=kept)


def _refuse_same_means(scaler: Any, X: Any, rows: Rows) -> None:
    means = np.ravel(X.mean(axis=0) if is_sparse(X) else np.nanmean(np.float64(X), axis=0))
    # Coarse features can have the same means by chance.
    if (
        np.allclose(means, scaler.mean_, rtol=1e-6, atol=0)
        and has_twin(rough_digests(X)).mean() < 0.6
    ):
        raise overlap.LeakError(
            "the model's StandardScaler has the count and the means of these rows."
        )
