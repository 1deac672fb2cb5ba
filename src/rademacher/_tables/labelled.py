"""Features and labels, as a model takes them, made into a sample."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rademacher._audit.times import holds_times, names_times
from rademacher._errors import InputError
from rademacher._sample.cells import label_keys, loosely
from rademacher._sample.distinct import DistinctKeys
from rademacher._sample.sample import Block, Layout, MemorySample
from rademacher._sample.sparse import is_sparse
from rademacher._tables.align import aligned, row_order
from rademacher._tables.frame import complete_keys
from rademacher._tables.native import is_pandas, vector_of


def labelled_sample(
    X: Any, y: Any, *, groups: Any = None, extras: Mapping[str, Any] | None = None, **found: Any
) -> MemorySample:
    """Return features and their labels, if `y` is not None, as a sample.

    `groups` is a label for each row, or the name of a column, which then is no feature. `found`
    is what a file's reader knows of the `Layout`.
    """
    X, groups = split_off_groups(as_rows(X), groups)
    keys, labels = None, None if y is None else one_per_row(y, "y", X)
    if groups is not None:
        keys = complete_keys(aligned(groups, "groups", X, by_position=True), "group")
    # An unnamed index that repeats is what stacking frames leaves behind, and holds no ids.
    elif is_pandas(X) and any(X.index.names) and not _is_timed(X):
        ids = label_keys(vector_of(X.index, "the index"))[0]
        DistinctKeys.of(ids).refuse_repeats("X", X.index.name, X.index)
    kept = {*map(loosely, found.get("reading", {}).get("keep", ()))}
    features = [name for name in _columns_of_times(X) if loosely(name) not in kept]
    if not found.get("timed") and (features or _is_timed(X) or _is_timed(y)):
        found["timed"] = True
        found["time_column"] = f"column {features[0]!r}" if features else "the index"
    found["group_column"] = None if groups is None else "groups="
    layout = Layout((), features=True, **{"source": "X", **found})
    return MemorySample(layout, Block(X, groups=keys, labels=labels, extras=extras or {}))


def as_rows(X: Any) -> Any:
    """Return features in one of the few forms that a `MemorySample` holds."""
    if is_sparse(X):
        X = X.tocsr()
    elif hasattr(X, "to_pandas"):
        X = X.to_pandas()
    elif isinstance(X, list | tuple) and X and isinstance(X[0], str | bytes | Mapping):
        return list(X)
    elif not is_pandas(X):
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
    """Return labels as a vector that lines up with `X` and has no gap. Their type is kept."""
    vector = _as_array(values, name)
    if vector.ndim == 0 or vector.size != len(vector):
        raise InputError(f"{name} has the shape {vector.shape}. Give one value per row.")
    row_order(values if is_pandas(values) else vector, name, X, by_position=True)
    vector = vector.reshape(-1)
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


def _is_timed(data: Any) -> bool:
    """Say whether a pandas object is indexed by time, at any level."""
    levels = map(data.index.get_level_values, range(data.index.nlevels)) if is_pandas(data) else ()
    return any(_holds_times(level, level.name or "") for level in levels)


def _columns_of_times(X: Any) -> list[Any]:
    # A duration is a measurement like any other.
    kinds = enumerate(zip(X.columns, X.dtypes, strict=True)) if isinstance(X, pd.DataFrame) else ()
    possible = [at for at, (name, t) in kinds if t.kind not in "biufm" or names_times(name)]
    return [X.columns[at] for at in possible if _holds_times(X.iloc[:, at], X.columns[at])]


def _holds_times(values: Any, name: Any) -> bool:
    first = values if values.dtype.kind in "biuf" else values.take(range(min(len(values), 100)))
    return holds_times(vector_of(first, "X"), name)
