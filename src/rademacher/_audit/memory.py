"""What a fitted model keeps of its training rows, and whether these rows are among them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from rademacher._audit import overlap, trees
from rademacher._audit.rows import Rows, has_twin
from rademacher._errors import InputError
from rademacher._sample.digests import row_digests
from rademacher._sample.randomness import Keys
from rademacher._sample.sparse import is_sparse


def remembered_rows(model: Any, rows: Rows) -> NDArray[np.bool_]:
    """Refuse rows that the model shows it was fitted on. Mark those that `fit` recorded in it."""
    for part, before in _parts(model, ()):
        if hasattr(part, overlap.TRAINED_ON):
            return overlap.remembered_by(part, rows)
        try:
            if (guard := _guard_for(part)) is not None:
                guard(part, _transformed(rows.sample.X, before), rows)
        except InputError:
            raise
        except (TypeError, ValueError):
            # The model cannot take these rows, which predicting reports in the model's own words.
            break
    return np.zeros(rows.n, dtype=bool)


def _parts(model: Any, before: tuple[Any, ...]) -> Iterator[tuple[Any, tuple[Any, ...]]]:
    """Yield the model and what was fitted within it, each with the steps in front of it."""
    yield model, before
    if isinstance(model, Pipeline):
        for _, step in model.steps:
            # A sampler acts only while fitting.
            if isinstance(step, BaseEstimator) and not hasattr(step, "fit_resample"):
                yield from _parts(step, before)
                before = (*before, step)
        return
    fields = getattr(model, "__dict__", {})
    inner = [fields[name] for name in ("best_estimator_", "regressor_") if name in fields]
    inner += fields.get("named_estimators_", {}).values()
    inner += [fold.estimator for fold in fields.get("calibrated_classifiers_", ())[:1]]
    kind = type(model).__name__
    if kind == "FrozenEstimator" or "Threshold" in kind:
        inner.append(fields.get("estimator_", fields.get("estimator")))
    elif kind == "OneVsRestClassifier":
        inner.append(model.estimators_[0])
    for part in inner:
        yield from _parts(part, before)


def _guard_for(part: Any) -> Any:
    fields = getattr(part, "__dict__", {})
    if type(part) is StandardScaler:
        return _refuse_same_means
    if "support_vectors_" in fields and fields.get("kernel") != "precomputed":
        return _refuse_support_vectors
    if "_fit_X" in fields and "n_samples_fit_" in fields and fields.get("metric") != "precomputed":
        return _refuse_stored_rows
    return trees.guard_for(part)


def _transformed(X: Any, steps: tuple[Any, ...]) -> Any:
    for step in steps:
        X = step.transform(X)
    return X.tocsr() if is_sparse(X) else X


def _digests(X: Any) -> Keys:
    """In single precision, as a projection's last digits differ between fitting and predicting."""
    with np.errstate(over="ignore"):
        return row_digests(X.tocsr().astype(np.float32) if is_sparse(X) else np.float32(X))


def _refuse_stored_rows(neighbours: Any, X: Any, rows: Rows) -> None:
    own, known = _digests(X), _digests(neighbours._fit_X)
    what = "a row that the model stores"
    overlap.refuse_beyond_chance(own, np.isin(own, known), what, has_twin(known).mean(), len(known))


def _refuse_support_vectors(svm: Any, X: Any, rows: Rows) -> None:
    own, known, trained = _digests(X), _digests(svm.support_vectors_), svm.shape_fit_[0]
    if not len(known):
        return
    chance = max(has_twin(known).mean(), overlap.chance_from_own_twins(own, trained))
    # Of several equal rows the solver may keep any number, so only the others are good evidence,
    # and only where they are many.
    if chance < 0.6:
        own, chance = own[~has_twin(own)], max(chance, 0.3) if chance else 0.0
        what, kept = "a support vector of the model", len(known) / trained
        overlap.refuse_beyond_chance(own, np.isin(own, known), what, chance, trained, kept)


def _refuse_same_means(scaler: Any, X: Any, rows: Rows) -> None:
    if scaler.mean_ is None or rows.n < 30 or np.max(scaler.n_samples_seen_) != rows.n:
        return
    means = np.ravel(X.mean(axis=0) if is_sparse(X) else np.nanmean(np.float64(X), axis=0))
    # A few coarse features can have the same means by chance.
    if rows.duplicates < rows.n / 2 and np.allclose(means, scaler.mean_, rtol=1e-6, atol=0):
        overlap.refuse_leak(
            "The model's StandardScaler has the count and the means of these rows, so it was "
            "fitted on them."
        )
