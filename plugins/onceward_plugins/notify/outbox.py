"""What the owner has been told, and what each address is still owed.

A condition is queued once, in the commit that notes it. Rows hold keyed digests and no text, so an
erased name is in none of them.
"""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from onceward import Transaction

HOUR_MS = 3_600_000
PER_CAUSE = 20
PER_KIND = 100
"""How many notices of one kind may be queued in an hour: for one cause, and in all."""
_QUIET_MS = HOUR_MS
_OWED_FOR_MS = 24 * HOUR_MS

MIGRATIONS = (
    """
    CREATE TABLE notify_conditions (
        key BLOB PRIMARY KEY,
        kind TEXT NOT NULL,
        cause BLOB NOT NULL,
        noted_at_ms INTEGER NOT NULL,
        ended_at_ms INTEGER
    ) STRICT;
    CREATE TABLE notify_owed (
        address BLOB NOT NULL,
        key BLOB NOT NULL,
        kind TEXT NOT NULL,
        fleeting INTEGER NOT NULL,
        noted_at_ms INTEGER NOT NULL,
        parked INTEGER NOT NULL DEFAULT 0,
        UNIQUE (address, key)
    ) STRICT;
    """,
)


class Seen(NamedTuple):
    """A condition that holds now. Until it `has_settled`, it is not queued."""

    kind: str
    cause: bytes
    fleeting: bool
    has_settled: bool


class Owed(NamedTuple):
    """One notice that an address has not taken yet."""

    key: bytes
    kind: str
    fleeting: bool
    noted_at_ms: int


class Noted(NamedTuple):
    """How many conditions were queued just now, and how many must wait for room."""

    queued: int
    held_back: int


def note(tx: Transaction, seen: Mapping[bytes, Seen], addresses: Collection[bytes]) -> Noted:
    """Queue what is new. If nothing has changed, nothing is written."""
    known = _follow(tx, seen)
    new = {key: each for key, each in seen.items() if each.has_settled and key not in known}
    queued = 0
    for key, each in new.items():
        if _has_room(tx, each):
            queued += 1
            row = (key, each.kind, each.cause, tx.now_ms)
            tx.execute("INSERT INTO notify_conditions VALUES (?, ?, ?, ?, NULL)", *row)
            for address in addresses:
                owed = (address, key, each.kind, each.fleeting, tx.now_ms)
                tx.execute("REPLACE INTO notify_owed VALUES (?, ?, ?, ?, ?, 0)", *owed)
    held_back = len(new) - queued
    query = "SELECT address, key, noted_at_ms, parked FROM notify_owed"
    for address, key, noted_at_ms, parked in tx.rows(query):
        is_stale = key not in seen and abs(tx.now_ms - noted_at_ms) > _OWED_FOR_MS
        if is_stale or address not in addresses:
            settle(tx, address, key)
        elif parked and key in seen:
            queued += tx.execute("UPDATE notify_owed SET parked = 0 WHERE key = ?", key)
    return Noted(queued, held_back)


def owed(tx: Transaction, address: bytes) -> list[Owed]:
    """An address's queue. What is soon worthless comes first, and then the oldest."""
    query = """
        SELECT key, kind, fleeting, noted_at_ms FROM notify_owed
        WHERE address = ? AND NOT parked ORDER BY NOT fleeting, rowid
    """
    return [Owed(*row) for row in tx.rows(query, address)]


def settle(tx: Transaction, address: bytes, key: bytes) -> None:
    """Take a notice out of an address's queue."""
    tx.execute("DELETE FROM notify_owed WHERE address = ? AND key = ?", address, key)


def park(tx: Transaction, address: bytes, key: bytes) -> None:
    """Set aside a notice whose condition has ended. If that comes back, it is owed in full."""
    tx.execute("UPDATE notify_owed SET parked = 1 WHERE address = ? AND key = ?", address, key)


def _follow(tx: Transaction, seen: Collection[bytes]) -> set[bytes]:
    """The conditions that are not new. One that flaps stays known, until it has long been quiet."""
    known = set()
    for key, ended_at_ms in tx.rows("SELECT key, ended_at_ms FROM notify_conditions"):
        if ended_at_ms is not None and abs(tx.now_ms - ended_at_ms) >= _QUIET_MS:
            tx.execute("DELETE FROM notify_conditions WHERE key = ?", key)
            continue
        known.add(key)
        if (key in seen) != (ended_at_ms is None):
            ended = None if key in seen else tx.now_ms
            tx.execute("UPDATE notify_conditions SET ended_at_ms = ? WHERE key = ?", ended, key)
    return known


def _has_room(tx: Transaction, each: Seen) -> bool:
    query = """
        SELECT count(*) < ? AND total(cause = ?) < ? FROM notify_conditions
        WHERE kind = ? AND abs(? - noted_at_ms) < ?
    """
    return bool(tx.value(query, PER_KIND, each.cause, PER_CAUSE, each.kind, tx.now_ms, HOUR_MS))
