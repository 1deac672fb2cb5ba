"""A digest of a certificate's content, which no change of layout, key order or notation alters."""

import hashlib
import json
from typing import Any, TypeVar

import msgspec
import numpy as np

S = TypeVar("S", bound=msgspec.Struct)


def digest_of(certificate: msgspec.Struct | dict[str, Any]) -> str:
    fields = msgspec.to_builtins(certificate)
    fields.pop("digest", None)
    text = msgspec.json.encode(_canonical(fields), order="sorted")
    if not text.isascii() or b"\x7f" in text:
        # The digest is of JSON that escapes these. This writer does, and is ten times as slow.
        text = json.dumps(json.loads(text), separators=(",", ":")).encode()
    return f"sha256:{hashlib.sha256(text).hexdigest()}"


def sealed(certificate: S, **changes: Any) -> S:
    """Return the certificate with `changes` made, and with the digest of what it then holds."""
    changed = msgspec.structs.replace(certificate, **changes)
    return msgspec.structs.replace(changed, digest=digest_of(changed))


def _canonical(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _canonical(item) for key, item in value.items()}
    is_list = isinstance(value, list | tuple)
    items = value if is_list else [value]
    if set(map(type, items)) <= {int, float}:
        # As doubles, because other programs rewrite 1.0 as 1. Adding 0.0 turns -0.0 into 0.0.
        try:
            return (np.array(items, dtype=np.float64) + 0.0).astype(">f8").tobytes().hex()
        except OverflowError:
            return value
    return [_canonical(item) for item in items] if is_list else value
