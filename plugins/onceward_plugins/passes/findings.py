"""The warnings about passes and reserved slots, for the overview and `onceward doctor`.

The owner hears of every code that may still work, and of every guest who may be locked out.
"""

from collections.abc import Iterator

from msgspec import Struct

from onceward import Finding, Host
from onceward_plugins.passes.locks import Locks, title_of
from onceward_plugins.passes.model import Pass
from onceward_plugins.passes.notices import CODES
from onceward_plugins.passes.states import OPEN, State
from onceward_plugins.passes.views import CodeView, PassView, caveats, view


class SlotView(Struct, frozen=True, kw_only=True):
    """One reserved slot. It is `stray` if it holds a code that belongs to no pass."""

    slot: int
    state: str
    """`held`, `empty`, `stray`, `absent` or `unread`."""
    pass_id: str | None = None
    pass_name: str | None = None


class LockView(Struct, frozen=True, kw_only=True):
    """A configured lock with its reserved slots, and any `problem` in reading them."""

    lock: str
    title: str
    problem: str | None
    slots: list[SlotView] = []
    kind: str | None = None
    caveats: list[str] = []
    """What a lock of its kind cannot show."""


_SLOT_STATES = {"empty": "empty", "unknown": "unread", None: "absent"}


def lock_views(host: Host, locks: Locks, passes: list[Pass]) -> list[LockView]:
    """Every configured lock as it was last surveyed. No lock is asked."""
    held = {(code.lock.identity, code.held_slot): each for each in passes for code in each.codes}
    found = [
        LockView(lock=name, title=name, problem=why.detail) for name, why in locks.unfit.items()
    ]
    for lock, reserved in locks.reserved.items():
        survey, slots = locks.surveys.get(lock.identity, {}), []
        for slot in reserved:
            if each := held.get((lock.identity, slot)):
                slots.append(
                    SlotView(slot=slot, state="held", pass_id=each.id, pass_name=each.name)
                )
            else:
                state = _SLOT_STATES.get(survey.get(slot, "unknown"), "stray")
                slots.append(SlotView(slot=slot, state=state))
        kind = locks.reader.kinds.get(lock.identity)
        found.append(
            LockView(
                lock=lock.name,
                title=title_of(host, lock),
                problem=locks.unread.get(lock.identity),
                slots=slots,
                kind=kind.title if kind else None,
                caveats=caveats(kind),
            )
        )
    return found


def about_locks(locks: list[LockView]) -> Iterator[Finding]:
    """Warn of locks that cannot be read, of stray codes and of slots that do not exist."""
    for lock in locks:
        if lock.problem:
            detail = f"Its reserved slots cannot be read. {lock.problem}"
            yield Finding("warning", lock.lock, detail, "Until then, no code is set or cleared.")
        for slot in lock.slots:
            if slot.state == "stray":
                yield Finding(
                    "warning",
                    lock.lock,
                    f"Reserved slot {slot.slot} holds a code that belongs to no known pass. "
                    "That code may still work.",
                    "Clear it on the Passes page or, if it is yours, stop reserving the slot.",
                    CODES.name,
                )
            elif slot.state == "absent":
                detail = f"Slot {slot.slot} is reserved, but the lock has no such slot."
                advice = "Stop reserving it, under Settings > Door codes."
                yield Finding("warning", lock.lock, detail, advice)


def about_passes(host: Host, locks: Locks, passes: list[Pass]) -> Iterator[Finding]:
    """Warn of codes that are not where their pass needs them."""
    for each in passes:
        seen = view(host, locks, each)
        for lock in each.locks if seen.state == "upcoming" else ():
            if locks.is_withdrawn(lock):
                detail = f"Its code cannot be set: {lock.name} no longer has reserved slots."
                advice = "Reserve some again, or revoke the pass and make another."
                yield Finding("warning", f"Pass for {seen.name}", detail, advice)
        for code in seen.codes:
            if code.level != "ok":
                place = f"{code.lock}, slot {code.slot}" if code.slot else code.lock
                yield Finding(
                    code.level,
                    f"Pass for {seen.name}",
                    f"{place}: {code.summary.lower()}. {code.detail}",
                    _advice(host, seen, code),
                    CODES.name,
                )
    if host.clock.in_doubt and any(code.state in OPEN for each in passes for code in each.codes):
        yield Finding(
            "warning",
            "passes",
            "While the clock is in doubt no code is set, and a code may outlast its pass.",
            "Set the clock. To clear a code now, revoke its pass.",
        )


def _advice(host: Host, each: PassView, code: CodeView) -> str:
    if code.state is State.COPIED:
        return "Remove it at the lock, or in the app that manages the lock."
    if host.storage_fault and each.state != "suspended":
        return "Free some space or repair the disk. Until then, change the code at the lock itself."
    if each.state == "suspended":
        return "Revoke the pass to clear its code, or keep it by confirming the restore."
    if code.can_retry and code.may_still_work:
        return "Remove it at the lock, or choose Try again on the pass's page."
    if code.can_retry:
        return "Choose Try again on the pass's page, or replace its code."
    return "The gateway keeps checking. See that the lock is online and a slot is free for it."
