"""The data frames, series and dicts of any library, as a `Frame`."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from numbers import Integral
from os import PathLike
from typing import Any

import narwhals as nw
import numpy as np
from narwhals.dependencies import get_pandas, get_pyarrow
from numpy.typing import NDArray

from rademacher._audit.times import holds_times
from rademacher._errors import InputError
from rademacher._sample.cells import Column, column_of, objects, shown
from rademacher._sample.sample import Name, refuse_empty
from rademacher._tables.frame import Frame, as_kernel_type

# In a frame with fewer rows, copying its columns at once is quicker than viewing each.
_ROWS_TO_VIEW = 5000


def frame_of(data: Any, source: str) -> Frame | None:
    """Return named columns as a frame, or None for anything else, such as an array.

    The index of a pandas object becomes the last column.
    """
    if is_pandas(data):
        return _from_pandas(data.to_frame() if data.ndim == 1 else data, source)
    if isinstance(data, list | tuple) and data and all(isinstance(r, Mapping) for r in data):
        names = dict.fromkeys(name for record in data for name in record)
        data = {name: [record.get(name) for record in data] for name in names}
    if isinstance(data, np.ndarray) and data.dtype.names:
        data = {name: data[name] for name in data.dtype.names}
    if isinstance(data, Mapping):
        return _from_mapping(data, source)
    if (pa := get_pyarrow()) is None or not isinstance(data, pa.Table | pa.RecordBatch):
        native = nw.from_native(data, pass_through=True, allow_series=True)
        if isinstance(native, nw.Series):
            native = native.alias(native.name or "0").to_frame()
        if isinstance(native, nw.LazyFrame):
            native = native.collect()
        if not isinstance(native, nw.DataFrame):
            return None
        data = native.to_arrow()
    return from_arrow(data, source)


def matrix_of(data: Any, source: str) -> NDArray[Any]:
    """Return rows by columns of numbers. An array that is one already is not copied."""
    if isinstance(data, str | PathLike):
        raise InputError(
            f"Got a path for {source}; pass a table, such as read_results({str(data)!r})."
        )
    try:
        values = data.toarray() if hasattr(data, "toarray") else np.asanyarray(data)
    except (ValueError, TypeError):
        raise InputError(
            f"{source} is not a table: its rows differ in length, or it is no array at all. Give "
            "every example one value for each candidate."
        ) from None
    if values.ndim not in (1, 2):
        raise InputError(
            f"Got {source} of type {type(data).__name__} and shape {values.shape}; pass a table "
            "with one row per example and one column per candidate."
        )
    if values.size == 0:
        refuse_empty(source)
    if np.ma.is_masked(values):
        values = np.where(values.mask, np.nan if values.dtype.kind in "biuf" else None, values)
    values = np.asarray(values).reshape(len(values), -1)
    if values.dtype.kind in "biuf":
        return as_kernel_type(values)
    if values.dtype.kind in "cmM":
        raise InputError(f"{source} holds values of type {values.dtype}; pass real numbers.")
    names = range(values.shape[1])
    return Frame(source, names, [vector_of(column, source) for column in values.T]).matrix(names)


def is_pandas(data: Any) -> bool:
    return (pd := get_pandas()) is not None and isinstance(data, pd.DataFrame | pd.Series)


def from_arrow(table: Any, source: str) -> Frame:
    from rademacher._tables.arrow import column_from_arrow

    return Frame(source, table.schema.names, list(map(column_from_arrow, table.columns)))


def vector_of(data: Any, what: str) -> Column:
    """Return a sequence, an array or a series as one column."""
    if (pd := get_pandas()) is not None and isinstance(data, pd.MultiIndex):
        return objects([" / ".join(map(str, labels)) for labels in data])
    if pd is not None and isinstance(data, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        return _from_series(pd.Series(data, copy=False))
    if isinstance(data, Sequence) and not isinstance(data, str | bytes):
        return _from_objects(objects(data))
    if type(data).__module__.startswith("dask"):
        return vector_of(data.compute(), what)
    frame = None if isinstance(data, np.ndarray) else frame_of(data, what)
    if frame is not None and len(frame.columns) == 1 + (frame.index is not None):
        return frame.columns[0]
    array = np.asanyarray(data)
    if array.ndim == 0 or array.size != len(array):
        raise InputError(f"Got {what} of shape {array.shape}; pass one value for each row.")
    array = array.reshape(-1)
    if np.ma.is_masked(array):
        return column_of(array.tolist())
    return (
        np.asarray(array) if array.dtype.kind in "biufmM" else _from_objects(array.astype(object))
    )


def _from_objects(cells: Column) -> Column:
    if (pd := get_pandas()) is not None:
        cells = np.where(pd.isna(cells), objects([None]), cells)
    return column_of(cells.tolist())


def _from_mapping(data: Mapping[Any, Any], source: str) -> Frame:
    series = [column for column in data.values() if is_pandas(column) and column.ndim == 1]
    if series and len(series) == len(data):
        try:
            return _from_pandas(get_pandas().DataFrame(dict(data), copy=False), source)
        except (ValueError, TypeError):
            raise InputError(
                f"The series in {source} cannot be matched by index. Give them one index."
            ) from None
    if any(not column.index.equals(series[0].index) for column in series):
        raise InputError(f"The series in {source} have different indexes. Give them one index.")
    columns = [
        vector_of(cells, f"column {shown(name)} of {source}") for name, cells in data.items()
    ]
    for name, column in zip(data, columns, strict=True):
        if len(column) != len(columns[0]):
            raise InputError(
                f"{source}: column {shown(name)} has {len(column):,} values, and the first has "
                f"{len(columns[0]):,}. Give every column one value for each example."
            )
    return Frame(source, list(map(_name_of, data)), columns)


def _from_pandas(data: Any, source: str) -> Frame:
    columns: list[Column] = []
    matrices: dict[int, NDArray[Any]] = {}
    for dtype, run in groupby(data.dtypes.tolist()):
        part = data.iloc[:, len(columns) : len(columns) + len(list(run))]
        plain = isinstance(dtype, np.dtype) and dtype.kind in "biuf"
        if plain and (len(part) < _ROWS_TO_VIEW or _is_one_matrix(part)):
            matrices[len(columns)] = matrix = part.to_numpy()
            columns.extend(matrix.T)
        else:
            columns.extend(_from_series(series) for _, series in part.items())
    index = data.index
    times = [n for n in range(index.nlevels) if index.nlevels > 1 and _is_time_level(index, n)]
    names = [*map(_name_of, data.columns), *(f"{index.names[n] or 'time'} (index)" for n in times)]
    columns += [vector_of(index.get_level_values(n), source) for n in times]
    index_name = "" if index.name is None or index.name in names else _name_of(index.name)
    columns.append(vector_of(index, source))
    return Frame(source, [*names, index_name], columns, index=len(names), matrices=matrices)


def _is_time_level(index: Any, level: int) -> bool:
    return holds_times(vector_of(index.levels[level], "the index"), index.names[level] or "")


def _is_one_matrix(part: Any) -> bool:
    return np.may_share_memory(part.iloc[:1].to_numpy(), part.iloc[:, 0].to_numpy())


def _from_series(series: Any) -> Column:
    pd = get_pandas()
    if isinstance(series.dtype, pd.PeriodDtype):
        series = series.dt.to_timestamp()
    if isinstance(series.dtype, pd.DatetimeTZDtype):
        series = series.dt.tz_convert(None)
    if isinstance(series.array, pd.arrays.ArrowExtensionArray):
        from rademacher._tables.arrow import column_from_arrow

        return column_from_arrow(series.array.__arrow_array__())
    values = series.to_numpy()
    return values if values.dtype.kind in "biufmM" else _from_objects(values.astype(object))


def _name_of(name: Any) -> Name:
    if isinstance(name, tuple):
        return " / ".join(str(part) for part in name if part != "")
    return int(name) if isinstance(name, Integral) and not isinstance(name, bool) else str(name)
