"""Telling a file's format from its first bytes, and reading it as frames."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from rademacher._errors import InputError
from rademacher._files import limits
from rademacher._files.options import TableOptions
from rademacher._files.parts import ParquetFiles
from rademacher._files.source import Source, Text, is_parquet, is_path
from rademacher._sample.numerals import Numerals
from rademacher._sample.sample import refuse_empty
from rademacher._tables.frame import Frame
from rademacher._tables.native import frame_of

# xls, bzip2, xz, zstd, npy, Feather, PDF, HDF5, pickle, SQLite, and gzipped Parquet or zip.
_OTHER_FORMATS = re.compile(
    rb"\xd0\xcf\x11\xe0|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|\x93NUMPY|ARROW1|%PDF|\x89HDF"
    rb"|\x80[\x02-\x05]|SQLite format|PAR1\x15|PK\x03\x04"
)
_JSON = re.compile(rb'\s*(\[\s*)?\{\s*["}]')
_FRAME = "the frame"
_JSON_SUFFIXES = {".json", ".jsonl", ".ndjson"}


class FrameReader:
    """Reads a path, Parquet files or a data frame from the start on each call."""

    def __init__(
        self,
        data: Any,
        options: TableOptions,
        as_text: Collection[str | None] = (),
        *,
        percentage_points: bool = False,
    ) -> None:
        """`as_text` names further columns of labels, which are kept as written."""
        self.data = (ParquetFiles.of([data]) or Source(Path(data))) if is_path(data) else data
        self._options, self._percentage_points = options, percentage_points
        self._labels = [
            name for name in (options.get("id"), options.get("group"), *as_text) if name
        ]

    def __call__(self) -> Iterator[Frame]:
        """Yield frames that have rows, and at least one."""
        if isinstance(self.data, ParquetFiles):
            name, frames = self.data.name, map(_within_limits, self.data.frames())
        elif isinstance(self.data, Source):
            name = self.data.name
            frames = map(_within_limits, _by_format(self.data, self._options, self._labels))
        else:
            name, frames = _FRAME, map(_in_memory, [self.data])
        empty = True
        for frame in filter(len, frames):
            decimal = self._options.get("decimal") or frame.numerals.decimal
            yield replace(frame, numerals=Numerals(decimal, self._percentage_points))
            empty = False
        if empty:
            refuse_empty(name)


def _in_memory(data: Any) -> Frame:
    frame = frame_of(data, _FRAME)
    if frame is None:
        raise InputError(f"Got a {type(data).__name__} to read; pass a path or a data frame.")
    return frame


def _within_limits(frame: Frame) -> Frame:
    limits.check_columns(frame.source, len(frame.names))
    for cells in (frame.names, *(c.tolist() for c in frame.columns if c.dtype.hasobject)):
        texts: Iterator[Any] = filter(str.__instancecheck__, cells)
        if max(map(len, texts), default=0) > limits.MAX_CELL_CHARACTERS:
            limits.refuse_long_cell(frame.source)
    return frame


def _by_format(source: Source, options: TableOptions, as_text: list[str]) -> Iterator[Frame]:
    with source.open() as file:
        parquet = is_parquet(file)
        file.seek(0)
        workbook = file.read(4) == b"PK\3\4"
    if parquet:
        from rademacher._files.parquet import read_parquet

        return read_parquet(source)
    if workbook:
        from rademacher._files.workbook import read_workbook

        return read_workbook(source, options)
    if _OTHER_FORMATS.match(next(source.pieces(16), b"")):
        raise InputError(
            f"{source.name} is in a format that is not read. Save it as CSV, JSON Lines (either "
            "may be gzipped), xlsx or Parquet."
        )
    text = Text(source, options.get("encoding"))
    suffix = Path(source.path.name.lower().removesuffix(".gz")).suffix
    if suffix in _JSON_SUFFIXES or _JSON.match(next(text.pieces(), b"")):
        from rademacher._files.json_lines import read_json_lines

        return read_json_lines(text)
    from rademacher._files.delimited import read_delimited

    return read_delimited(text, options, as_text)
