"""Bytes and JSON from log files, within the stated limits."""

import gzip
import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import msgspec
import numpy as np

from rademacher._errors import InputError

T = TypeVar("T")

# One JSON document is held in memory whole: a .json log, or one member of an archive.
MAX_DOCUMENT_BYTES = 512 << 20
MAX_LINE_BYTES = 64 << 20
MAX_DECOMPRESSED_BYTES = 8 << 30
MAX_JSON_DEPTH = 200

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
_STEPS = np.zeros(256, np.int8)
_STEPS[list(b"[{")], _STEPS[list(b"]}")] = 1, -1
_CHUNK = 1 << 20


@contextmanager
def opened(path: Path) -> Iterator[BufferedIOBase]:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            yield file
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {path}: {reason}. Copy the log again.") from None


def read_document(path: Path) -> bytes:
    refuse_size(path.stat().st_size, MAX_DOCUMENT_BYTES, path)
    with opened(path) as file:
        data = file.read(MAX_DOCUMENT_BYTES + 1)
    refuse_size(len(data), MAX_DOCUMENT_BYTES, path)
    return data


def read_lines(path: Path) -> Iterator[tuple[int, bytes]]:
    """Yield the numbered lines that are not blank. Only a line feed ends one, not U+2028."""
    with opened(path) as file:
        number = 0
        while line := file.readline(MAX_LINE_BYTES + 1):
            number += 1
            if len(line) > MAX_LINE_BYTES:
                refuse_size(len(line), MAX_LINE_BYTES, f"{path}, line {number:,},")
            if not line.isspace():
                yield number, line


def refuse_size(size: int, limit: int, place: object) -> None:
    if size > limit:
        raise InputError(
            f"{place} is larger than the limit of {limit >> 20:,} MiB. Export the scores to a "
            "table, with one row per item and one column per candidate."
        )


def parse_json(data: bytes, shape: type[T], place: object) -> T:
    """Return `data` as `shape`. What the shape does not name is skipped, and takes no memory."""
    if _too_deep(data):
        _refuse_depth(place)
    try:
        try:
            return msgspec.json.decode(data, type=shape)
        except msgspec.ValidationError:
            raise
        except msgspec.DecodeError:
            # Both tools write bare NaN, which only the slower parser takes.
            return msgspec.convert(json.loads(data), shape)
    except RecursionError:
        _refuse_depth(place)
    except msgspec.ValidationError as error:
        raise InputError(
            f"{place} is not laid out as its tool writes it: {error}. Give the log unedited."
        ) from None
    except ValueError as error:
        raise InputError(
            f"{place} is not valid JSON: {error}. It may have been cut short: copy the log "
            "again, or repeat the run."
        ) from None


def _too_deep(data: bytes) -> bool:
    if len(data) < _CHUNK and data.count(b"[") + data.count(b"{") <= MAX_JSON_DEPTH:
        return False
    depth, quoted, escaping = 0, False, b""
    for start in range(0, len(data), _CHUNK):
        # Once escaped quotes are gone, a bracket is text if an odd number of quotes precede it.
        chunk = (escaping + data[start : start + _CHUNK]).replace(b"\\\\", b"")
        escaping = b"\\" if chunk.endswith(b"\\") else b""
        marks: Any = np.frombuffer(
            chunk.replace(b'\\"', b"").translate(None, _NOT_STRUCTURE).replace(b'""', b""), np.uint8
        )
        if len(marks):
            in_text = np.logical_xor.accumulate(marks == ord('"')) ^ quoted
            depths = depth + np.cumsum(_STEPS[marks] * ~in_text)
            if depths.max() > MAX_JSON_DEPTH:
                return True
            depth, quoted = depths[-1], in_text[-1]
    return False


def _refuse_depth(place: object) -> NoReturn:
    raise InputError(
        f"{place} is nested more than {MAX_JSON_DEPTH} deep, which is the limit. Give the log "
        "unedited, or export the scores to a table."
    ) from None
