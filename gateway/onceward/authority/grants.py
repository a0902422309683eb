"""The grant store, as plugins use it. Every change is audited in the transaction that makes it."""

from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
from msgspec.structs import asdict

from onceward.authority import permit, tables
from onceward.authority.consents import ConsentRequired
from onceward.authority.targets import resolve
from onceward.clock import Clock
from onceward.errors import Refusal
from onceward.model.grant import GrantSet, StoredGrantSet
from onceward.store.transaction import Transaction

_STORED = """
    SELECT body, used, created_at_ms, revoked_at_ms, suspended, declared,
           dormant OR EXISTS (SELECT 1 FROM grants WHERE set_id = id AND withheld), (
        SELECT json_group_object(target, identity) FROM grants WHERE set_id = id AND identity > ''
    )
    FROM grant_sets WHERE body IS NOT NULL
"""


class Grants:
    """Stores, ends and looks up grants, inside a transaction from `host.write` or `host.read`."""

    def __init__(self, store: tables.GrantTables, clock: Clock) -> None:
        self._tables = store
        self._clock = clock

    def put(self, tx: Transaction, grant_set: GrantSet, *, by: str) -> None:
        """Store a set, or change one. A revoked id stays revoked.

        A changed set keeps its count, and each of its callers keeps the devices that it held.
        """
        stored = self.get(tx, grant_set.id)
        if stored and (stored.declared or stored.revoked_at_ms is not None):
            state = "belongs to the configuration file" if stored.declared else "was revoked"
            raise Refusal("INVALID_GRANT", f"The grant {grant_set.id} {state}.")
        concealed = self._tables.concealed(grant_set, stored.grants if stored else ())
        self._tables.store(tx, concealed, by, declared=False)

    def as_stored(self, grant_set: GrantSet) -> GrantSet:
        """A set as `put` would keep it, to compare with a stored one. Raises what `put` would."""
        return self._tables.concealed(grant_set)

    def revoke(self, tx: Transaction, set_id: str, *, by: str) -> bool:
        """End a set for good, and say whether there was one to end."""
        if not tx.execute(
            "UPDATE grant_sets SET revoked_at_ms = ?"
            " WHERE id = ? AND revoked_at_ms IS NULL AND body IS NOT NULL",
            tx.now_ms,
            set_id,
        ):
            return False
        tables.end_grants(tx, set_id)
        tx.audit("grant.revoked", grant=set_id, by=by)
        return True

    def erase(self, tx: Transaction, set_id: str, *, by: str) -> None:
        """Revoke a set and delete it with its note. Never use its id again."""
        self.revoke(tx, set_id, by=by)
        tx.execute("DELETE FROM grant_sets WHERE id = ?", set_id)

    def declare(self, tx: Transaction, prefix: str, sets: Iterable[GrantSet]) -> None:
        """Make these the only sets from the configuration whose ids start with `prefix`."""
        before = tables.declared_bodies(tx, prefix)
        for grant_set in map(self._tables.concealed, sets):
            if before.pop(grant_set.id, None) != msgspec.json.encode(grant_set):
                self._tables.store(tx, grant_set, tables.CONFIGURATION, declared=True)
        for set_id in before:
            tables.withdraw(tx, set_id)

    def get(self, tx: Transaction, set_id: str) -> StoredGrantSet | None:
        """The set with this id, even if it has ended."""
        row = tx.row(_STORED + " AND id = ?", set_id)
        return _stored(row) if row else None

    def all(self, tx: Transaction, prefix: str = "") -> Sequence[StoredGrantSet]:
        """The sets whose ids start with `prefix`, oldest first, ended ones included."""
        query = _STORED + " AND id >= ?1 AND id < ?1 || char(127) ORDER BY created_at_ms, id"
        return [_stored(row) for row in tx.rows(query, prefix)]

    def check(
        self, tx: Transaction, who: str, capability: str, target: str, *, by_name: bool = False
    ) -> str:
        """The id of the set that would allow this now, or `Refusal`. Nothing is spent.

        A grant with `ask` gives no plain yes: its code is `CONSENT_REQUIRED`.

        With `by_name`, a granted name that has never had a stable id is judged as it is written.
        That suits an answer that someone else acts on: no job could reach such a target.
        """
        try:
            resolved = resolve(self._tables.providers, target)
        except Refusal:
            if by_name and (found := permit.find_by_name(tx, self._clock, who, capability, target)):
                return _without_asking(found)
            raise
        return _without_asking(permit.find(tx, self._clock, who, capability, target, resolved))

    def targets(self, tx: Transaction, who_prefix: str) -> set[str]:
        """The `adapter/#id` of each target that such callers hold an unrevoked grant on."""
        # One pass over the sets is far quicker than finding each grant's own.
        query = """
            SELECT DISTINCT identity FROM grants
            WHERE who >= ?1 AND who < ?1 || char(127) AND identity IS NOT NULL
              AND NOT withheld AND set_id NOT IN (SELECT id FROM grant_sets WHERE dormant)
        """
        return {identity for (identity,) in tx.rows(query, who_prefix)}


def _without_asking(found: permit.Permit) -> str:
    if found.ask:
        raise ConsentRequired
    return found.set_id


def _stored(row: tuple[Any, ...]) -> StoredGrantSet:
    body, used, created_at_ms, revoked_at_ms, suspended, declared, dormant, devices = row
    return StoredGrantSet(
        **asdict(msgspec.json.decode(body, type=GrantSet)),
        used=used,
        created_at_ms=created_at_ms,
        revoked_at_ms=revoked_at_ms,
        suspended=bool(suspended),
        declared=bool(declared),
        dormant=bool(dormant),
        devices=msgspec.json.decode(devices),
    )
