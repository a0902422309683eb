"""Requests for consent, as plugins read, await and answer them.

Whoever holds this can decide, so a plugin must check that the person asking it is an admin.
"""

from asyncio import Event
from typing import Any

import anyio
import msgspec

from onceward.authority import consents
from onceward.authority.targets import find
from onceward.clock import Clock
from onceward.jobs.registry import Registry
from onceward.model.consent import Consent
from onceward.store.database import Database
from onceward.store.transaction import Transaction

_LOOK_AGAIN_S = 1.0
_ROWS = """
    SELECT id, iif(state IN ('pending', 'allowed', 'suspended') AND lapses_at_ms <= ?1,
                   'lapsed', state),
           caller, on_behalf_of, capability, target, identity, arguments, set_id, asked_at_ms,
           lapses_at_ms, decided_by, job_id
    FROM onceward_consents WHERE {which} ORDER BY seq DESC
"""


class Consents:
    """The questions that jobs under an `ask` grant have put to the owner."""

    def __init__(self, registry: Registry, database: Database, clock: Clock) -> None:
        self._registry = registry
        self._database = database
        self._clock = clock
        self._decided = Event()

    async def all(self, caller: str | None = None) -> list[Consent]:
        """Everyone's, or one caller's: those that are open and the latest others, newest first."""
        return await self._read("?2 IS NULL OR caller = ?2", caller)

    async def get(self, consent_id: str) -> Consent | None:
        """The request that a receipt's `consent` names, while it is kept."""
        return next(iter(await self._read("id = ?2", consent_id)), None)

    async def wait(self, consent_id: str) -> Consent | None:
        """Like `get`, but only once it is no longer `pending`. Cancel it to stop waiting."""
        while True:
            decided = self._decided
            found = await self.get(consent_id)
            if not found or found.state != "pending":
                return found
            with anyio.move_on_after(_LOOK_AGAIN_S):  # It may also lapse.
                await decided.wait()

    async def decide(self, consent_id: str, *, allow: bool, by: str) -> Consent:
        """Say yes or no. Raises `Refusal` if there is no such request, or it is too late."""

        def work(tx: Transaction) -> Consent:
            if allow:
                self._clock.require_trusted()
            consents.decide(tx, consent_id, allow=allow, by=by)
            tx.after_commit(self._wake)
            return self._consent(tx.rows(_ROWS.format(which="id = ?2"), tx.now_ms, consent_id)[0])

        return await self._database.write(work)

    def _wake(self) -> None:
        self._decided.set()
        self._decided = Event()

    async def _read(self, which: str, value: str | None) -> list[Consent]:
        query = _ROWS.format(which=which)
        rows = await self._database.read(lambda tx: tx.rows(query, tx.now_ms, value))
        return [self._consent(row) for row in rows]

    def _consent(self, row: tuple[Any, ...]) -> Consent:
        consent_id, state, caller, on_behalf_of, capability_id, target, identity, encoded = row[:8]
        set_id, asked_at_ms, lapses_at_ms, decided_by, job_id = row[8:]
        arguments = msgspec.json.decode(encoded)
        # The device that was asked for, whatever has its name by now.
        held = find(self._registry.providers, identity)
        title = held.target.title if held else target
        capability = self._registry.capabilities.get(capability_id)
        asked = {name: (value,) for name, value in arguments.items()}
        return Consent(
            id=consent_id,
            state=state,
            caller=caller,
            on_behalf_of=on_behalf_of,
            capability=capability_id,
            target=held.name if held else target,
            arguments=arguments,
            sentence=capability.describe_on(held.target if held else None, title, asked)
            if capability
            else f"use {capability_id} on {title}",
            grant=set_id,
            asked_at_ms=asked_at_ms,
            lapses_at_ms=lapses_at_ms,
            decided_by=decided_by,
            job_id=job_id,
        )
