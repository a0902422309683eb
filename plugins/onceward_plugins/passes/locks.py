"""The configured locks: their reserved slots, and what was last seen in them.

Only the gateway writes to a reserved slot, and its standing grant clears no other.
"""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress

from onceward import Grant, GrantSet, Host, Located, Plan, Refusal, Transaction
from onceward_capabilities.locks import LockKind, Reading
from onceward_plugins.passes import store
from onceward_plugins.passes.model import CODE_CALLER, NamedTarget
from onceward_plugins.passes.reading import LockReader
from onceward_plugins.passes.settings import PassSettings

_STANDING = "passes:"
_SLOTS = f"{_STANDING}slots"
_LASTING = ("LOCK_UNSUPPORTED", "PROVIDER_TOO_OLD")


def title_of(host: Host, named: NamedTarget) -> str:
    found = host.find_target(named.identity)
    return found.target.title if found else named.name


class Locks:
    """Surveys the reserved slots, holds the grant to clear them, and keeps other callers out."""

    def __init__(self, host: Host, settings: Callable[[], PassSettings]) -> None:
        self._host = host
        self._settings = settings
        self.reader = LockReader(host)
        self.reserved: dict[NamedTarget, tuple[int, ...]] = {}
        """The slots of each configured lock that resolves, as of the latest `resolve`."""
        self.surveys: dict[str, dict[int, Reading | None]] = {}
        """By lock: its reserved slots that no pass holds. None is a slot that the lock lacks."""
        self.unfit: dict[str, Refusal] = {}
        """By name: why each other configured lock does not."""
        self.unread: dict[str, str] = {}
        """By lock: why its latest survey failed."""
        self._guarded: dict[str, set[int]] = {}
        """The slots that are reserved or still held, by the lock's name or identity."""

    def keep_others_out(self, plan: Plan) -> None:
        """A policy. Another's code would lock a guest out, and might be cleared as the guest's."""
        if plan.caller == CODE_CALLER or plan.target.traits.kind != "lock":
            return
        lock = Located(self._host.providers[plan.adapter], plan.target)
        guarded = {s for each in (lock.name, lock.identity) for s in self._guarded.get(each, ())}
        kinds = self._host.contributions(LockKind)
        for slot in sorted(guarded):
            if any(kind.may_write(plan, slot) for kind in kinds):
                raise Refusal(
                    "SLOT_CONFLICT",
                    f"Slot {slot} of {lock.name} is reserved for guest passes. Use another, or "
                    "stop reserving it under Settings > Door codes.",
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
        clearing = self._clearing(tx, list(slots))
        grants = tuple(
            Grant(
                who=CODE_CALLER,
                capability=clearing[lock],
                targets=(lock,),
                arguments={"code_slot": tuple(sorted(listed))},
            )
            for lock, listed in sorted(slots.items())
            if lock in clearing
        )
        standing = GrantSet(
            id=_SLOTS,
            grants=grants,
            note="Clears guests' codes from reserved slots.",
            protective=True,
        )
        self._host.grants.declare(tx, _STANDING, [standing] if grants else [])
        for code, slot in held:  # These stay guarded even if their lock is renamed.
            slots[code.lock.identity].add(slot)
        self._guarded = slots

    async def resolve(self) -> None:
        """Find the device that each configured name is pinned to, and its kind."""
        locks = self._settings().locks
        faults = {lock.target: await self.recognise(lock.target) for lock in locks}
        for code in await self._host.read(store.open_codes):
            with suppress(Refusal):
                await self.reader.kind(code.lock)

        def work(tx: Transaction) -> list[NamedTarget | Refusal]:
            self.declare(tx)
            return [self._pinned(tx, lock.target, faults[lock.target]) for lock in locks]

        found = await self._host.write(work)
        self.reserved = {
            named: lock.slots
            for lock, named in zip(locks, found, strict=True)
            if isinstance(named, NamedTarget)
        }
        self.unfit = {
            lock.target: fault
            for lock, fault in zip(locks, found, strict=True)
            if isinstance(fault, Refusal)
        }

    async def recognise(self, name: str) -> Refusal | None:
        """Find the kind of the lock that a name means now. Returns why that failed, if it did."""
        found = self._host.find_target(name)
        if found is None:
            return Refusal(
                "TARGET_NOT_FOUND",
                f"There is no target {name}, or its adapter is not connected. "
                "Settings > Door codes lists the locks, and `onceward targets` every target.",
            )
        try:
            await self.reader.kind(NamedTarget(name, found.identity))
        except Refusal as refusal:
            return refusal
        return None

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
        slots = [slot for slot in self.slots(lock.identity) if slot in survey]
        return {slot: survey[slot] for slot in slots if survey[slot] not in ("empty", "unknown")}

    async def survey(self, lock: NamedTarget, *, refresh: bool) -> None:
        """Read the reserved slots. A lock may not have reported a slot until it is asked."""
        held = await self._host.read(lambda tx: store.holders(tx, lock.identity))
        free = [slot for slot in self.slots(lock.identity) if slot not in held]
        try:
            seen = await self.reader.recall(lock, free)
        except Refusal as refusal:
            self.unread[lock.identity] = refusal.detail
            return
        survey = {slot: seen.get(slot) for slot in free}
        for slot, reading in survey.items():
            if refresh and reading != "empty":
                try:
                    survey[slot] = await self.reader.read(lock, slot, None)
                except Refusal as refusal:
                    survey[slot] = None if refusal.code == "SLOT_NOT_FOUND" else reading
        # A pass may have taken a slot meanwhile, and its code is no stranger's.
        held = await self._host.read(lambda tx: store.holders(tx, lock.identity))
        self.surveys[lock.identity] = {s: seen for s, seen in survey.items() if s not in held}
        self.unread.pop(lock.identity, None)

    def _clearing(self, tx: Transaction, locks: list[str]) -> dict[str, str]:
        """The capability that clears each lock: that of its kind, or the one granted before."""
        stored = self._host.grants.get(tx, _SLOTS)
        before = {}
        for grant in stored.grants if stored else ():
            if stored and grant.capability in self._host.capabilities:
                (name,) = grant.targets
                before[name] = before[stored.devices.get(name, name)] = grant.capability
        found = {}
        for name in locks:
            lock = self._host.find_target(name)
            kind = self.reader.kinds.get(lock.identity if lock else name)
            if capability := kind.clear_code if kind else before.get(name):
                found[name] = capability
        return found

    def _pinned(self, tx: Transaction, name: str, fault: Refusal | None) -> NamedTarget | Refusal:
        """A lock that is only out of reach stays reserved, if its kind was ever known."""
        capability, found = self._clearing(tx, [name]).get(name), self._host.find_target(name)
        if fault and fault.code in _LASTING:
            return fault
        if not (capability and found):
            detail = fault.detail if fault else f"{name} has just changed."
            return Refusal("TARGET_UNAVAILABLE", detail)
        try:
            self._host.grants.check(tx, CODE_CALLER, capability, name)
        except Refusal as refusal:
            return Refusal("TARGET_UNAVAILABLE", refusal.detail)
        return NamedTarget(name, found.identity)
