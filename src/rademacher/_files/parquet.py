"""Parquet, a batch of rows at a time, whatever the size of its row groups."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from rademacher._errors import InputError
from rademacher._files import limits
from rademacher._files.source import Source
from rademacher._sample.cells import NESTED, objects
from rademacher._tables.arrow import column_from_arrow
from rademacher._tables.frame import Frame, refuse_twin_names

_BATCH_BYTES = 64 << 20
_LEAST_BATCH_ROWS, _MOST_BATCH_ROWS = 256, 1 << 19
_BUFFER_BYTES = 1 << 16


def read_parquet(source: Source, row_groups: Sequence[int] | None = None) -> Iterator[Frame]:
    with _opened(source) as file:
        schema = file.metadata.schema.to_arrow_schema()
        names = schema.names
        refuse_twin_names(source.name, names)
        flat = {field.name: field.type for field in schema if not pa.types.is_nested(field.type)}
        groups = range(file.metadata.num_row_groups) if row_groups is None else row_groups
        texts = [name for name, kind in flat.items() if _is_text(kind)]
        row_bytes = sum(map(_bytes_to_decode, flat.values())) + file.widest_texts(texts, groups)
        batches = file.reader().iter_batches(
            min(max(_BATCH_BYTES // max(1, row_bytes), _LEAST_BATCH_ROWS), _MOST_BATCH_ROWS),
            list(groups),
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
    with _opened(source) as file:
        return [group.num_rows for group in file.row_groups()]


@dataclass(frozen=True, slots=True)
class _File:
    name: str
    size: int
    # A path or a stream.
    where: Any
    metadata: Any

    def reader(self, **options: Any) -> Any:
        return pq.ParquetFile(
            self.where,
            metadata=self.metadata,
            buffer_size=_BUFFER_BYTES,
            pre_buffer=False,
            **options,
        )

    def row_groups(self) -> list[Any]:
        return list(map(self.metadata.row_group, range(self.metadata.num_row_groups)))

    def check_limits(self) -> None:
        width, groups = self.metadata.num_columns, self.row_groups()
        limits.check_columns(self.name, width)
        self._check_expansion(sum(abs(group.total_byte_size) for group in groups))
        # Runs of one value take almost no room, but each row costs a key and each cell a bit.
        self._check_expansion(sum(abs(group.num_rows) for group in groups) * (8 + width // 8))

    def _check_expansion(self, expanded: int) -> None:
        remedy = "If it is a real table, save it as CSV."
        limits.check_expansion(self.name, expanded, self.size, limits.MAX_PARQUET_RATIO, remedy)

    def widest_texts(self, texts: list[str], row_groups: Sequence[int]) -> int:
        """Return how many bytes a row can take from dictionaries, which store each text once."""
        if not texts:
            return 0
        reader, schema = self.reader(read_dictionary=texts), self.metadata.schema
        leaves = {schema.column(leaf).path: leaf for leaf in range(len(schema))}
        widest = expanded = 0
        for position in row_groups:
            group = self.metadata.row_group(position)
            coded = [n for n in texts if "DICTIONARY" in "".join(group.column(leaves[n]).encodings)]
            for first_row in islice(reader.iter_batches(1, [position], coded), bool(coded)):
                lengths = [
                    column_from_arrow(pc.binary_length(c.dictionary)) for c in first_row.columns
                ]
                widest = max(widest, sum(int(sizes.max(initial=0)) for sizes in lengths))
                expanded += group.num_rows * sum(
                    int(sizes.mean()) for sizes in lengths if len(sizes)
                )
            self._check_expansion(expanded)
        return widest


@contextmanager
def _opened(source: Source) -> Iterator[_File]:
    with source.open() as stream:
        try:
            where = source.path if source.is_file else stream
            file = _File(source.name, stream.seek(0, os.SEEK_END), where, pq.read_metadata(where))
            file.check_limits()
            yield file
        except InputError:
            raise
        except (pa.ArrowException, ValueError, OverflowError) as error:
            raise InputError(
                f"Cannot read {source.name} as Parquet: {str(error).strip(' .')[:200]}. Copy or "
                "export it again."
            ) from None


@cache
def _bytes_to_decode(kind: Any) -> int:
    """Small integers take four bytes, any cell two for its null flag, and text an object."""
    if pa.types.is_null(kind) or not pa.types.is_primitive(kind):
        return 64
    return max(4, kind.bit_width // 8) + 2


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
