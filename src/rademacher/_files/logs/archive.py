"""The members of an Inspect archive. Before Python 3.14, `zipfile` cannot unpack their zstd."""

import struct
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

import zstandard

from rademacher._errors import InputError
from rademacher._files.limits import MAX_GZIP_RATIO, check_expansion
from rademacher._files.logs.documents import EXPORT, check_size
from rademacher._files.source import Source

_ZIP_ZSTD = 93
# The fixed part of a member's own header ends with the lengths of its name and extra field.
_LOCAL_HEADER = struct.Struct("<26xHH")


def list_members(path: Path) -> dict[str, ZipInfo]:
    """Return the members by name. Of two with one name the last counts, as it does in Inspect."""
    with Source(path).open() as file:
        try:
            return {member.filename: member for member in ZipFile(file).infolist()}
        except (BadZipFile, NotImplementedError, ValueError, OverflowError) as error:
            raise damaged(path, error) from None


def read_members(path: Path, members: Sequence[ZipInfo]) -> Iterator[tuple[str, bytes]]:
    """Yield where each member is, for messages, and its bytes."""
    sizes = [max(member.file_size, member.compress_size) for member in members]
    check_size(max(sizes, default=0), path)
    with Source(path).open() as file:
        check_expansion(str(path), sum(sizes), path.stat().st_size, MAX_GZIP_RATIO, EXPORT)
        for member in members:
            try:
                data = _unpack(_packed(file, member), member)
            except (struct.error, zstandard.ZstdError, ValueError, OverflowError) as error:
                raise damaged(path, error) from None
            if len(data) != member.file_size or zlib.crc32(data) != member.CRC:
                raise damaged(path, f"{member.filename!r} does not match its checksum")
            yield f"{path}, member {member.filename!r},", data


def _packed(file: IO[bytes], member: ZipInfo) -> bytes:
    file.seek(member.header_offset)
    file.seek(sum(_LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size))), 1)
    return file.read(member.compress_size)


def _unpack(packed: bytes, member: ZipInfo) -> bytes:
    # The size that the archive states has been checked, and nothing past it is unpacked.
    most = member.file_size + 1
    if member.compress_type == ZIP_STORED:
        return packed
    if member.compress_type == ZIP_DEFLATED:
        return zlib.decompressobj(-zlib.MAX_WBITS).decompress(packed, most)
    if member.compress_type == _ZIP_ZSTD:
        unpacker = zstandard.ZstdDecompressor()
        return unpacker.stream_reader(packed, read_across_frames=True).read(most)
    raise ValueError(f"unknown compression method {member.compress_type}")


def damaged(path: Path, reason: object) -> InputError:
    return InputError(
        f"{path} is not a whole Inspect log: {reason}. Copy it again once its run has ended, or "
        "move it out of the folder."
    )
