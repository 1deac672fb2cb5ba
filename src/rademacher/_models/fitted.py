"""Putting rows and labels to a fitted model in the form that it was fitted on."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from rademacher._errors import InputError
from rademacher._plurals import counted
from rademacher._sample.cells import listed
from rademacher._tables.labelled import split_off_groups

_TRUTH_VALUES = {"true": 1.0, "false": 0.0}


def check_model(model: Any) -> None:
    """Refuse anything but a fitted model that predicts."""
    if isinstance(model, type) or not hasattr(model, "predict"):
        raise InputError(
            f"Got a {type(model).__name__} as the model. Pass a fitted scikit-learn classifier "
            "or regressor: something with a predict method."
        )
    try:
        if hasattr(model, "__sklearn_tags__"):
            check_is_fitted(model)
    except NotFittedError:
        raise InputError(
            f"This {model_name(model)} is not fitted. Call its fit method first, or let "
            "CertifiedSearch (rademacher fit) tune and certify it in one go."
        ) from None


def model_name(model: Any) -> str:
    """Name a model by the estimator that makes its predictions."""
    inner = getattr(model, "best_estimator_", getattr(model, "regressor_", None))
    if inner is not None:
        return model_name(inner)
    return model_name(model[-1]) if isinstance(model, Pipeline) else type(model).__name__


def feature_names(model: Any) -> list[str] | None:
    """Return the columns of the frame that the model was fitted on, if it was."""
    names = getattr(model, "feature_names_in_", None)
    return None if names is None else list(names)


def match_rows(model: Any, X: Any, groups: Any) -> tuple[Any, Any]:
    """Return `match_columns` and the groups. A column of groups stays only if the model uses it."""
    others, labels = split_off_groups(X, groups)
    used = isinstance(groups, str) and groups in (feature_names(model) or ())
    return match_columns(model, X if used else others), labels


def match_columns(model: Any, X: Any) -> Any:
    """Return `X` with a frame's columns in the model's order, or refuse columns that differ."""
    names = feature_names(model)
    if names is not None and isinstance(X, pd.DataFrame):
        lacking, extra = pd.Index(names).difference(X.columns), X.columns.difference(names)
        if len(lacking) or len(extra) or not X.columns.is_unique:
            found = {"lack": lacking, "add": extra, "repeat": X.columns[X.columns.duplicated()]}
            faults = [f"{verb} {listed(some)}" for verb, some in found.items() if len(some)]
            raise InputError(
                f"The rows' columns differ from the model's: they {' and '.join(faults)}. Give "
                "exactly the columns that it was fitted on (--ignore COLUMN leaves one out)."
            )
        return X[names]
    expected = getattr(model, "n_features_in_", None)
    if expected is not None and getattr(X, "ndim", 0) == 2 and X.shape[1] != expected:
        raise InputError(
            f"The model was fitted on {expected:,} features, but the rows have {X.shape[1]:,}. "
            "Give the same columns, in the same order (--ignore COLUMN leaves one out)."
        )
    return X


def match_labels(model: Any, y: NDArray[Any]) -> tuple[NDArray[Any], list[str]]:
    """Respell labels whose type alone differs from a class's, as 1 and "1" do, and say so."""
    if not hasattr(model, "classes_"):
        return y, []
    classes = np.asarray(model.classes_).tolist()
    codes, distinct = pd.factorize(y)
    labels, known = distinct.tolist(), set(classes)
    spelt: dict[tuple[bool, float | str], list[Any]] = {}
    for name in classes:
        spelt.setdefault((isinstance(name, str), _spelling(name)), []).append(name)
    matched = []
    for label in labels:
        # Only text is matched with numbers: two texts, such as "1.1" and "1.10", are two labels.
        alike = spelt.get((not isinstance(label, str), _spelling(label)), [])
        matched.append(alike[0] if label not in known and len(alike) == 1 else label)
    if known.isdisjoint(matched):
        raise InputError(
            f"None of the labels ({listed(matched)}) is among the model's classes "
            f"({listed(classes)}). Give the labels as they were when the model was fitted."
        )
    changes = {
        old: new
        for old, new in zip(labels, matched, strict=True)
        if old not in known and new in known
    }
    for old, new in changes.items():
        if matched.count(new) > 1:
            raise InputError(
                f"The label {old!r} and another both look like the model's class {new!r}. Spell "
                "each label as it was when the model was fitted."
            )
    # Quoted as Python would, since their types are what differs.
    old, new = (", ".join(map(repr, [*side][:8])) for side in (changes, changes.values()))
    note = f"The labels {old} were read as the classes {new}."
    return np.array(matched, dtype=object)[codes], [note] * bool(changes)


def class_positions(labels: Any, classes: Any) -> NDArray[np.intp]:
    """Return each label's position among `classes`, or -1 for a label that is not there."""
    position = {label: at for at, label in enumerate(np.asarray(classes).tolist())}
    codes, distinct = pd.factorize(np.asarray(labels))
    return np.array([position.get(label, -1) for label in distinct.tolist()] + [-1])[codes]


@contextmanager
def ignoring_feature_names() -> Iterator[None]:
    """Silence scikit-learn on columns' names, which `match_columns` has dealt with."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "X (has|does not have valid) feature names")
        yield


def predictions(model: Any, X: Any) -> NDArray[Any]:
    """Return the model's prediction for each row."""
    rows = len(X) if isinstance(X, list) else X.shape[0]
    try:
        with ignoring_feature_names():
            predicted = np.asarray(model.predict(X))
    except (ValueError, TypeError, KeyError, IndexError, AttributeError) as error:
        reason = str(error).strip().split("\n")[0]
        raise InputError(
            f"The model cannot predict these rows: {reason:.300}{_first_gap(X)} Give the rows in "
            "the form that it was fitted on."
        ) from error
    if predicted.shape not in ((rows,), (rows, 1)):
        raise InputError(
            f"The model's predictions for {counted(rows, 'row')} have the shape {predicted.shape}. "
            "A certificate needs one output: certify each output by itself."
        )
    return predicted.reshape(rows)


def _spelling(label: Any) -> float | str:
    if isinstance(label, Real):
        return float(label)
    text = str(label).strip()
    try:
        return _TRUTH_VALUES[text.lower()] if text.lower() in _TRUTH_VALUES else float(text)
    except ValueError:
        return text


def _first_gap(X: Any) -> str:
    if not isinstance(X, pd.DataFrame | np.ndarray) or X.ndim != 2:
        return ""
    frame = pd.DataFrame(X)
    gaps = (frame.isna() | frame.isin([np.inf, -np.inf])).to_numpy()
    if not gaps.any():
        return ""
    row, column = divmod(int(gaps.argmax()), gaps.shape[1])
    return f" Data row {row + 1:,}, column {frame.columns[column]!r} is empty, NaN or infinite."
