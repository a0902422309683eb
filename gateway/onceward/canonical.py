"""Canonical JSON (RFC 8785), for digests and signatures.

Each JSON value has exactly one byte string, here and at every peer.
"""

from typing import Any

import msgspec
import rfc8785

_SAFE_INTEGER = 2**53 - 1
_sorted = msgspec.json.Encoder(order="sorted")


def canonical_json(value: Any) -> bytes:
    """Encode plain JSON data canonically. Raises ValueError for anything else."""
    return _sorted.encode(value) if _is_simple(value) else rfc8785.dumps(value)


def _is_simple(value: Any) -> bool:
    """Whether sorting keys is all that RFC 8785 asks here, which msgspec does far faster."""
    kind = type(value)
    if kind is dict:
        for key, item in value.items():
            if not (type(key) is str and key.isascii() and (type(item) is str or _is_simple(item))):
                return False
        return True
    if kind is list or kind is tuple:
        return all(map(_is_simple, value))
    if kind is int:
        return bool(abs(value) <= _SAFE_INTEGER)
    return kind is str or kind is bool or value is None
