"""A digest of a certificate's content, which no change of layout, key order or notation alters."""

import hashlib
import json
import struct
from typing import Any, TypeVar

import msgspec

S = TypeVar("S", bound=msgspec.Struct)


def digest_of(certificate: msgspec.Struct | dict[str, Any]) -> str:
    fields = msgspec.to_builtins(certificate)
    fields.pop("digest", None)
    text = json.dumps(_canonical(fields), sort_keys=True, separators=(",", ":"))
    return f"sha256:{hashlib.sha256(text.encode()).hexdigest()}"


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
            return struct.pack(f">{len(items)}d", *[item + 0.0 for item in items]).hex()
        except OverflowError:
            return value
    return [_canonical(item) for item in items] if is_list else value
