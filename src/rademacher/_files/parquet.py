"""Parquet, a batch of rows at a time, whatever the size of its row groups."""

from collections.abc import Iterator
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

_BATCH_BYTES = 1 << 26
_LEAST_BATCH_ROWS, _MOST_BATCH_ROWS = 512, 1 << 20
_BUFFER_BYTES = 1 << 16
# Runs of one value take almost no room, so the cells are limited as well as the bytes.
_CELLS_PER_BYTE = 8


def read_parquet(source: Source) -> Iterator[Frame]:
    with source.open() as stream:
        try:
            yield from _frames(
                source.path if source.is_file else stream, source.name, stream.seek(0, 2)
            )
        except InputError:
            raise
        except (pa.ArrowException, ValueError, OverflowError) as error:
            raise InputError(
                f"Cannot read {source.name} as Parquet: {str(error).strip()[:200]} "
                "Copy or export it again."
            ) from None


def _frames(where: Any, name: str, size: int) -> Iterator[Frame]:
    metadata = pq.read_metadata(where)
    _check_limits(metadata, name, size)
    schema = metadata.schema.to_arrow_schema()
    names, kinds = schema.names, schema.types
    refuse_twin_names(name, names)
    flat = {n: kind for n, kind in zip(names, kinds, strict=True) if not pa.types.is_nested(kind)}
    # A dictionary keeps a long text from being copied for each row that repeats it.
    texts = [n for n, kind in flat.items() if _is_text(kind)]
    row_bytes = sum(
        max(1, kind.bit_width // 8) if pa.types.is_primitive(kind) and kind != pa.null() else 64
        for kind in flat.values()
    )
    batch_rows = min(max(_BATCH_BYTES // max(row_bytes, 1), _LEAST_BATCH_ROWS), _MOST_BATCH_ROWS)
    start, index = 0, _index_of(schema)
    with pq.ParquetFile(
        where, metadata=metadata, read_dictionary=texts, buffer_size=_BUFFER_BYTES, pre_buffer=False
    ) as file:
        for batch in file.iter_batches(
            batch_rows, columns=None if len(flat) == len(names) else list(flat)
        ):
            read = dict(zip(batch.schema.names, map(column_from_arrow, batch.columns), strict=True))
            unread = np.broadcast_to(objects([NESTED]), len(batch))
            yield Frame(name, names, [read.get(n, unread) for n in names], start, index)
            start += len(batch)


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
    groups = [metadata.row_group(position) for position in range(metadata.num_row_groups)]
    cells = sum(abs(group.num_rows) for group in groups) * metadata.num_columns
    expanded = max(sum(abs(group.total_byte_size) for group in groups), cells // _CELLS_PER_BYTE)
    remedy = "If it is a real table, save it as CSV."
    limits.check_expansion(name, expanded, size, limits.MAX_PARQUET_RATIO, remedy)
