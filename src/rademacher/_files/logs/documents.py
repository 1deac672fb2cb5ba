"""Bytes and JSON from log files, within the stated limits."""

import json
from collections.abc import Iterator
from io import BytesIO
from itertools import chain
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import msgspec
import numpy as np

from rademacher._errors import InputError
from rademacher._files.limits import MAX_JSON_DEPTH, refuse_past_limit
from rademacher._files.source import Source, whole_lines

T = TypeVar("T")

# One JSON document is held in memory whole: a .json log, or one member of an archive.
MAX_DOCUMENT_BYTES = 512 << 20
# Parsed values take far more memory than their text.
MAX_JSON_VALUES = 20_000_000
MAX_SAMPLES = 1_000_000
MAX_METRICS = 1_000

EXPORT = "Export the scores to a table, with one row per item and one column per candidate."
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
_STEPS = np.zeros(256, np.int8)
_STEPS[list(b"[{")], _STEPS[list(b"]}")] = 1, -1
_CHUNK = 1 << 20


def read_document(path: Path) -> bytes:
    buffer = BytesIO()
    for piece in Source(path).pieces(_CHUNK):
        buffer.write(piece)
        check_size(max(buffer.tell(), path.stat().st_size), path)
    data = buffer.getvalue()
    # PowerShell saves what a command prints as UTF-16.
    encoding = json.detect_encoding(data)
    return data if encoding == "utf-8" else data.decode(encoding, "replace").encode()


def read_lines(path: Path) -> Iterator[tuple[int, bytes]]:
    """Yield the numbered lines that are not blank. A raw U+2028 does not end one."""
    pieces = whole_lines(Source(path).pieces(), str(path), quoted=False)
    for number, line in enumerate(chain.from_iterable(map(bytes.splitlines, pieces)), 1):
        check_count(number, MAX_SAMPLES, "lines", path)
        if line and not line.isspace():
            yield number, line


def check_size(size: int, place: object) -> None:
    if size > MAX_DOCUMENT_BYTES:
        limit = f"{MAX_DOCUMENT_BYTES >> 20} MiB"
        refuse_past_limit(str(place), "too large a JSON document", limit, EXPORT)


def check_count(count: int, limit: int, things: str, place: object) -> None:
    if count > limit:
        refuse_past_limit(str(place), f"too many {things}", f"{limit:,}", EXPORT)


def parse_json(data: bytes, shape: type[T], place: object) -> T:
    """Return `data` as `shape`. What the shape does not name is skipped, and takes no memory."""
    if len(data) > MAX_JSON_VALUES:
        check_count(sum(map(data.count, b",[{")), MAX_JSON_VALUES, "JSON values", place)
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
            f"{place} is not valid JSON in UTF-8: {error}. If it was cut short or saved again, "
            "copy the original or repeat the run."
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
    refuse_past_limit(str(place), "JSON nested too deep", f"{MAX_JSON_DEPTH} levels", EXPORT)
