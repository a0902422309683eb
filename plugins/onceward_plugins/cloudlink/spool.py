"""The database table behind the outbox: receipts on their way to the Cloud.

Within an epoch, positions have no gaps.
"""

from collections.abc import Iterable
from typing import Any, Literal

import msgspec
from msgspec import Struct

from onceward import Transaction
from onceward_plugins.cloudlink.wire.control import CHANNELS
from onceward_plugins.cloudlink.wire.envelope import Delivery, business_digest

KEEP_ACKNOWLEDGED = 1000
"""So many stay, for a repeated offer to be answered with its original delivery."""

# No index: the table is small, and an index would cost every job one more page.
MIGRATIONS = (
    """
    CREATE TABLE cloudlink_receipts (
        seq INTEGER PRIMARY KEY,
        state TEXT NOT NULL CHECK (state IN ('pending', 'acknowledged', 'set-aside')),
        kind TEXT NOT NULL,
        epoch INTEGER NOT NULL,
        position INTEGER NOT NULL,
        credential_generation INTEGER NOT NULL,
        job_id TEXT NOT NULL,
        queued_at_ms INTEGER NOT NULL,
        sent_at_ms INTEGER NOT NULL,
        payload BLOB NOT NULL
    ) STRICT;
    """,
)
_SELECT = """
    SELECT seq, state, credential_generation, queued_at_ms, kind, epoch, position, sent_at_ms,
           payload
    FROM cloudlink_receipts
"""


class Entry(Struct, frozen=True):
    """One stored receipt, with its place in a stream."""

    seq: int
    state: Literal["pending", "acknowledged", "set-aside"]
    credential_generation: int
    queued_at_ms: int
    delivery: Delivery

    @property
    def job_id(self) -> str:
        return str(self.delivery.payload["job_id"])

    @property
    def stream(self) -> tuple[str, int]:
        return self.delivery.stream_id, self.delivery.epoch


def append(
    tx: Transaction, kind: str, epoch: int, credential: int, sent_at_ms: int, payload: Any
) -> Entry:
    """Store a receipt at the next position of its stream in this epoch."""
    last = tx.value(
        "SELECT position FROM cloudlink_receipts WHERE epoch = ? AND kind = ?"
        " ORDER BY seq DESC LIMIT 1",
        epoch,
        kind,
    )
    position = (last or 0) + 1
    seq = tx.value(
        "INSERT INTO cloudlink_receipts VALUES (NULL, 'pending', ?, ?, ?, ?, ?, ?, ?, ?)"
        " RETURNING seq",
        kind,
        epoch,
        position,
        credential,
        payload["job_id"],
        tx.now_ms,
        sent_at_ms,
        msgspec.json.encode(payload),
    )
    delivery = _delivery(kind, epoch, position, sent_at_ms, payload)
    return Entry(seq, "pending", credential, tx.now_ms, delivery)


def acknowledge(tx: Transaction, entries: Iterable[Entry]) -> None:
    """Mark entries as delivered, and now and then drop the oldest delivered ones."""
    settled = [entry.seq for entry in entries]
    tx.execute(
        "UPDATE cloudlink_receipts SET state = 'acknowledged'"
        " WHERE seq IN (SELECT value FROM json_each(?))",
        msgspec.json.encode(settled).decode(),
    )
    if hundredth := max((seq for seq in settled if seq % 100 == 0), default=None):
        # Each stream keeps its newest row, which its next position follows.
        tx.execute(
            """
            DELETE FROM cloudlink_receipts WHERE seq <= ? AND state = 'acknowledged'
            AND seq NOT IN (SELECT max(seq) FROM cloudlink_receipts GROUP BY kind)
            """,
            hundredth - KEEP_ACKNOWLEDGED,
        )


def move(tx: Transaction, entries: Iterable[Entry], epoch: int, credential: int) -> None:
    """Put entries in a new epoch, each stream from position 1."""
    positions: dict[str, int] = {}
    for entry in entries:
        kind = entry.delivery.kind
        positions[kind] = positions.get(kind, 0) + 1
        tx.execute(
            "UPDATE cloudlink_receipts"
            " SET state = 'pending', epoch = ?, position = ?, credential_generation = ?"
            " WHERE seq = ?",
            epoch,
            positions[kind],
            credential,
            entry.seq,
        )


def set_aside(tx: Transaction, entry: Entry) -> None:
    tx.execute("UPDATE cloudlink_receipts SET state = 'set-aside' WHERE seq = ?", entry.seq)


def delete(tx: Transaction, entries: Iterable[Entry]) -> None:
    for entry in entries:
        tx.execute("DELETE FROM cloudlink_receipts WHERE seq = ?", entry.seq)


def unacknowledged(tx: Transaction) -> list[Entry]:
    return [_entry(row) for row in tx.rows(_SELECT + "WHERE state != 'acknowledged' ORDER BY seq")]


def find(tx: Transaction, job_id: str) -> Entry | None:
    row = tx.row(_SELECT + "WHERE job_id = ? ORDER BY seq DESC LIMIT 1", job_id)
    return _entry(row) if row else None


def last_epoch(tx: Transaction) -> int:
    return int(tx.value("SELECT max(epoch) FROM cloudlink_receipts") or 0)


def _entry(row: tuple[Any, ...]) -> Entry:
    seq, state, credential, queued_at_ms, kind, epoch, position, sent_at_ms, payload = row
    delivery = _delivery(kind, epoch, position, sent_at_ms, msgspec.json.decode(payload))
    return Entry(seq, state, credential, queued_at_ms, delivery)


def _delivery(kind: str, epoch: int, position: int, sent_at_ms: int, payload: Any) -> Delivery:
    return Delivery(
        kind=kind,
        stream_id=CHANNELS[kind].stream_id,
        epoch=epoch,
        position=position,
        batch_id=f"receipt-{payload['receipt_id']}",
        sent_at_ms=sent_at_ms,
        digest=business_digest(kind, payload),
        payload=payload,
    )
