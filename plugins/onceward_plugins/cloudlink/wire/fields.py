"""The contract's field types, and the failure code that each gives when a value does not fit."""

import base64
import hashlib
import re
from contextlib import suppress
from typing import Annotated, Any, ClassVar, Literal, Self, TypeVar

import msgspec
from msgspec import Meta, Struct

from onceward import Refusal

T = TypeVar("T")

_CANONICAL_INTEGER = re.compile(r"0|-?[1-9][0-9]*")
_CODES_BY_PATTERN: dict[str, str] = {}
_CODES_BY_MEMBER = {
    "protocol_version": "UNSUPPORTED_VERSION",
    "selected_protocol_version": "UNSUPPORTED_VERSION",
    "offered_protocol_versions": "UNSUPPORTED_VERSION",
    "schema": "UNSUPPORTED_VERSION",
    "capability_id": "CAPABILITY_DENIED",
    "signature": "AUTHENTICATION_INVALID",
    "algorithm": "AUTHENTICATION_INVALID",
}
_CODES_BY_ABSENCE = {
    "confirmation": "CONFIRMATION_REQUIRED",
    "cloud_authentication": "AUTHENTICATION_REQUIRED",
    "cloud_signature": "AUTHENTICATION_REQUIRED",
}


class Closed(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """An object on the wire. An optional member is `UNSET` when absent, and is never null."""


class Uint64(int):
    """A whole number that travels as a decimal string."""

    _lowest: ClassVar[int] = 0
    _highest: ClassVar[int] = 2**64 - 1

    @classmethod
    def parse(cls, text: object) -> Self:
        """The number, or `Refusal` with the contract's code."""
        if isinstance(text, str) and len(text.encode()) > 20:
            raise Refusal("INTEGER_OUT_OF_RANGE", "An integer is at most 20 bytes.")
        if not (isinstance(text, str) and _CANONICAL_INTEGER.fullmatch(text)) or (
            text[0] == "-" and cls._lowest >= 0
        ):
            raise Refusal("INTEGER_NON_CANONICAL", "An integer is a string of plain digits.")
        number = cls(text)
        if not cls._lowest <= number <= cls._highest:
            raise Refusal("INTEGER_OUT_OF_RANGE", "An integer is outside its range.")
        return number


class Positive(Uint64):
    _lowest = 1


class Int64(Uint64):
    _lowest = -(2**63)
    _highest = 2**63 - 1


def text(pattern: str, max_length: int, code: str = "FIELD_BOUND") -> Meta:
    """Text that matches as a whole. `$` would let a final newline through."""
    whole = rf"^(?:{pattern})\Z"
    _CODES_BY_PATTERN[repr(whole)] = code
    return Meta(pattern=whole, max_length=max_length)


IDENTIFIER = r"[A-Za-z0-9][A-Za-z0-9._:-]*"
UUID = r"[0-9a-f]{8}-[0-9a-f]{4}-[1-8][0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}"
_VISIBLE = r"(?=[\s\ufeff]*[^\s\ufeff])[^\x00-\x1f\x7f]+"
_PLAIN = re.compile(rf"(?!x:)(?=.{{1,128}}\Z){IDENTIFIER}")
_ENCODED = "x:b:"

Identifier = Annotated[str, text(IDENTIFIER, 128)]
LongIdentifier = Annotated[str, text(IDENTIFIER, 256)]
Uuid = Annotated[str, text(UUID, 36)]
Digest = Annotated[str, text(r"sha256:[0-9a-f]{64}", 256, "INVALID_DIGEST")]
Nonce = Annotated[str, text(r"[A-Za-z0-9_-]{43}", 43)]
ShortText = Annotated[str, text(_VISIBLE, 128, "TEXT_INVALID")]
DisplayText = Annotated[str, text(_VISIBLE, 256, "TEXT_INVALID")]
LongText = Annotated[str, text(_VISIBLE, 512, "TEXT_INVALID")]


class Authentication(Closed, frozen=True):
    """A signature, with the id of the key that made it."""

    key_id: Identifier
    algorithm: Literal["Ed25519"]
    signature: Annotated[str, text(r"[A-Za-z0-9_-]{86}", 86)]


def base64url(raw: bytes) -> str:
    return base64.urlsafe_b64encode(raw).rstrip(b"=").decode()


def from_base64url(text: str) -> bytes:
    return base64.urlsafe_b64decode(text + "==")


def short_hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:32]


def identifier(text: str) -> str:
    """The text itself if the contract allows it, or else an encoding, or if too long a hash."""
    if _PLAIN.fullmatch(text):
        return text
    encoded = _ENCODED + base64url(text.encode(errors="replace"))
    return encoded if len(encoded) <= 128 else "x:h:" + short_hash(text)


def plain_text(written: str) -> str:
    """The reverse of `identifier`, for all but a hash."""
    if written.startswith(_ENCODED):
        with suppress(ValueError):
            decoded = from_base64url(written.removeprefix(_ENCODED)).decode()
            if decoded.isprintable() and identifier(decoded) == written:
                return decoded
    return written


def convert(data: Any, kind: type[T]) -> T:
    """Typed data, or `Refusal` with the contract's code."""
    try:
        return msgspec.convert(data, kind, dec_hook=_parse_integer)
    except msgspec.ValidationError as error:
        problem, _, path = str(error).rpartition(" - at `$")
        if not problem:
            problem, path = path, ""
    path = path.rstrip("`")
    # The problem may quote the sender's text, so only its place is passed on.
    raise Refusal(_code(problem, path), f"The message does not fit its Schema at ${path[:200]}.")


def _parse_integer(kind: type[Uint64], value: object) -> Uint64:
    return kind.parse(value)


def _code(problem: str, path: str) -> str:
    if problem.startswith("Object contains unknown field"):
        return "UNKNOWN_FIELD"
    if problem.startswith("Object missing required field"):
        return _CODES_BY_ABSENCE.get(problem.split("`")[1], "FIELD_BOUND")
    member = path.rpartition(".")[2].partition("[")[0]
    pattern = problem.partition("matching regex ")[2]
    return _CODES_BY_MEMBER.get(member) or _CODES_BY_PATTERN.get(pattern, "FIELD_BOUND")
