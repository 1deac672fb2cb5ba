"""The members of an Inspect archive. Before Python 3.14, `zipfile` cannot unpack their zstd."""

import struct
import zlib
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

import zstandard

from rademacher._errors import InputError
from rademacher._files.logs.documents import MAX_DOCUMENT_BYTES, opened, refuse_size

_ZIP_ZSTD = 93
# The fixed part of a member's own header ends with the lengths of its name and extra field.
_LOCAL_HEADER = struct.Struct("<26xHH")


def list_members(path: Path) -> dict[str, ZipInfo]:
    """Return the members by name. Of two with one name the last counts, as it does in Inspect."""
    with opened(path) as file:
        try:
            return {member.filename: member for member in ZipFile(file).infolist()}
        except (BadZipFile, NotImplementedError, ValueError, OverflowError) as error:
            raise damaged(path, error) from None


def read_member(path: Path, member: ZipInfo) -> bytes:
    size = max(member.file_size, member.compress_size)
    refuse_size(size, MAX_DOCUMENT_BYTES, f"{path}, member {member.filename!r},")
    with opened(path) as file:
        try:
            file.seek(member.header_offset)
            file.seek(sum(_LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size))), 1)
            data = _unpack(file.read(member.compress_size), member)
        except (struct.error, zstandard.ZstdError, ValueError, OverflowError) as error:
            raise damaged(path, error) from None
    if len(data) != member.file_size or zlib.crc32(data) != member.CRC:
        raise damaged(path, f"{member.filename!r} does not match its checksum")
    return data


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
