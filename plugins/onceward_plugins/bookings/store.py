"""The database tables: each calendar's last good reading, and its stays with their passes.

They hold no address, and a stay's row loses its title soon after the stay.
"""

from collections.abc import Collection, Iterable
from datetime import date

import msgspec
from msgspec import Struct

from onceward import Transaction
from onceward_plugins.bookings.events import Reading
from onceward_plugins.bookings.stays import Stay
from onceward_plugins.passes import PassTerms

MIGRATIONS = (
    """
    CREATE TABLE bookings_calendars (name TEXT PRIMARY KEY, known BLOB NOT NULL) STRICT;
    CREATE TABLE bookings_stays (
        id TEXT PRIMARY KEY,
        calendar TEXT NOT NULL,
        stay BLOB NOT NULL,
        pass_id TEXT UNIQUE,
        terms BLOB
    ) STRICT;
    """,
)


class Known(Struct, frozen=True):
    """What is known of a calendar, apart from its stays."""

    reading: Reading = Reading()
    turnovers: frozenset[date] = frozenset()
    """The days on which, as the owner has said, one guest leaves and another arrives."""


class Issued(Struct, frozen=True):
    """A stay's pass, and the terms that it was last given from here."""

    pass_id: str
    terms: PassTerms


class Row(Struct, frozen=True):
    """A stay, with its calendar and its pass."""

    calendar: str
    stay: Stay
    issued: Issued | None


def known(tx: Transaction, calendar: str) -> Known:
    """What was last kept of a calendar."""
    stored = tx.value("SELECT known FROM bookings_calendars WHERE name = ?", calendar)
    return msgspec.json.decode(stored, type=Known) if stored else Known()


def keep_known(tx: Transaction, calendar: str, now: Known) -> None:
    """Replace what is known of a calendar."""
    tx.execute("REPLACE INTO bookings_calendars VALUES (?, ?)", calendar, msgspec.json.encode(now))


def rows(tx: Transaction) -> list[Row]:
    """Every calendar's stays, the nearest first."""
    found = [
        Row(
            calendar,
            msgspec.json.decode(stay, type=Stay),
            Issued(pass_id, msgspec.json.decode(terms, type=PassTerms)) if pass_id else None,
        )
        for calendar, stay, pass_id, terms in tx.rows(
            "SELECT calendar, stay, pass_id, terms FROM bookings_stays ORDER BY rowid"
        )
    ]
    return sorted(found, key=lambda each: each.stay.entry.starts_at_ms)


def keep_stays(tx: Transaction, calendar: str, stays: Iterable[Stay]) -> None:
    """Add or change stays. Each keeps its pass."""
    for stay in stays:
        tx.execute(
            "INSERT INTO bookings_stays (id, calendar, stay) VALUES (?1, ?2, ?3)"
            " ON CONFLICT (id) DO UPDATE SET calendar = ?2, stay = ?3",
            stay.id,
            calendar,
            msgspec.json.encode(stay),
        )


def keep_issued(tx: Transaction, stay_id: str, issued: Issued) -> None:
    """Note a stay's pass."""
    terms = msgspec.json.encode(issued.terms)
    query = "UPDATE bookings_stays SET pass_id = ?, terms = ? WHERE id = ?"
    tx.execute(query, issued.pass_id, terms, stay_id)


def forget_stays(tx: Transaction, ids: Iterable[str]) -> None:
    """Delete stays. Their passes are left as they are."""
    for stay_id in ids:
        tx.execute("DELETE FROM bookings_stays WHERE id = ?", stay_id)


def forget_removed(tx: Transaction, calendars: Collection[str]) -> None:
    """Of any other calendar, keep only the stays that it would need if it came back."""
    for (name,) in tx.rows("SELECT name FROM bookings_calendars"):
        if name not in calendars:
            tx.execute("DELETE FROM bookings_calendars WHERE name = ?", name)
    orphans = (each.stay for each in rows(tx) if each.calendar not in calendars)
    forget_stays(tx, [each.id for each in orphans if each.entry.ends_at_ms <= tx.now_ms])
