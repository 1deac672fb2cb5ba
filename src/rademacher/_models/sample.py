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
        return int(np.sum(np.diff(np.sort(self.labelled_digests)) == 0))

    def originals(self) -> NDArray[np.bool_]:
        """Mark each distinct row once: of equal rows, the one with the least key."""
        order = np.lexsort((self.keys, self.labelled_digests))
        marked = np.ones(len(order), dtype=bool)
        marked[order[1:]] = np.diff(self.labelled_digests[order]) != 0
        return marked

    def fingerprint(self) -> str:
        """Return a digest of the rows. Where they have ids, their order plays no part."""
        rows = joint_digests(self.labelled_digests, self.keys)
        return hashlib.sha256(np.sort(rows).astype("<u8").tobytes()).hexdigest()[:32]

    def premises(self) -> list[Premise]:
        return [
            independent_sample(grouped=self.grouped),
            checked(f"Of the {len(self.y):,} rows, {self.repeated():,} repeat another row."),
        ]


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
    if not independent:
        if timed or is_timed(X) or is_timed(y):
            raise NotCertifiableError(
                "The rows are indexed by time, and a guarantee needs independent rows. For a time "
                "series, give each model's per-row losses to the block bootstrap (compare "
                '--method bootstrap, or compare(method="bootstrap")), which is approximate. If the '
                "rows are independent draws, declare it with --independent, or independent=True."
            )
        if not sample.grouped:
            refuse_copies(sample.repeated(), len(labels), "another row")
    return sample


def refuse_counters(sample: Sample) -> None:
    """Refuse a row number among the features that gives the labels away, as in a sorted table."""
    X, n = sample.X, len(sample.y)
    if not isinstance(X, pd.DataFrame | np.ndarray) or X.ndim != 2 or n < 30:
        return
    frame = pd.DataFrame(X, copy=False)
    head = frame.iloc[:30].select_dtypes("number")
    whole = (head.to_numpy(np.float64, na_value=np.nan) % 1 == 0).all(axis=0)
    for name in head.columns[whole & ~head.columns.duplicated(keep=False)]:
        values = frame[name].to_numpy(np.float64, na_value=np.nan)
        # Independent whole numbers this crowded would collide, but for a chance of e^-10.
        crowded = np.ptp(values) < n * (n - 1) / 20 and (values % 1 == 0).all()
        if crowded and len(np.unique(values)) == n and _comes_in_runs(sample.y[values.argsort()]):
            raise NotCertifiableError(
                f"Column {name!r} looks like a row number, and the labels follow it. A model can "
                "learn that here and be useless on new rows. Leave the column out, or make it the "
                "frame's index. If it is a real feature, declare that with independent=True."
            )


def _comes_in_runs(labels: NDArray[Any]) -> bool:
    """Say whether neighbours agree far more often than they would in a random order."""
    codes, distinct = pd.factorize(labels)
    if len(distinct) > len(codes) / 2 and labels.dtype.kind in "iuf":
        codes = (labels > np.median(labels)).astype(np.intp)
    by_chance = np.sum((np.bincount(codes) / len(codes)) ** 2)
    excess = np.mean(codes[1:] == codes[:-1]) - by_chance
    return bool(excess > 4 * np.sqrt(by_chance * (1 - by_chance) / len(codes)))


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
            f"X has {rows:,} rows, but {name} has the shape {vector.shape}. Give one value per row."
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
