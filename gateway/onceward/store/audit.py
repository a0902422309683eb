"""The audit: hash chains with signed checkpoints, holding opaque ids and never a secret.

Each chain is pruned by its own length, so a flood in one cannot push history out of another.
"""

import hashlib
from collections.abc import Mapping
from typing import Any, Literal, get_args

import apsw
import msgspec

from onceward.canonical import canonical_json
from onceward.store.keys import Keys

Chain = Literal["changes", "jobs", "links", "observations", "refusals"]
CHAINS: tuple[Chain, ...] = get_args(Chain)
CHECKPOINT = "audit.checkpoint"
CHECKPOINT_EVERY = 256
GENESIS = bytes(32)
COLUMNS = "chain, number, at_ms, kind, details, hash"


class AuditEntry(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """One link of a chain. Its hash covers it and every entry before it."""

    chain: Chain
    number: int
    at_ms: int
    kind: str
    details: dict[str, Any]
    hash: str

    @property
    def id(self) -> str:
        """Its chain and number, as receipts cite it."""
        return f"{self.chain}:{self.number}"


def from_row(row: tuple[Any, ...]) -> AuditEntry:
    """The entry in a row of `COLUMNS`."""
    chain, number, at_ms, kind, details, digest = row
    return AuditEntry(
        chain=chain,
        number=number,
        at_ms=at_ms,
        kind=kind,
        details=msgspec.json.decode(details),
        hash=digest.hex(),
    )


def link(previous: bytes, chain: str, number: int, at_ms: int, kind: str, details: bytes) -> bytes:
    """SHA-256 of the previous hash and the canonical `[chain, number, at_ms, kind, details]`."""
    head = msgspec.json.encode((chain, number, at_ms, kind))[:-1]
    return hashlib.sha256(b"%b%b,%b]" % (previous, head, details)).digest()


def checkpoint_message(chain: str, number: int, previous: bytes) -> bytes:
    """What a checkpoint signs."""
    return canonical_json([CHECKPOINT, chain, number, previous.hex()])


def append(
    connection: apsw.Connection,
    keys: Keys,
    chain: Chain,
    at_ms: int,
    kind: str,
    details: Mapping[str, Any],
) -> AuditEntry:
    """Add an entry to a chain, after a checkpoint if one is due."""
    query = "SELECT number, hash FROM audit WHERE chain = ? ORDER BY number DESC LIMIT 1"
    number, digest = connection.execute(query, (chain,)).get or (0, GENESIS)
    entries = [(kind, dict(details))]
    if (number + 1) % CHECKPOINT_EVERY == 0:
        # A pruned chain starts at a checkpoint, which vouches for what came before it.
        signature = keys.sign(checkpoint_message(chain, number + 1, digest))
        entries.insert(0, (CHECKPOINT, {"previous": digest.hex(), "signature": signature}))
    for name, content in entries:
        number += 1
        body = canonical_json(content)
        digest = link(digest, chain, number, at_ms, name, body)
        connection.execute(
            "INSERT INTO audit VALUES (?, ?, ?, ?, ?, ?)",
            (chain, number, at_ms, name, body.decode(), digest),
        )
    return AuditEntry(
        chain=chain, number=number, at_ms=at_ms, kind=kind, details=content, hash=digest.hex()
    )
