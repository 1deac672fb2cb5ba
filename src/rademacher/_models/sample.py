"""Labelled rows, checked once: what `certify` and `CertifiedSearch` both start from."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rademacher._certificate.premises import checked, independent_sample
from rademacher._certificate.record import Premise
from rademacher._errors import InputError, NotCertifiableError
from rademacher._models.ids import find_ids, without_columns
from rademacher._plurals import counted
from rademacher._tables.digests import joint_digests, refuse_copies, row_digests
from rademacher._tables.distinct import DistinctKeys
from rademacher._tables.randomness import Keys, keys_of, positions, row_uniforms
from rademacher._tables.sparse import is_sparse


@dataclass(frozen=True, eq=False, kw_only=True)
class Sample:
    """Rows and their labels. A unit is a group where there are groups, and otherwise a row."""

    # A pandas frame or series, an array, a CSR matrix, or a list of documents.
    X: Any
    y: NDArray[Any]
    # Each row's group, else its id, else its position. Random splits are keyed by these.
    keys: Keys
    grouped: bool
    # Of each row's features.
    digests: Keys
    # The positions of features that look like ids. Rows that differ only there are equal.
    id_columns: tuple[int, ...] = ()
    notes: tuple[str, ...] = ()
    reading: Mapping[str, Any] = field(default_factory=dict)

    @property
    def unit(self) -> Literal["rows", "groups"]:
        return "groups" if self.grouped else "rows"

    @property
    def n(self) -> int:
        """The number of units."""
        return len(self.units[1])

    @cached_property
    def units(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Each row's unit, numbered in the order of their keys, and each unit's size."""
        _, unit, sizes = np.unique(self.keys, return_inverse=True, return_counts=True)
        return unit, sizes

    @cached_property
    def labelled_digests(self) -> Keys:
        """A digest of each row's features and label."""
        return joint_digests(self.digests, row_digests(self.y))

    @cached_property
    def bare_digests(self) -> Keys:
        """A digest of each row's features, ids aside."""
        if not self.id_columns:
            return self.digests
        return row_digests(without_columns(self.X, self.id_columns))

    @cached_property
    def contents(self) -> Keys:
        """A digest of each row's features and label, ids aside: what a copy shares."""
        if not self.id_columns:
            return self.labelled_digests
        return joint_digests(self.bare_digests, row_digests(self.y))

    def counted(self, units: int) -> str:
        return counted(units, self.unit[:-1])

    def uniforms(self, seed: int, purpose: str) -> NDArray[np.float64]:
        """Return a random number in [0, 1) for each row, shared by the rows of a group."""
        return row_uniforms(self.keys, seed, purpose)

    def take(self, rows: NDArray[Any]) -> "Sample":
        """Return the rows picked by a mask or by positions."""
        at = np.flatnonzero(rows) if rows.dtype == bool else rows
        X = take_rows(self.X, at)
        return replace(self, X=X, y=self.y[at], keys=self.keys[at], digests=self.digests[at])

    def unit_means(self, values: NDArray[Any]) -> NDArray[np.float64]:
        """Average one value per row within each unit, in the order of the units' keys."""
        unit, sizes = self.units
        return np.bincount(unit, values) / sizes

    def repeated(self) -> int:
        """Count the rows that repeat another row, label and all."""
        return int(np.sum(np.diff(np.sort(self.contents)) == 0))

    def originals(self) -> NDArray[np.bool_]:
        """Mark each distinct row in one unit only: of those that hold it, the least by key."""
        if not self.repeated():
            return np.ones(len(self.y), dtype=bool)
        distinct, content = np.unique(self.contents, return_inverse=True)
        least = np.full(len(distinct), np.iinfo(np.uint64).max, np.uint64)
        np.minimum.at(least, content, self.keys)
        return self.keys == least[content]

    def fingerprint(self) -> str:
        """Return a digest of the rows. Where they have ids, their order plays no part."""
        rows = joint_digests(self.labelled_digests, self.keys)
        return hashlib.sha256(np.sort(rows).astype("<u8").tobytes()).hexdigest()[:32]

    def premises(self) -> list[Premise]:
        return [
            independent_sample(grouped=self.grouped),
            checked(repeats_in_words(self.repeated(), len(self.y), "another row")),
        ]


def repeats_in_words(repeats: int, rows: int, of_what: str) -> str:
    return f"Of the {counted(rows, 'row')}, {repeats:,} repeat{'s' * (repeats == 1)} {of_what}."


def as_sample(
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    independent: bool = False,
    timed: bool = False,
    notes: Sequence[str] = (),
    reading: Mapping[str, Any] | None = None,
) -> Sample:
    """Check the rows, and refuse those that are plainly not independent draws.

    `groups` is a label for each row, or the name of a column, which then is no feature. `timed`,
    `notes` and `reading` are what a file's reader found.
    """
    X, groups = split_off_groups(as_rows(X), groups)
    labels = one_per_row(y, "y", X)
    if groups is None:
        keys = _row_keys(X, len(labels))
    else:
        keys = keys_of(one_per_row(groups, "groups", X))
    sample = Sample(
        X=X,
        y=labels,
        keys=keys,
        grouped=groups is not None,
        digests=row_digests(X),
        notes=tuple(notes),
        reading=reading or {},
    )
    if independent:
        return sample
    if timed or is_timed(X) or is_timed(y):
        raise NotCertifiableError(
            "The rows are indexed by time, and a guarantee needs independent rows. For a time "
            "series, give each model's per-row losses to the block bootstrap (compare "
            '--method bootstrap, or compare(method="bootstrap")), which is approximate. If the '
            "rows are independent draws, declare it with --independent, or independent=True."
        )
    distinct = np.unique(sample.labelled_digests, return_index=True)[1]
    if id_columns := find_ids(X, labels, distinct, sample.reading.get("keep", ())):
        sample = replace(sample, id_columns=tuple(id_columns))
    if not sample.grouped:
        refuse_copies(
            sample.repeated(), len(labels), "another row" + ", ids aside" * bool(id_columns)
        )
    return sample


def as_rows(X: Any) -> Any:
    """Return features in one of the few forms that a `Sample` holds."""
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


def take_rows(X: Any, at: NDArray[Any]) -> Any:
    if isinstance(X, list):
        return [X[row] for row in at]
    return X.iloc[at] if hasattr(X, "iloc") else X[at]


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


def _row_keys(X: Any, rows: int) -> Keys:
    index = _index_of(X)
    # An unnamed index that repeats is what stacking frames leaves behind, and holds no ids.
    if index is None or not (index.is_unique or any(index.names)):
        return positions(0, rows)
    keys = keys_of(index.to_numpy())
    DistinctKeys.of(keys).refuse_repeats("X", index.name, index)
    return keys
