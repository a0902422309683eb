"""The configured locks: their reserved slots, and what was last seen in them.

No reading ever returns a code. It says only how a slot compares with one.
"""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from onceward import Grant, GrantSet, Host, Located, Plan, Provider, Refusal, Transaction
from onceward_plugins.passes import store
from onceward_plugins.passes.model import CLEAR_CODE, CODE_CALLER, NamedTarget
from onceward_plugins.passes.settings import PassSettings
from onceward_plugins.passes.states import Reading

_STANDING = "passes:"
_ZWAVE_LOCK = ("lock", "zwave_js")
_WRITES = ("zwave_js.set_lock_usercode", "zwave_js.clear_lock_usercode")


def title_of(host: Host, named: NamedTarget) -> str:
    found = host.find_target(named.identity)
    return found.target.title if found else named.name


class Locks:
    """Reads the reserved slots, holds the grant to clear them, and keeps other callers out."""

    def __init__(self, host: Host, settings: Callable[[], PassSettings]) -> None:
        self._host = host
        self._settings = settings
        self.reserved: dict[NamedTarget, tuple[int, ...]] = {}
        """The slots of each configured lock that resolves, as of the latest `resolve`."""
        self.surveys: dict[str, dict[int, Reading | None]] = {}
        """By lock: its reserved slots that no pass holds. None is a slot that the lock lacks."""
        self.unfit: dict[str, str] = {}
        """By name: why each other configured lock does not."""
        self.unread: dict[str, str] = {}
        """By lock: why its latest survey failed."""
        self._guarded: dict[str, set[int]] = {}
        """The slots that are reserved or still held, by the lock's name or identity."""

    def keep_others_out(self, plan: Plan) -> None:
        """A policy. Another's code would lock a guest out, and might be cleared as the guest's."""
        if plan.caller == CODE_CALLER or plan.operation.name not in _WRITES:
            return
        slot = plan.operation.data.get("code_slot")
        lock = Located(self._host.providers[plan.adapter], plan.target)
        if any(slot in self._guarded.get(each, ()) for each in (lock.name, lock.identity)):
            raise Refusal(
                "SLOT_CONFLICT",
                f"Slot {slot} of {lock.name} is reserved for guest passes. Use another, or take "
                "it out of [[plugins.passes.locks]].",
            )

    def declare(self, tx: Transaction) -> None:
        """The standing grant. It has no window, so it outlasts a doubted clock and a restore.

        A slot or lock that is no longer reserved stays in it while a code may be there.
        """
        slots: dict[str, set[int]] = defaultdict(set)
        for lock in self._settings().locks:
            slots[lock.target].update(lock.slots)
        held = [(code, code.held_slot) for code in store.open_codes(tx) if code.held_slot]
        for code, slot in held:
            found = self._host.find_target(code.lock.name)
            replaced = found and found.identity != code.lock.identity
            if replaced or slot not in slots.get(code.lock.name, ()):
                slots[code.lock.identity].add(slot)
        grants = tuple(
            Grant(
                who=CODE_CALLER,
                capability=CLEAR_CODE,
                targets=(lock,),
                arguments={"code_slot": tuple(sorted(listed))},
            )
            for lock, listed in sorted(slots.items())
        )
        standing = GrantSet(
            id=f"{_STANDING}slots",
            grants=grants,
            note="Clears guests' codes from reserved slots.",
            protective=True,
        )
        self._host.grants.declare(tx, _STANDING, [standing] if grants else [])
        for code, slot in held:  # These stay guarded even if their lock is renamed.
            slots[code.lock.identity].add(slot)
        self._guarded = slots

    async def resolve(self) -> None:
        """Find the device that each configured name is pinned to."""
        locks = self._settings().locks

        def work(tx: Transaction) -> list[NamedTarget | str]:
            self.declare(tx)
            return [self._pinned(tx, lock.target) for lock in locks]

        found = await self._host.write(work)
        self.reserved = {
            named: lock.slots
            for lock, named in zip(locks, found, strict=True)
            if isinstance(named, NamedTarget)
        }
        self.unfit = {
            lock.target: fault
            for lock, fault in zip(locks, found, strict=True)
            if isinstance(fault, str)
        }

    def slots(self, identity: str) -> tuple[int, ...]:
        return next((s for lock, s in self.reserved.items() if lock.identity == identity), ())

    def is_withdrawn(self, lock: NamedTarget) -> bool:
        """Whether it has left the configuration, or its name now means another lock."""
        configured = {each.target for each in self._settings().locks}
        resolved = {each.name for each in self.reserved}
        return not self.slots(lock.identity) and configured <= resolved

    def unusable(self, lock: NamedTarget) -> dict[int, Reading | None]:
        """The reserved slots that were last seen missing, or with a code of no pass."""
        survey = self.surveys.get(lock.identity, {})
        slots = self.slots(lock.identity)
        return {slot: seen for slot, seen in survey.items() if seen != "empty" and slot in slots}

    async def read(
        self, lock: NamedTarget, slot: int, code: str | None, *, refresh: bool
    ) -> Reading:
        """With `refresh` the lock itself is asked, which costs its battery a little."""
        provider, query = self._address(lock)
        answer: Any = Reading
        seen: Reading = await provider.read(
            "lock_code", answer, lock=query, slot=slot, code=code, refresh=refresh
        )
        return seen

    async def read_all(self, lock: NamedTarget, code: str | None = None) -> dict[int, Reading]:
        provider, query = self._address(lock)
        seen = await provider.read("lock_codes", dict[Any, Reading], lock=query, code=code)
        return {int(slot): reading for slot, reading in seen.items()}

    async def survey(self, lock: NamedTarget, *, refresh: bool) -> None:
        """Read the reserved slots. A lock may not have reported a slot until it is asked."""
        held = await self._host.read(lambda tx: store.holders(tx, lock.identity))
        try:
            seen = await self.read_all(lock)
        except Refusal as refusal:
            self.unread[lock.identity] = refusal.detail
            return
        survey = {slot: seen.get(slot) for slot in self.slots(lock.identity) if slot not in held}
        for slot, reading in survey.items():
            if refresh and reading in ("masked", "differs"):
                with suppress(Refusal):
                    survey[slot] = await self.read(lock, slot, None, refresh=True)
        # A pass may have taken a slot meanwhile, and its code is no stranger's.
        held = await self._host.read(lambda tx: store.holders(tx, lock.identity))
        self.surveys[lock.identity] = {s: seen for s, seen in survey.items() if s not in held}
        self.unread.pop(lock.identity, None)

    def _pinned(self, tx: Transaction, name: str) -> NamedTarget | str:
        try:
            self._host.grants.check(tx, CODE_CALLER, CLEAR_CODE, name)
        except Refusal as refusal:
            return refusal.detail
        found = self._host.find_target(name)
        if not found or (found.target.traits.kind, found.target.traits.origin) != _ZWAVE_LOCK:
            return "It is not a Z-Wave JS lock, and only those take codes."
        return NamedTarget(name, found.identity)

    def _address(self, lock: NamedTarget) -> tuple[Provider, str]:
        adapter, _, query = lock.identity.partition("/")
        if adapter not in self._host.providers:
            raise Refusal("TARGET_NOT_FOUND", f"The adapter {adapter} is no longer configured.")
        return self._host.providers[adapter], query
