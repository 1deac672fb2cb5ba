"""A certificate as a JSON file."""

import os
from pathlib import Path

import msgspec

from rademacher._atomic import write_atomically
from rademacher._certificate.record import Certificate
from rademacher._errors import InputError


def save(certificate: Certificate, path: str | os.PathLike[str]) -> None:
    write_atomically(path, msgspec.json.format(msgspec.json.encode(certificate)) + b"\n")


def load(path: str | os.PathLike[str]) -> Certificate:
    try:
        return msgspec.json.decode(Path(path).read_bytes(), type=Certificate)
    except (OSError, msgspec.DecodeError) as error:
        raise InputError(f"{path} is not a certificate: {error}.") from None
