"""Arrow's arrays as columns.

Their buffers are read directly, because pyarrow's own conversions import pandas.
"""

from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa

from rademacher._sample.cells import NESTED, Column, column_of, objects
from rademacher._tables.frame import end_to_end

# On fewer cells than this, sharing the repeated words saves less than it costs.
_CELLS_TO_ENCODE = 2000
_CELLS_WORTH_PANDAS = 10_000


def column_from_arrow(array: Any) -> Column:
    if not isinstance(array, pa.ChunkedArray):
        return _from_chunk(array)
    if array.num_chunks == 1:
        return _from_chunk(array.chunk(0))
    return end_to_end([_from_chunk(chunk) for chunk in array.chunks] or [np.empty(0)])


def _from_chunk(array: Any) -> Column:
    kind = array.type
    if len(array) == 0 or kind.id == pa.lib.Type_NA:
        return np.full(len(array), np.nan, np.float32)
    if (dtype := _numpy_type(kind)) is not None:
        return _from_buffers(array, dtype)
    if pa.types.is_dictionary(kind) and len(array.dictionary) > len(array):
        return _from_chunk(array.dictionary_decode())
    if pa.types.is_dictionary(kind):
        words = _from_chunk(array.dictionary)
        if array.null_count == 0:
            return words[_from_chunk(array.indices)]
        codes = np.nan_to_num(_from_chunk(array.indices), nan=-1).astype(np.intp)
        return end_to_end([words, objects([None])])[codes]
    if pa.types.is_decimal(kind):
        # By way of the digits, so that each is rounded once.
        return _from_chunk(array.cast(pa.string()).cast(pa.float64()))
    if pa.types.is_nested(kind):
        return objects([NESTED] * len(array))
    if pa.types.is_string_view(kind):
        return _from_chunk(array.cast(pa.large_string()))
    if kind not in (pa.string(), pa.large_string()):
        return column_of(array.to_pylist())
    if len(array) > _CELLS_TO_ENCODE and _repeats(array[:_CELLS_TO_ENCODE]):
        return _from_chunk(array.dictionary_encode())
    if len(array) > _CELLS_WORTH_PANDAS:
        return array.to_numpy(zero_copy_only=False)
    return objects(array.to_pylist())


def _repeats(array: Any) -> bool:
    return len(array.unique()) < len(array)


@cache
def _numpy_type(kind: Any) -> np.dtype[Any] | None:
    types = pa.types
    if types.is_boolean(kind):
        return np.dtype(bool)
    if types.is_integer(kind) or types.is_floating(kind):
        letter = "f" if types.is_floating(kind) else "i" if types.is_signed_integer(kind) else "u"
        return np.dtype(f"{letter}{kind.byte_width}")
    if types.is_timestamp(kind) or types.is_duration(kind):
        return np.dtype(f"{'M' if types.is_timestamp(kind) else 'm'}8[{kind.unit}]")
    if types.is_date(kind):
        return np.dtype("M8[D]" if types.is_date32(kind) else "M8[ms]")
    return None


def _from_buffers(array: Any, dtype: np.dtype[Any]) -> Column:
    validity, data = array.buffers()
    if dtype.kind == "b":
        values = _bits(data, array)
    else:
        stored = np.dtype(np.int32) if dtype.str.endswith("[D]") else dtype
        values = np.frombuffer(data, stored, len(array), array.offset * stored.itemsize)
        values = values.astype(dtype, copy=False)
    if array.null_count == 0:
        return values
    if dtype.kind in "mM":
        return np.where(_bits(validity, array), values, np.array("NaT", dtype))
    return np.where(_bits(validity, array), values, np.float32("nan"))


def _bits(buffer: Any, array: Any) -> Column:
    first, skipped = divmod(array.offset, 8)
    packed = np.frombuffer(buffer, np.uint8, offset=first)
    return np.unpackbits(packed, count=skipped + len(array), bitorder="little")[skipped:].view(bool)
