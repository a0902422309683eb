"""A pass as the API and the console show it, in the owner's words.

Until the lock is seen without a code that should be gone, they say "code may still work".
"""

from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from onceward import Grant, Host
from onceward_capabilities.locks import LockKind
from onceward_plugins.passes.locks import Locks, title_of
from onceward_plugins.passes.model import Code, NamedTarget, Pass, Standing
from onceward_plugins.passes.states import MAX_CLEARS, State

Level = Literal["ok", "warning", "error"]

MAY_STILL_WORK = "Code may still work"

_OCCUPIED = "The lock reports a code in its slot, which was empty before."
_ONLY_OCCUPANCY = (
    "This lock shows only whether a slot is in use. If someone changes the code there, the "
    "gateway may not notice, and clears the slot all the same."
)
_OUTSIDE_HOURS = "It goes into the lock at the start of the pass's next hours."
_NO_SLOT_NAMED = "Its keypad does not say whose code was used, so the timeline cannot either."

_WORDS: dict[State, tuple[str, str]] = {
    State.WAITING: ("Code not set yet", "It goes into the lock when the pass starts."),
    State.UNSURE: ("Code being checked", "The lock has not been read since the restore."),
    State.SETTING: ("Code being set", "The lock has not reported it yet."),
    State.SET: ("Code in the lock", "The lock reports it."),
    State.MISSING: ("Code not in the lock", ""),
    State.REMOVED: ("Code removed", "The lock reported the slot empty."),
    State.REPLACED: ("Code replaced", "Someone put another code in its slot, which is left alone."),
    State.DISMISSED: ("Code marked as gone", "That is the owner's word. The lock did not say so."),
    State.UNUSED: ("Code never set", "The pass was over first."),
}


class TargetView(Struct, frozen=True):
    target: str
    title: str


class GrantView(Struct, frozen=True, kw_only=True):
    """One thing that a guest may do."""

    capability: str
    target: str
    arguments: dict[str, Any]
    ask: bool
    sentence: str


class CodeView(Struct, frozen=True, kw_only=True):
    """What is known of a pass's code in one lock. It never holds the digits."""

    lock: str
    title: str
    slot: int | None
    state: State
    may_still_work: bool
    """The code should be gone, and its removal has not been observed."""
    sets_sent: int
    clears_sent: int
    level: Level
    summary: str
    detail: str
    can_retry: bool
    can_dismiss: bool
    caveats: list[str]
    """What this lock cannot show."""


class PassView(Struct, frozen=True, kw_only=True):
    """A pass without its link or its code."""

    id: str
    caller: str
    name: str
    state: Standing
    starts_at_ms: int
    ends_at_ms: int
    revoked_at_ms: int | None
    targets: list[TargetView]
    codes: list[CodeView]
    grants: list[GrantView]
    hours: list[str]
    outside_hours: bool
    note: str

    @property
    def is_over(self) -> bool:
        return self.state in ("ended", "revoked")

    @property
    def may_still_work(self) -> bool:
        return any(code.may_still_work for code in self.codes)


class IssuedPass(PassView, frozen=True, kw_only=True):
    """A pass with its link and door code."""

    link: str
    code: str | None
    """None for a pass with no lock, and for a repeated order."""
    warning: str | None


def grant_view(host: Host, grant: Grant, named: NamedTarget) -> GrantView:
    capability, found = host.capabilities.get(grant.capability), host.find_target(named.identity)
    title = title_of(host, named)
    sentence = f"use {grant.capability} on {title}, once its plugin is enabled"
    if capability:
        sentence = capability.describe_on(found.target if found else None, title, grant.limits)
    return GrantView(
        capability=grant.capability,
        target=named.name,
        arguments=grant.limits,
        ask=grant.ask,
        sentence=sentence,
    )


def caveats(kind: LockKind | None, *, masks: bool = False) -> list[str]:
    """What a lock of this kind cannot show. One of any kind may mask its digits."""
    hides_digits = masks or bool(kind and not kind.shows_digits)
    return [_ONLY_OCCUPANCY] * hides_digits + [_NO_SLOT_NAMED] * bool(kind and not kind.names_slot)


