"""The check of an audit export: its chains, their checkpoints and its seal.

It needs the public key and nothing else.
"""

import hashlib
from collections.abc import Iterator
from pathlib import Path

import msgspec
from nacl.exceptions import BadSignatureError
from nacl.signing import VerifyKey

from onceward.canonical import canonical_json
from onceward.errors import OncewardError
from onceward.offline.export import SEAL, Seal
from onceward.store import audit
from onceward.store.audit import AuditEntry
from onceward.store.keys import from_base64url

MAX_LINE = 16 << 20


def verify(path: Path, public_key: str) -> Seal:
    """The seal of an export that is whole. Raises `OncewardError` with the first fault."""
    try:
        key = VerifyKey(from_base64url(public_key.strip()))
    except ValueError:
        raise OncewardError("The key is not the 43 characters of `onceward audit key`.") from None
    checker, number, last = _Checker(key), 0, None
    try:
        for next_number, line in _lines(path):
            if last is not None:
                checker.entry(last)
            number, last = next_number, line
        if last is None:
            raise OncewardError(f"{path} does not verify: it is empty.")
        return checker.seal(last)
    except OSError as error:
        raise OncewardError(f"{path} cannot be read: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise OncewardError(f"{path} does not verify: line {number or 1}: {error}.") from None


def _lines(path: Path) -> Iterator[tuple[int, bytes]]:
    with path.open(encoding="utf-8-sig") as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE), ""), 1):
            if len(line) >= MAX_LINE:
                raise ValueError(f"a line is longer than {MAX_LINE:,} characters")
            if line.strip():
                yield number, line.strip().encode()


class _Checker:
    def __init__(self, key: VerifyKey) -> None:
        self._key = key
        self._heads: dict[str, tuple[int, bytes]] = {}
        self._digest = hashlib.sha256()
        self._count = 0

    def entry(self, line: bytes) -> None:
        entry = msgspec.json.decode(line, type=AuditEntry)
        number, previous = self._heads.get(entry.chain, (0, audit.GENESIS))
        if entry.number % audit.CHECKPOINT_EVERY == 0:
            vouched = bytes.fromhex(str(entry.details.get("previous")))
            message = audit.checkpoint_message(entry.chain, entry.number, vouched)
            self._check_signature(message, str(entry.details.get("signature")))
            if not number:  # What came before it was pruned.
                number, previous = entry.number - 1, vouched
        if entry.number != number + 1:
            raise ValueError(f"{entry.id} stands where {entry.chain}:{number + 1} should")
        details = canonical_json(entry.details)
        digest = audit.link(previous, entry.chain, entry.number, entry.at_ms, entry.kind, details)
        if digest.hex() != entry.hash:
            raise ValueError(f"{entry.id} does not match its hash")
        self._heads[entry.chain] = entry.number, digest
        self._digest.update(line + b"\n")
        self._count += 1

    def seal(self, line: bytes) -> Seal:
        try:
            seal = msgspec.json.decode(line, type=Seal)
        except msgspec.DecodeError:
            raise ValueError("the last line is not the seal, so the file was cut short") from None
        self._check_signature(seal.message, seal.signature)
        if (seal.seal, seal.entries, seal.digest) != (SEAL, self._count, self._digest.hexdigest()):
            raise ValueError("lines were changed, moved or removed after the export")
        return seal

    def _check_signature(self, message: bytes, signature: str) -> None:
        try:
            self._key.verify(message, from_base64url(signature))
        except (BadSignatureError, ValueError):
            raise ValueError("the signature is not by this key") from None
