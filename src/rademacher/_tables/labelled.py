"""Features and labels, as a model takes them, made into a sample."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rademacher._errors import InputError
from rademacher._plurals import counted
from rademacher._sample.distinct import DistinctKeys
from rademacher._sample.randomness import keys_of
from rademacher._sample.sample import Block, Layout, MemorySample
from rademacher._sample.sparse import is_sparse


def labelled_sample(X: Any, y: Any, *, groups: Any = None, **found: Any) -> MemorySample:
    """Return features and labels as a sample.

    `groups` is a label for each row, or the name of a column, which then is no feature. `found`
    is what a file's reader knows of the `Layout`.
    """
    X, groups = split_off_groups(as_rows(X), groups)
    keys = None if groups is None else keys_of(one_per_row(groups, "groups", X))
    block = Block(X, groups=keys, labels=one_per_row(y, "y", X))
    if groups is None:
        _refuse_repeated_ids(X)
    found["timed"] = found.get("timed", False) or is_timed(X) or is_timed(y)
    found.setdefault("source", "X")
    group_column = None if groups is None else "groups="
    return MemorySample(Layout((), group_column=group_column, features=True, **found), block)


def as_rows(X: Any) -> Any:
    """Return features in one of the few forms that a `MemorySample` holds."""
    if is_sparse(X):
        X = X.tocsr()
    elif hasattr(X, "to_pandas"):
        X = X.to_pandas()
    elif isinstance(X, list | tuple) and X and isinstance(X[0], str | bytes | Mapping):
        return list(X)
    elif not isinstance(X, pd.DataFrame | pd.Series):
        X = _as_array(X, "X")
    if X.ndim == 0 or 0 in X.shape:
        raise InputError(f"X holds no rows of features: its shape is {X.shape}. Give some.")
    return X


def split_off_groups(X: Any, groups: Any) -> tuple[Any, Any]:
    """Where `groups` names a column, return the other columns and that one."""
    if not isinstance(groups, str):
        return X, groups
    if not isinstance(X, pd.DataFrame) or groups not in X.columns:
        raise InputError(f"X has no column {groups!r}. Pass groups= a label for each row.")
    return X.drop(columns=groups), X[groups]


def one_per_row(values: Any, name: str, X: Any) -> NDArray[Any]:
    """Return labels or groups as a vector that lines up with `X` and has no gap."""
    rows = len(X) if isinstance(X, list) else X.shape[0]
    vector = _as_array(values, name)
    if vector.shape not in ((rows,), (rows, 1)):
        raise InputError(
            f"X has {counted(rows, 'row')}, but {name} has the shape {vector.shape}. Give one "
            "value per row."
        )
    own, theirs = _index_of(values), _index_of(X)
    differ = own is not None and theirs is not None and not own.equals(theirs)
    if differ and own.isin(theirs).all():
        raise InputError(
            f"{name} has the same index as X, in another order. Pass {name}.loc[X.index] to match "
            f"them by index, or {name}.to_numpy() to match them by position."
        )
    vector = vector.reshape(rows)
    missing = ~np.isfinite(vector) if vector.dtype.kind == "f" else pd.isna(vector)
    if missing.any():
        raise InputError(
            f"{name}, data row {missing.argmax() + 1:,}: the value is missing, NaN or infinite "
            f"({missing.sum():,} in all). Fill it in: dropping rows could bias the result."
        )
    return vector


def _as_array(values: Any, name: str) -> NDArray[Any]:
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError(f"The rows of {name} differ in length. Give a table.") from None
    # NumPy would turn the numbers, and any NaN, in a mixed list into text.
    mixed = array.dtype.kind == "U" and isinstance(values, list | tuple)
    return np.asarray(values, dtype=object) if mixed else array


def _index_of(data: Any) -> Any:
    return data.index if isinstance(data, pd.DataFrame | pd.Series) else None


def is_timed(data: Any) -> bool:
    index = _index_of(data)
    if index is None:
        return False
    times = ("datetime64", "datetime", "date", "period", "timedelta64", "timedelta")
    return any(level.inferred_type in times for level in getattr(index, "levels", [index]))


def _refuse_repeated_ids(X: Any) -> None:
    index = _index_of(X)
    # An unnamed index that repeats is what stacking frames leaves behind, and holds no ids.
    if index is not None and any(index.names):
        DistinctKeys.of(keys_of(index.to_numpy())).refuse_repeats("X", index.name, index)