def view(host: Host, locks: Locks, each: Pass) -> PassView:
    now_ms = host.clock.now_ms()
    standing = each.standing(now_ms)
    # A lock that was taken out of the pass is shown until its code is seen to go.
    codes = [code for code in each.codes if not code.dropped or each.may_still_work(code, now_ms)]
    return PassView(
        id=each.id,
        caller=each.caller,
        name=each.name,
        state=standing,
        starts_at_ms=each.starts_at_ms,
        ends_at_ms=each.ends_at_ms,
        revoked_at_ms=each.revoked_at_ms if standing == "revoked" else None,
        targets=[TargetView(target.name, title_of(host, target)) for target in each.targets],
        codes=[_code_view(host, locks, each, code, now_ms) for code in codes],
        grants=[grant_view(host, *holding) for holding in each.holdings()],
        hours=list(each.hours),
        outside_hours=standing == "active" and not each.is_on(now_ms),
        note=each.note,
    )


def _code_view(host: Host, locks: Locks, each: Pass, code: Code, now_ms: int) -> CodeView:
    lingers = each.may_still_work(code, now_ms)
    # Neither can wait for the next look: that may be far off, and a full disk records none.
    if lingers and host.storage_fault:
        code = replace(code, trouble=f"No clear can be sent. {host.storage_fault}")
    elif code.state is State.SET:
        code = replace(code, trouble=locks.reader.why_unreachable(code.lock) or code.trouble)
    level, summary, detail = _lingering(code) if lingers else _current(each, code, now_ms)
    return CodeView(
        lock=code.lock.name,
        title=title_of(host, code.lock),
        slot=None if code.state in (State.WAITING, State.UNSURE) else code.slot,
        state=code.state,
        may_still_work=lingers,
        sets_sent=code.sets,
        clears_sent=code.clears,
        level=level,
        summary=summary,
        detail=detail.strip(),
        can_retry=each.can_retry(code, now_ms),
        can_dismiss=lingers,
        caveats=caveats(locks.reader.kinds.get(code.lock.identity), masks=code.seen == "masked"),
    )


def _lingering(code: Code) -> tuple[Level, str, str]:
    if code.state is State.COPIED:
        detail = "Someone put the same code in this slot, which is not the pass's to clear."
        return "error", MAY_STILL_WORK, f"{detail} {code.trouble}"
    sent = f"Attempts to clear it: {code.clears} of {MAX_CLEARS}."
    detail = f"{sent} {code.trouble or 'The lock has not reported its removal yet.'}"
    return "error" if code.clears >= MAX_CLEARS else "warning", MAY_STILL_WORK, detail


def _current(each: Pass, code: Code, now_ms: int) -> tuple[Level, str, str]:
    standing = each.standing(now_ms)
    state = code.state
    if state is State.WAITING and each.is_over(now_ms):
        state = State.REMOVED if code.clears else State.UNUSED
    summary, detail = _WORDS[state]
    if each.is_over(now_ms):
        return "ok", summary, detail
    if standing == "suspended" and state in (State.SET, State.SETTING, State.UNSURE):
        return "warning", MAY_STILL_WORK, "A suspension stops the link, but not the keypad."
    if state is State.WAITING and each.hours and not each.is_on(now_ms):
        return "ok", "Code waits for its hours", _OUTSIDE_HOURS
    if state is State.WAITING and standing == "active" and not code.trouble:
        return "ok", summary, "It is about to go into the lock."
    if state is State.SET and code.trouble:
        return "ok", summary, f"That is the last that was seen. {code.trouble}"
    if state is State.SET and code.seen == "masked":
        return "ok", summary, _OCCUPIED
    if state in (State.REMOVED, State.UNUSED):
        return "error", summary, "The clock once read later than it does now."
    if state in (State.MISSING, State.REPLACED):
        return "error", summary, code.trouble or detail
    return "warning" if code.trouble else "ok", summary, code.trouble or detail
