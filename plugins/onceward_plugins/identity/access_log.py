"""The log of access checks: who asked whether whom may operate what, and the answer.

Every check is logged. Allowed and denied ones have a limit each, so neither evicts the other.
"""

from msgspec import Struct
from msgspec.structs import astuple

from onceward import Transaction


class Check(Struct, frozen=True, kw_only=True):
    """One question and its answer, as logged."""

    at_ms: int
    person_id: int | None
    entity_id: str
    permission: str
    allowed: bool
    reason: str
    via: str | None
    asked_by: str


_COLUMNS = ", ".join(Check.__struct_fields__)
_TRIM = """
    DELETE FROM identity_access WHERE allowed = ?1 AND id <= (
        SELECT id FROM identity_access WHERE allowed = ?1 ORDER BY id DESC LIMIT 1 OFFSET ?2
    )
"""


def append(tx: Transaction, check: Check, keep: int) -> None:
    """Log a check, and keep only the newest `keep` that have the same verdict."""
    insert = f"INSERT INTO identity_access ({_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
    tx.execute(insert, *astuple(check))
    tx.execute(_TRIM, check.allowed, keep)


def newest(tx: Transaction, limit: int) -> dict[int, Check]:
    """By id."""
    query = f"SELECT id, {_COLUMNS} FROM identity_access ORDER BY id DESC LIMIT ?"
    return {
        id: Check(**dict(zip(Check.__struct_fields__, row, strict=True)))
        for id, *row in tx.rows(query, limit)
    }


def anonymise(tx: Transaction, person_id: int) -> None:
    """That a door was opened stays on record. `via` is free text, and may say for whom."""
    tx.execute("UPDATE identity_access SET via = NULL WHERE person_id = ?", person_id)
