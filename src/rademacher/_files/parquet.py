"""Parquet, a batch of rows at a time, whatever the size of its row groups."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from rademacher._errors import InputError
from rademacher._files import limits
from rademacher._files.source import Source
from rademacher._tables.arrow import column_from_arrow
from rademacher._tables.cells import NESTED, objects
from rademacher._tables.frame import Frame, refuse_twin_names

_BATCH_BYTES = 40 << 20
_LEAST_BATCH_ROWS, _MOST_BATCH_ROWS = 512, 1 << 19
_BUFFER_BYTES = 1 << 16
# Runs of one value take almost no room, so the cells are limited as well as the bytes.
_CELLS_PER_BYTE = 8


def read_parquet(source: Source, row_groups: Sequence[int] | None = None) -> Iterator[Frame]:
    with _opened(source) as (where, metadata):
        schema = metadata.schema.to_arrow_schema()
        names = schema.names
        refuse_twin_names(source.name, names)
        flat = {field.name: field.type for field in schema if not pa.types.is_nested(field.type)}
        fitting = _BATCH_BYTES // max(1, sum(map(_bytes_to_decode, flat.values())))
        batches = pq.ParquetFile(
            where,
            metadata=metadata,
            # A dictionary keeps a long text from being copied for each row that repeats it.
            read_dictionary=[name for name, kind in flat.items() if _is_text(kind)],
            buffer_size=_BUFFER_BYTES,
            pre_buffer=False,
        ).iter_batches(
            min(max(fitting, _LEAST_BATCH_ROWS), _MOST_BATCH_ROWS),
            row_groups,
            None if len(flat) == len(names) else list(flat),
        )
        start, index = 0, _index_of(schema)
        for batch in batches:
            read = dict(zip(flat, map(column_from_arrow, batch.columns), strict=True))
            unread = np.broadcast_to(objects([NESTED]), len(batch))
            columns = [read.get(name, unread) for name in names]
            yield Frame(source.name, names, columns, start, index, typed=True)
            start += len(batch)


def row_group_sizes(source: Source) -> list[int]:
    with _opened(source) as (_, metadata):
        return [group.num_rows for group in _row_groups(metadata)]


@contextmanager
def _opened(source: Source) -> Iterator[tuple[Any, Any]]:
    """Yield what pyarrow should read and its metadata, once that is known to be within limits."""
    with source.open() as stream:
        try:
            where = source.path if source.is_file else stream
            metadata = pq.read_metadata(where)
            _check_limits(metadata, source.name, stream.seek(0, os.SEEK_END))
            yield where, metadata
        except InputError:
            raise
        except (pa.ArrowException, ValueError, OverflowError) as error:
            raise InputError(
                f"Cannot read {source.name} as Parquet: {str(error).strip(' .')[:200]}. Copy or "
                "export it again."
            ) from None


def _row_groups(metadata: Any) -> list[Any]:
    return [metadata.row_group(position) for position in range(metadata.num_row_groups)]


@cache
def _bytes_to_decode(kind: Any) -> int:
    """Parquet keeps small integers in four bytes, and text becomes Python objects."""
    if pa.types.is_null(kind) or not pa.types.is_primitive(kind):
        return 64
    return max(4, kind.bit_width // 8)


@cache
def _is_text(kind: Any) -> bool:
    return kind in (
        pa.string(),
        pa.large_string(),
        pa.string_view(),
        pa.binary(),
        pa.large_binary(),
    )


def _index_of(schema: Any) -> int | None:
    """Return the position of the index that pandas saved, if it is one column."""
    saved = schema.pandas_metadata
    names = saved.get("index_columns") if isinstance(saved, dict) else None
    single = isinstance(names, list) and len(names) == 1 and names[0] in schema.names
    return schema.names.index(names[0]) if single and names else None


def _check_limits(metadata: Any, name: str, size: int) -> None:
    limits.check_columns(name, metadata.num_columns)
    groups = _row_groups(metadata)
    cells = sum(abs(group.num_rows) for group in groups) * metadata.num_columns
    expanded = max(sum(abs(group.total_byte_size) for group in groups), cells // _CELLS_PER_BYTE)
    remedy = "If it is a real table, save it as CSV."
    limits.check_expansion(name, expanded, size, limits.MAX_PARQUET_RATIO, remedy)
