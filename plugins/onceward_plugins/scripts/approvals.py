"""Stores, pauses and revokes the approvals of scripts.

An approval is one grant set, and a record of the snapshot that it was given for.

Its callers may only start the run. Only `script:NAME` holds the steps' grants, and a pause takes
those away for good: nothing but a new approval brings them back.
"""

import secrets
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from onceward import Grant, GrantSet, Host, Refusal, StoredGrantSet, Transaction
from onceward_plugins.scripts.allow_lists import Lists, key_of
from onceward_plugins.scripts.reading import Reading
from onceward_plugins.scripts.snapshot import HIDDEN, Conceal, SnapshotStep
from onceward_plugins.scripts.step_jobs import STEP_SOURCE, step_grant

RUN = "script.run.v1"

MIGRATIONS = ("CREATE TABLE scripts_approvals (name TEXT PRIMARY KEY, body BLOB NOT NULL) STRICT",)

_SET_PREFIX = "approval:"

# Up to the year 9000.
Time = Annotated[int, Meta(ge=0, le=221_845_392_000_000)]


class Terms(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What an approver states."""

    snapshot_digest: Annotated[str, Meta(max_length=128)]
    """The digest that the approver saw."""
    callers: Annotated[
        list[Annotated[str, Meta(max_length=320)]], Meta(min_length=1, max_length=64)
    ]
    allowed: Annotated[dict[str, list[Any]], Meta(max_length=256)] = {}
    """For each template, as `STEP.FIELD`, the only values that it may give."""
    starts_at_ms: Time | None = None
    ends_at_ms: Time | None = None
    max_uses: Annotated[int, Meta(ge=1, le=1_000_000)] | None = None
    ask: bool = False
    """Each run needs a person's consent. Its steps then ask nothing more."""

    def __repr__(self) -> str:
        return "Terms(...)"  # A listed value may be a code.


class Approval(Struct, frozen=True, kw_only=True):
    """The stored record of who approved which snapshot. Its limits are in its grant set."""

    name: str
    set_id: str
    snapshot: tuple[SnapshotStep, ...]
    approver: str
    approved_at_ms: int
    callers: tuple[str, ...]
    digests: dict[str, tuple[str, ...]]
    """The allow-lists, as keyed digests."""
    allowed: dict[str, tuple[Any, ...]]
    """The same, as they are shown."""
    ask: bool = False
    paused_at_ms: int | None = None

    def check_not_paused(self) -> None:
        if self.paused_at_ms is not None:
            raise Refusal(
                "SCRIPT_PAUSED",
                "The script changed after it was approved. The owner must approve it again.",
            )


class Approvals:
    """Each script's latest approval, kept in step with its grant set and the audit."""

    def __init__(self, host: Host, conceal: Conceal) -> None:
        self._host = host
        self._conceal = conceal
        self.current: dict[str, Approval] = {}
        """The latest of each script, as committed."""

    async def load(self) -> None:
        rows = await self._host.read(lambda tx: tx.rows("SELECT name, body FROM scripts_approvals"))
        self.current = {name: msgspec.json.decode(body, type=Approval) for name, body in rows}

    async def grant_sets(self) -> Mapping[str, StoredGrantSet]:
        """By id, the sets that are not revoked. Other pages and commands can revoke one too."""
        sets = await self._host.read(lambda tx: self._host.grants.all(tx, _SET_PREFIX))
        return {each.id: each for each in sets if each.revoked_at_ms is None}

    async def standing(self) -> list[Approval]:
        """Those that are not revoked."""
        sets = await self.grant_sets() if self.current else {}
        return [each for each in self.current.values() if each.set_id in sets]

    def approve(
        self, tx: Transaction, reading: Reading, terms: Terms, lists: list[Lists], by: str
    ) -> None:
        """Replace the script's approval. `lists` are those of the terms, checked."""
        if terms.ends_at_ms is not None and terms.ends_at_ms <= tx.now_ms:
            raise Refusal("INVALID_GRANT", "The approval's end is in the past.")
        if any(caller.startswith(f"{STEP_SOURCE}:") for caller in terms.callers):
            raise Refusal("INVALID_GRANT", "A script cannot be the caller of a script.")
        approval = Approval(
            name=reading.name,
            set_id=_SET_PREFIX + secrets.token_hex(8),
            snapshot=tuple(reading.snapshot),
            approver=by,
            approved_at_ms=tx.now_ms,
            callers=tuple(dict.fromkeys(terms.callers)),
            digests={key: tuple(map(self._conceal, each)) for key, each in terms.allowed.items()},
            allowed=_shown(reading, terms.allowed),
            ask=terms.ask,
        )
        if earlier := _stored(tx, reading.name):
            self._host.grants.erase(tx, earlier.set_id, by=by)
        steps = zip(reading.steps, reading.snapshot, lists, strict=True)
        grant_set = GrantSet(
            id=approval.set_id,
            grants=(
                *self._run_grants(approval),
                *(step_grant(reading.name, *each) for each in steps),
            ),
            starts_at_ms=terms.starts_at_ms,
            ends_at_ms=terms.ends_at_ms,
            max_uses=terms.max_uses,
            note=f"Approval of the script {reading.name}",
        )
        self._host.grants.put(tx, grant_set, by=by)
        self._store(tx, approval)
        seen = {"snapshot_digest": terms.snapshot_digest, "callers": approval.callers}
        self._audit(tx, "script.approved", approval, by=by, **seen)

    def pause(self, tx: Transaction, seen: Approval) -> None:
        approval = _stored(tx, seen.name)
        # A new approval may have been given while the script was being read.
        if approval is None or approval.set_id != seen.set_id or approval.paused_at_ms is not None:
            return
        self._store(tx, replace(approval, paused_at_ms=tx.now_ms))
        grant_set = self._host.grants.get(tx, approval.set_id)
        if grant_set and grant_set.revoked_at_ms is None:
            # The callers keep their grants, so that a refusal can tell them of the pause.
            note = f"Paused approval of the script {approval.name}"
            paused = replace(grant_set, grants=self._run_grants(approval), note=note)
            self._host.grants.put(tx, paused, by=self._host.name)
            self._audit(tx, "script.paused", approval)

    def revoke(self, tx: Transaction, name: str, by: str, *, forget: bool) -> None:
        approval = _stored(tx, name)
        if approval is None:
            raise Refusal("APPROVAL_NOT_FOUND", "This script has no approval.")
        if self._host.grants.revoke(tx, approval.set_id, by=by):
            self._audit(tx, "script.revoked", approval, by=by)
        if forget:
            self._host.grants.erase(tx, approval.set_id, by=by)
            tx.execute("DELETE FROM scripts_approvals WHERE name = ?", name)
            tx.after_commit(lambda: self.current.pop(name, None))

    def _store(self, tx: Transaction, approval: Approval) -> None:
        body = msgspec.json.encode(approval)
        tx.execute("REPLACE INTO scripts_approvals VALUES (?, ?)", approval.name, body)
        tx.after_commit(lambda: self.current.update({approval.name: approval}))

    def _run_grants(self, approval: Approval) -> tuple[Grant, ...]:
        targets = (f"{self._host.name}/{approval.name}",)
        return tuple(
            Grant(who=who, capability=RUN, targets=targets, ask=approval.ask)
            for who in approval.callers
        )

    def _audit(self, tx: Transaction, kind: str, approval: Approval, **details: object) -> None:
        target = f"{self._host.name}/{approval.name}"
        tx.audit(kind, target=target, grant=approval.set_id, **details)


def _stored(tx: Transaction, name: str) -> Approval | None:
    body = tx.value("SELECT body FROM scripts_approvals WHERE name = ?", name)
    return msgspec.json.decode(body, type=Approval) if body else None


def _shown(reading: Reading, allowed: Mapping[str, Sequence[Any]]) -> dict[str, tuple[Any, ...]]:
    shown = {}
    for index, step in enumerate(reading.steps):
        for name in step.templates:
            key, secret = key_of(index, step, name), name in step.capability.secret_fields
            shown[key] = tuple(HIDDEN if secret else each for each in allowed[key])
    return shown
