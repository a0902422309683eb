"""A strict JSON parser for messages.

Bytes that two parsers could read differently are refused, never repaired.
"""

import json
import math
from typing import Any, NoReturn

from onceward import Refusal, canonical_json

MAX_MESSAGE_BYTES = 262_144
MAX_DEPTH = 32
_MAX_NUMBER_LENGTH = 128
_SAFE_INTEGER = 2**53 - 1


def parse(raw: bytes) -> Any:
    """Plain data, or `Refusal` with the contract's code. No refusal quotes its input."""
    if len(raw) > MAX_MESSAGE_BYTES:
        raise Refusal("FIELD_BOUND", f"A message is at most {MAX_MESSAGE_BYTES:,} bytes.")
    try:
        data = _decoder.decode(raw.decode())
        if b"\\u" in raw:
            json.dumps(data, ensure_ascii=False).encode()  # An escape can be a lone surrogate.
    except UnicodeError:
        raise Refusal("JSON_INVALID_UNICODE", "The message is not valid Unicode.") from None
    except ValueError:
        raise Refusal("JSON_SYNTAX_ERROR", "The message is not JSON.") from None
    except RecursionError:
        _too_deep()
    if raw.count(b"{") + raw.count(b"[") > MAX_DEPTH:
        _check_depth(data)
    return data


def is_safe(number: float) -> bool:
    """Whether no reader of its canonical form could take it for an exact integer that it is not."""
    return math.isfinite(number) and (
        abs(number) <= _SAFE_INTEGER or b"." in canonical_json(number)
    )


def _members(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) != len(pairs):
        raise Refusal("DUPLICATE_JSON_KEY", "An object names one member twice.")
    return members


def _float(text: str) -> float:
    if len(text) > _MAX_NUMBER_LENGTH:
        raise Refusal("FIELD_BOUND", f"A number is at most {_MAX_NUMBER_LENGTH} characters.")
    number = float(text)
    if not math.isfinite(number):
        raise Refusal("JSON_NON_FINITE_NUMBER", "A number is not finite.")
    if not is_safe(number):
        raise Refusal("JSON_UNSAFE_NUMBER", "A whole number is too large to be exact.")
    return number


def _integer(text: str) -> int | float:
    number = _float(text)
    return int(text) if abs(number) <= _SAFE_INTEGER else number


def _check_depth(data: Any) -> None:
    level = [data]
    for _ in range(MAX_DEPTH):
        level = [
            child
            for parent in level
            if isinstance(parent, dict | list)
            for child in (parent.values() if isinstance(parent, dict) else parent)
        ]
    if any(isinstance(each, dict | list) for each in level):
        _too_deep()


def _too_deep() -> NoReturn:
    raise Refusal("FIELD_BOUND", f"A message nests at most {MAX_DEPTH} levels.") from None


_decoder = json.JSONDecoder(
    object_pairs_hook=_members, parse_float=_float, parse_int=_integer, parse_constant=_float
)
