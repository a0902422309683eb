"""What locks report, each with the holder of its slot at that time. No code is ever seen here.

They go into the audit's chain of observations, so a chatty lock pushes nothing else out.
"""

from contextlib import suppress
from functools import partial

import anyio
from msgspec import Struct
from msgspec.structs import asdict, replace

from onceward import (
    Host,
    Observation,
    Provider,
    StorageError,
    Target,
    Transaction,
    log_fault,
    target_identity,
)
from onceward_capabilities import locks
from onceward_plugins.timeline.contributions import SlotHolders

KIND = "lock.reported"
OFFLINE = "unavailable"
"""The label of a change of state that begins a gap."""
BACK = "found"
"""The method of one that ends it."""
ALREADY = "already"
"""The method of one that came about before the gateway was watching."""
REMOVED = "removed"
"""The label when an offline lock has left its adapter's list."""

_QUEUE = 256
_MAX_TEXT = 100
_STATES = {"locked", "unlocked", "open", "jammed", OFFLINE}


class LockEvent(Struct, frozen=True):
    """The details of its audit entry."""

    received_at_ms: int
    """The entry is a little later, since the slot is read first."""
    target: str
    identity: str
    action: str
    """`lock`, `unlock` or `other`; or `state`, with the new state as the label."""
    method: str = ""
    label: str = ""
    slot: int | None = None
    who: str | None = None
    """The holder of the slot."""


class LockEvents:
    """Listens to every lock, and records its events in the order of their arrival."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._waiting: list[LockEvent] = []
        self._arrived = anyio.Event()
        self._states: dict[str, dict[str, tuple[Target, str]]] = {}
        """By adapter, and then by an id that survives a rename."""
        for provider in host.providers.values():
            self._states[provider.name] = {}
            provider.subscribe("lock_event", locks.LockEvent, partial(self._notified, provider))
            provider.watch(
                status=partial(self._take_stock, provider),
                topology=partial(self._forget_removed, provider),
                observation=partial(self._observed, provider),
            )

    async def run(self) -> None:
        """Record events until cancelled."""
        while True:
            self._arrived = anyio.Event()
            while self._waiting:
                try:
                    event = await self._with_holder(self._waiting[0])
                    with suppress(StorageError):
                        await self._host.write(partial(_add, event=event))
                finally:
                    del self._waiting[0]
            await self._arrived.wait()

    async def drained(self) -> None:
        """Wait until every event so far is recorded."""
        while self._waiting:
            await anyio.sleep(0.01)

    def _notified(self, provider: Provider, sent: locks.LockEvent) -> None:
        label, slot = sent.label[:_MAX_TEXT], sent.slot if 0 < (sent.slot or 0) < 2**16 else None
        self._queue(provider, sent.lock, sent.lock_id, sent.action, sent.method, label, slot)

    def _take_stock(self, provider: Provider) -> None:
        self._states[provider.name] = {}
        for target in provider.targets.values():
            if seen := provider.observation(target):
                self._observed(provider, target, seen)

    def _forget_removed(self, provider: Provider) -> None:
        states = self._states[provider.name]
        for key in [key for key in states if not provider.find(key)]:
            target, state = states.pop(key)
            if state == OFFLINE and provider.ready:
                self._queue(provider, target.name, target.id, "state", BACK, REMOVED, None)

    def _observed(self, provider: Provider, target: Target, seen: Observation) -> None:
        if target.traits.kind != "lock" or not provider.ready:
            return
        states, state = self._states[provider.name], _state(seen)
        key = f"#{target.id}" if target.id else target.name
        _, was = states.get(key, (target, None))
        if state == was or (state not in _STATES and was not in (None, OFFLINE)):
            return
        states[key] = target, state
        # A first state is no event, since nobody saw it come about. But it may begin a gap.
        if was is not None or state == OFFLINE:
            method = {None: ALREADY, OFFLINE: BACK}.get(was, "")
            self._queue(provider, target.name, target.id, "state", method, state, None)

    def _queue(
        self,
        provider: Provider,
        name: str,
        stable_id: str | None,
        action: str,
        method: str,
        label: str,
        slot: int | None,
    ) -> None:
        target = f"{provider.name}/{name}"
        if len(self._waiting) >= _QUEUE:
            self._host.audit_refusal("QUEUE_FULL", target=target)
            return
        identity = target_identity(provider.name, stable_id) if stable_id else target
        now_ms = self._host.clock.now_ms()
        self._waiting.append(LockEvent(now_ms, target, identity, action, method, label, slot))
        self._arrived.set()

    async def _with_holder(self, event: LockEvent) -> LockEvent:
        if not event.slot:
            return event
        for each in self._host.contributions(SlotHolders):
            try:
                if holder := await each.holder(event.identity, event.slot):
                    return replace(event, who=holder)
            except Exception as error:  # The event is worth recording without a holder.
                log_fault("The search for a slot's holder", error)
        return event


async def has_used_a_code(host: Host, who: str) -> bool:
    """Whether the record shows a lock being locked or unlocked with this caller's code."""
    entries = await host.history.entries("observations", kinds=[KIND], mentioning=who)
    return any(each.details["action"] in ("lock", "unlock") for each in entries)


def _state(seen: Observation) -> str:
    return seen.state or "" if seen.available else OFFLINE


def _add(tx: Transaction, event: LockEvent) -> None:
    tx.audit_observation(KIND, **asdict(event))
