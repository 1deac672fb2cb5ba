"""Telling a file's format from its first bytes, and reading it as frames."""

import os
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from rademacher._errors import InputError
from rademacher._files import limits
from rademacher._files.options import TableOptions
from rademacher._files.source import Source, Text
from rademacher._tables.frame import Frame
from rademacher._tables.native import frame_of
from rademacher._tables.numerals import Numerals
from rademacher._tables.table import refuse_empty

# xls, bzip2, xz, zstd, npy, Feather, PDF, HDF5, pickle, SQLite, and gzipped Parquet or zip.
_OTHER_FORMATS = re.compile(
    rb"\xd0\xcf\x11\xe0|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|\x93NUMPY|ARROW1|%PDF|\x89HDF"
    rb"|\x80[\x02-\x05]|SQLite format|PAR1\x15|PK\x03\x04"
)
_JSON = re.compile(rb'\s*(\[\s*)?\{\s*["}]')
_JSON_SUFFIXES = {".json", ".jsonl", ".ndjson"}


def is_path(data: Any) -> bool:
    return isinstance(data, str | os.PathLike)


def frame_reader(
    data: Any,
    options: TableOptions,
    as_text: Collection[str | None] = (),
    *,
    percentage_points: bool = False,
) -> Callable[[], Iterator[Frame]]:
    """Return a function that reads a path, or a data frame, from the start. It yields some rows."""
    labels = [name for name in (options.get("id"), options.get("group"), *as_text) if name]
    source = Source(Path(data)) if is_path(data) else None

    def read() -> Iterator[Frame]:
        frames = _in_memory(data) if source is None else _in_file(source, options, labels)
        name, empty = "the frame" if source is None else source.name, True
        for frame in filter(len, frames):
            decimal = options.get("decimal") or frame.numerals.decimal
            yield replace(frame, numerals=Numerals(decimal, percentage_points))
            empty = False
        if empty:
            refuse_empty(name)

    return read


def _in_memory(data: Any) -> Iterator[Frame]:
    frame = frame_of(data, "the frame")
    if frame is None:
        raise InputError(f"Got a {type(data).__name__} to read; pass a path or a data frame.")
    yield frame


def _in_file(source: Source, options: TableOptions, as_text: list[str]) -> Iterator[Frame]:
    for frame in _by_format(source, options, as_text):
        limits.check_columns(source.name, len(frame.names))
        for cells in (frame.names, *(c.tolist() for c in frame.columns if c.dtype == object)):
            texts = filter(str.__instancecheck__, cells)
            if max(map(len, texts), default=0) > limits.MAX_CELL_CHARACTERS:
                limits.refuse_long_cell(source.name)
        yield frame


def _by_format(source: Source, options: TableOptions, as_text: list[str]) -> Iterator[Frame]:
    with source.open() as file:
        mark = file.read(5)
    if mark.startswith(b"PAR1") and not mark[4:].decode("latin-1").isprintable():
        from rademacher._files.parquet import read_parquet

        return read_parquet(source)
    if mark.startswith(b"PK\3\4"):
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
