"""The grant store. Every change is audited in the transaction that makes it."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import msgspec
from msgspec.structs import asdict, replace

from onceward.authority import arguments, permit, pins
from onceward.authority.targets import resolve
from onceward.clock import Clock
from onceward.errors import Refusal
from onceward.model.capability import Capability
from onceward.model.grant import Grant, GrantSet, StoredGrantSet
from onceward.model.provider import Provider
from onceward.store.keys import Keys
from onceward.store.transaction import Transaction

PREFIXED = re.compile(r"[a-z][a-z0-9_-]{0,31}:[!-~]{1,400}")
TARGET = re.compile(r"[A-Za-z0-9][\w.-]{0,63}/[^\s*,]{1,255}")

_STORED = """
    SELECT body, used, created_at_ms, revoked_at_ms, suspended, declared
    FROM grant_sets WHERE body IS NOT NULL
"""


class Grants:
    def __init__(
        self,
        keys: Keys,
        clock: Clock,
        capabilities: Mapping[str, Capability[Any]],
        providers: Mapping[str, Provider],
    ) -> None:
        self._keys = keys
        self._clock = clock
        self._capabilities = capabilities
        self._providers = providers

    def put(self, tx: Transaction, grant_set: GrantSet, *, by: str) -> None:
        """Store a set, or change one. It keeps its count, and a revoked id stays revoked."""
        stored = self.get(tx, grant_set.id)
        if stored and (stored.declared or stored.revoked_at_ms is not None):
            state = "belongs to the configuration file" if stored.declared else "was revoked"
            raise Refusal("INVALID_GRANT", f"The grant {grant_set.id} {state}.")
        pins.drop_unused(tx, self._store(tx, self._concealed(grant_set), by, declared=False))

    def revoke(self, tx: Transaction, set_id: str, *, by: str) -> bool:
        """End a set for good, and say whether there was one to end."""
        if not tx.execute(
            "UPDATE grant_sets SET revoked_at_ms = ?"
            " WHERE id = ? AND revoked_at_ms IS NULL AND body IS NOT NULL",
            tx.now_ms,
            set_id,
        ):
            return False
        pins.drop_unused(tx, _remove_grants(tx, set_id))
        tx.audit("grant.revoked", grant=set_id, by=by)
        return True

    def erase(self, tx: Transaction, set_id: str, *, by: str) -> None:
        """Revoke a set and delete it with its note. Never use its id again."""
        self.revoke(tx, set_id, by=by)
        tx.execute("DELETE FROM grant_sets WHERE id = ?", set_id)

    def declare(self, tx: Transaction, prefix: str, sets: Iterable[GrantSet]) -> None:
        """Make these the only sets from the configuration whose ids start with `prefix`."""
        before = dict(
            tx.rows(
                "SELECT id, body FROM grant_sets"
                " WHERE declared AND body IS NOT NULL AND id >= ?1 AND id < ?1 || char(127)",
                prefix,
            )
        )
        released: list[str] = []
        for grant_set in map(self._concealed, sets):
            if before.pop(grant_set.id, None) != msgspec.json.encode(grant_set):
                released += self._store(tx, grant_set, "configuration", declared=True)
        for set_id in before:
            released += _remove_grants(tx, set_id)
            tx.execute(
                "UPDATE grant_sets SET body = NULL, revoked_at_ms = NULL WHERE id = ?", set_id
            )
            tx.audit("grant.revoked", grant=set_id, by="configuration")
        pins.drop_unused(tx, released)

    def get(self, tx: Transaction, set_id: str) -> StoredGrantSet | None:
        row = tx.row(_STORED + " AND id = ?", set_id)
        return _stored(*row) if row else None

    def all(self, tx: Transaction, prefix: str = "") -> Sequence[StoredGrantSet]:
        """The sets whose ids start with `prefix`, oldest first, ended ones included."""
        query = _STORED + " AND id >= ?1 AND id < ?1 || char(127) ORDER BY created_at_ms, id"
        return [_stored(*row) for row in tx.rows(query, prefix)]

    def check(
        self, tx: Transaction, who: str, capability: str, target: str, *, by_name: bool = False
    ) -> str:
        """The id of the set that would allow this now, or `Refusal`. Nothing is spent.

        With `by_name`, a granted name that has never had a stable id is judged as it is written.
        That suits an answer that someone else acts on: no job could reach such a target.
        """
        try:
            resolved = resolve(self._providers, target)
        except Refusal:
            if by_name and (found := permit.find_by_name(tx, self._clock, who, capability, target)):
                return found.set_id
            raise
        return permit.find(tx, self._clock, who, capability, target, resolved).set_id

    def targets(self, tx: Transaction, who_prefix: str) -> set[str]:
        """The `adapter/#id` of each target that such callers hold an unrevoked grant on."""
        query = """
            SELECT identity FROM pins WHERE identity IS NOT NULL AND EXISTS (
                SELECT 1 FROM grants WHERE target = name AND who >= ?1 AND who < ?1 || char(127)
            )
        """
        return {identity for (identity,) in tx.rows(query, who_prefix)}

    def _concealed(self, grant_set: GrantSet) -> GrantSet:
        """The set as it is stored: checked, and with keyed digests in place of secrets."""
        grants = []
        for grant in checked(grant_set, self._capabilities):
            listed = {
                field: tuple(
                    arguments.comparable(
                        self._keys, self._capabilities[grant.capability], field, value
                    )
                    for value in values
                )
                for field, values in grant.arguments.items()
            }
            grants.append(replace(grant, arguments=listed))
        fields = {name: getattr(grant_set, name) for name in GrantSet.__struct_fields__}
        return replace(GrantSet(**fields), grants=tuple(grants))

    def _store(self, tx: Transaction, grant_set: GrantSet, by: str, *, declared: bool) -> list[str]:
        """Write a set, and return the target names that it held before."""
        rate = grant_set.rate
        revoked_at_ms = tx.value(
            """
            INSERT INTO grant_sets (id, body, starts_at_ms, ends_at_ms, max_uses, rate_uses,
                                    rate_per_s, declared, created_at_ms)
            VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9)
            ON CONFLICT DO UPDATE SET body = ?2, starts_at_ms = ?3, ends_at_ms = ?4,
                                      max_uses = ?5, rate_uses = ?6, rate_per_s = ?7
            RETURNING revoked_at_ms
            """,
            grant_set.id,
            msgspec.json.encode(grant_set),
            grant_set.starts_at_ms,
            grant_set.ends_at_ms,
            grant_set.max_uses,
            rate and rate.uses,
            rate and rate.per_s,
            declared,
            tx.now_ms,
        )
        if revoked_at_ms is not None:
            return []
        released = _remove_grants(tx, grant_set.id)
        tx.audit(
            "grant.stored",
            grant=grant_set.id,
            by=by,
            grants=[
                {"who": each.who, "capability": each.capability, "targets": each.targets}
                for each in grant_set.grants
            ],
            starts_at_ms=grant_set.starts_at_ms,
            ends_at_ms=grant_set.ends_at_ms,
            max_uses=grant_set.max_uses,
        )
        for grant in grant_set.grants:
            listed = msgspec.json.encode(grant.arguments)
            for target in grant.targets:
                tx.execute(
                    "INSERT INTO grants VALUES (?, ?, ?, ?, ?, ?)",
                    grant_set.id,
                    grant.who,
                    grant.capability,
                    target,
                    listed,
                    grant.spends,
                )
            pins.add(tx, self._providers, grant.targets)
        return released


def checked(grant_set: GrantSet, capabilities: Mapping[str, Capability[Any]]) -> list[Grant]:
    """The set's grants with their values normalised. Raises `Refusal` if it makes no sense."""
    starts_at_ms, ends_at_ms = grant_set.starts_at_ms, grant_set.ends_at_ms
    if not PREFIXED.fullmatch(grant_set.id):
        raise Refusal("INVALID_GRANT", "A grant's id is its owner, a colon and a name, no spaces.")
    if starts_at_ms is not None and ends_at_ms is not None and ends_at_ms <= starts_at_ms:
        raise Refusal("INVALID_GRANT", "The grant ends before it starts.")
    grants = []
    for grant in grant_set.grants:
        if not PREFIXED.fullmatch(grant.who) or "*" in grant.who:
            raise Refusal(
                "INVALID_GRANT", f"{grant.who!r} is not one caller with its prefix, like api:admin."
            )
        for target in grant.targets:
            if not TARGET.fullmatch(target):
                raise Refusal(
                    "INVALID_GRANT",
                    f"{target!r} is not one target, like home/light.lamp. Grants take no patterns.",
                )
        if capability := capabilities.get(grant.capability):
            grant = replace(grant, arguments=arguments.checked_pins(capability, grant))
        elif grant.arguments:
            # Nobody can say which of its values are secret.
            raise Refusal("INVALID_GRANT", f"The capability {grant.capability} is not loaded.")
        grants.append(grant)
    return grants


def _remove_grants(tx: Transaction, set_id: str) -> list[str]:
    return [
        name for (name,) in tx.rows("DELETE FROM grants WHERE set_id = ? RETURNING target", set_id)
    ]


def _stored(
    body: bytes, used: int, created_at_ms: int, revoked_at_ms: int, suspended: int, declared: int
) -> StoredGrantSet:
    return StoredGrantSet(
        **asdict(msgspec.json.decode(body, type=GrantSet)),
        used=used,
        created_at_ms=created_at_ms,
        revoked_at_ms=revoked_at_ms,
        suspended=bool(suspended),
        declared=bool(declared),
    )
