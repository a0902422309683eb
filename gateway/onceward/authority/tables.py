"""How a set of grants is written to the database.

Every change is audited in the transaction that makes it, and no secret value is kept in clear.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import msgspec
from msgspec.structs import replace

from onceward.authority import arguments, consents, pins, soundness
from onceward.authority.claims import Claims
from onceward.model.capability import Capability
from onceward.model.grant import Grant, GrantSet
from onceward.model.provider import Provider
from onceward.store.keys import Keys
from onceward.store.transaction import Transaction
from onceward.times import tidied

CONFIGURATION = "configuration"
"""Who a declared set is audited as."""


@dataclass(frozen=True)
class GrantTables:
    keys: Keys
    capabilities: Mapping[str, Capability[Any]]
    providers: Mapping[str, Provider]
    claims: Claims

    def concealed(self, grant_set: GrantSet, stored: Collection[Grant] = ()) -> GrantSet:
        """The set as it is stored: checked, and with keyed digests in place of secrets.

        A grant that is `stored` already stays as it is while its capability is not loaded.
        """
        unloaded = [each for each in stored if each.capability not in self.capabilities]
        grants = [each for each in grant_set.grants if each in unloaded]
        rest = tuple(each for each in grant_set.grants if each not in unloaded)
        for grant in soundness.checked(replace(grant_set, grants=rest), self.capabilities):
            listed = {
                field: tuple(self._comparable(grant, field, value) for value in values)
                for field, values in grant.arguments.items()
            }
            grants.append(replace(grant, arguments=listed))
        fields = {name: getattr(grant_set, name) for name in GrantSet.__struct_fields__}
        hours = tuple(map(tidied, grant_set.hours))
        return replace(GrantSet(**fields), grants=tuple(grants), hours=hours)

    def store(
        self,
        tx: Transaction,
        grant_set: GrantSet,
        by: str,
        *,
        declared: bool,
        inherited: pins.Pins | None = None,
    ) -> None:
        """Write a concealed set. It keeps its count and its pins, and stays revoked if it is."""
        rate = grant_set.rate
        revoked_at_ms = tx.value(
            """
            INSERT INTO grant_sets (id, body, starts_at_ms, ends_at_ms, max_uses, rate_uses,
                                    rate_per_s, declared, created_at_ms, hours)
            VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10)
            ON CONFLICT DO UPDATE SET body = ?2, starts_at_ms = ?3, ends_at_ms = ?4, max_uses = ?5,
                                      rate_uses = ?6, rate_per_s = ?7, hours = ?10, former = NULL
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
            "\n".join(grant_set.hours) or None,
        )
        if revoked_at_ms is not None:
            return
        tx.audit(
            "grant.stored",
            grant=grant_set.id,
            by=by,
            grants=[
                {"who": each.who, "capability": each.capability, "targets": each.targets}
                | ({"ask": True} if each.ask else {})
                for each in grant_set.grants
            ],
            starts_at_ms=grant_set.starts_at_ms,
            ends_at_ms=grant_set.ends_at_ms,
            max_uses=grant_set.max_uses,
            hours=grant_set.hours,
        )
        self._store_grants(tx, grant_set, (inherited or {}) | pins.of(tx, [grant_set.id]))

    def _comparable(self, grant: Grant, field: str, value: Any) -> Any:
        return arguments.comparable(self.keys, self.capabilities[grant.capability], field, value)

    def _store_grants(self, tx: Transaction, grant_set: GrantSet, held: pins.Pins) -> None:
        query = "DELETE FROM grants WHERE set_id = ? RETURNING capability, for_built_in"
        meant = dict(tx.rows(query, grant_set.id))
        for grant in grant_set.grants:
            listed = msgspec.json.encode(grant.limits)
            for name in grant.targets:
                if (grant.who, name) not in held:
                    held[grant.who, name] = pins.take(tx, self.providers, name, grant=grant_set.id)
                tx.execute(
                    "INSERT INTO grants (set_id, who, capability, target, arguments, spends, ask,"
                    " identity, members, for_built_in, withheld)"
                    " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                    grant_set.id,
                    grant.who,
                    grant.capability,
                    name,
                    listed,
                    grant.spends,
                    grant.ask,
                    *held[grant.who, name],
                    *self.claims.mark(grant.capability, meant.get(grant.capability)),
                )


def declared_bodies(tx: Transaction, prefix: str) -> dict[str, bytes]:
    """By id, the sets with this prefix that the configuration had when it was last read."""
    query = """
        SELECT id, body FROM grant_sets
        WHERE declared AND body IS NOT NULL AND id >= ?1 AND id < ?1 || char(127)
    """
    return dict(tx.rows(query, prefix))


def withdraw(tx: Transaction, set_id: str) -> None:
    """End a set that has left the configuration. Its row keeps the count, in case it returns."""
    end_grants(tx, set_id)
    tx.execute(
        "UPDATE grant_sets SET former = body, body = NULL, revoked_at_ms = NULL WHERE id = ?",
        set_id,
    )
    tx.audit("grant.revoked", grant=set_id, by=CONFIGURATION)


def end_grants(tx: Transaction, set_id: str) -> None:
    """Take away all that a set allows, and the consent that was asked or given under it."""
    consents.lapse(tx, set_id=set_id)
    tx.execute("DELETE FROM grants WHERE set_id = ?", set_id)
