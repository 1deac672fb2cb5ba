"""Ids among the features. A model can learn labels from them, and they hide copied rows."""

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rademacher._audit.ids import looks_like_ids
from rademacher._errors import NotCertifiableError
from rademacher._sample.cells import loosely
from rademacher._sample.sample import MemorySample
from rademacher._sample.sparse import is_sparse

_LEAST_ROWS = 30
_FIRST_ROWS = 200
_CLASSES_WATCHED = 10


def id_columns(sample: MemorySample) -> list[int]:
    """Return the positions of the features that look like ids."""
    return [position for position, _, _ in _id_features(sample, _distinct_rows(sample))]


def refuse_telling_ids(sample: MemorySample) -> None:
    """Refuse a feature that looks like an id, if the labels follow it."""
    if sample.block.labels is None:
        return
    rows = _distinct_rows(sample)
    for _, name, column in _id_features(sample, rows):
        if column.dtype != object and _follow_an_order(sample.y[rows][column.argsort()]):
            raise NotCertifiableError(
                f"Column {name!r} looks like a row number or an id, and the labels follow it. A "
                "model can learn that here and be useless on new rows. Leave the column out "
                "(--ignore), or make it the frame's index (--id). If it is a real feature, declare "
                "that with independent=True, or --keep NAME."
            )


def _distinct_rows(sample: MemorySample) -> NDArray[np.intp]:
    return np.unique(sample.digests, return_index=True)[1]


def _id_features(sample: MemorySample, rows: NDArray[np.intp]) -> Iterator[tuple[int, Any, Any]]:
    if getattr(sample.X, "ndim", 1) == 2 and len(rows) >= _LEAST_ROWS:
        kept = {*map(loosely, sample.layout.reading.get("keep", ()))}
        for position, name, column in _varied_columns(sample.X, rows):
            if loosely(name) not in kept and looks_like_ids(name, column):
                yield position, name, column


def without_columns(X: Any, positions: Collection[int]) -> Any:
    """Return `X` without some columns, unless none would be left."""
    if not positions or len(positions) == X.shape[1]:
        return X
    others = np.delete(np.arange(X.shape[1]), list(positions))
    return X.iloc[:, others] if isinstance(X, pd.DataFrame) else X[:, others]


def _varied_columns(X: Any, rows: NDArray[np.intp]) -> Iterator[tuple[int, Any, NDArray[Any]]]:
    """Yield the columns whose first cells seldom repeat, and are text or whole numbers."""
    positions = np.arange(X.shape[1])
    if is_sparse(X):
        filled = np.bincount(X.indices, minlength=X.shape[1])
        positions = positions[filled >= 0.8 * X.shape[0]]
        X = pd.DataFrame(X[:, positions].toarray(), columns=positions.tolist())
    frame = pd.DataFrame(X, copy=False)
    head = frame.iloc[rows[:_FIRST_ROWS]].infer_objects()
    worth_a_look = np.array([kind.kind not in "bc" for kind in head.dtypes], dtype=bool)
    numeric = np.array([kind.kind in "iuf" for kind in head.dtypes], dtype=bool)
    numbers = np.sort(head.iloc[:, numeric].to_numpy(np.float64, na_value=np.nan), axis=0)
    varied = (numbers[1:] > numbers[:-1]).mean(axis=0) >= 0.8
    worth_a_look[numeric] = varied & ~(np.floor(numbers) < numbers).any(axis=0)
    chosen = np.flatnonzero(worth_a_look)
    for at, (name, column) in zip(chosen, frame.iloc[:, chosen].items(), strict=True):
        if numeric[at]:
            cells = pd.to_numeric(column, errors="coerce").to_numpy(np.float64, na_value=np.nan)
        else:
            cells = column.to_numpy(object)
        yield int(positions[at]), name, cells[rows]


def _follow_an_order(labels: NDArray[Any]) -> bool:
    """Say whether labels come in runs, or drift, far more than they would in a random order."""
    codes, distinct = pd.factorize(labels)
    n = len(codes)
    if len(distinct) > n / 2 and labels.dtype.kind in "iuf":
        codes = (labels > np.median(labels)).astype(np.intp)
    shares = np.bincount(codes) / n
    by_chance = np.sum(shares**2)
    excess = np.mean(codes[1:] == codes[:-1]) - by_chance
    marks = [codes == code for code in shares.argsort()[-_CLASSES_WATCHED:]]
    if labels.dtype.kind in "iuf":
        marks.append(labels > np.median(labels))
    # Kolmogorov's statistic, which passes 2 about once in 1,500 random orders.
    drifts = any(abs(np.cumsum(m - m.mean())).max() > 2 * np.sqrt(n) * m.std() for m in marks)
    return drifts or bool(excess > 4 * np.sqrt(by_chance * (1 - by_chance) / n))
