"""A pass as the API and the console show it, in the owner's words.

Until the lock is seen without a code that should be gone, they say "code may still work".
"""

from typing import Literal

from msgspec import Struct

from onceward import Host
from onceward_plugins.passes.locks import title_of
from onceward_plugins.passes.model import Code, Pass, Standing
from onceward_plugins.passes.states import MAX_CLEARS, State

Level = Literal["ok", "warning", "error"]

MAY_STILL_WORK = "Code may still work"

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

    @property
    def is_over(self) -> bool:
        return self.state in ("ended", "revoked")

    @property
    def may_still_work(self) -> bool:
        return any(code.may_still_work for code in self.codes)


def view(host: Host, each: Pass) -> PassView:
    now_ms = host.clock.now_ms()
    return PassView(
        id=each.id,
        caller=each.caller,
        name=each.name,
        state=each.standing(now_ms),
        starts_at_ms=each.starts_at_ms,
        ends_at_ms=each.ends_at_ms,
        revoked_at_ms=each.revoked_at_ms,
        targets=[TargetView(target.name, title_of(host, target)) for target in each.targets],
        codes=[_code_view(each, code, title_of(host, code.lock), now_ms) for code in each.codes],
    )


def _code_view(each: Pass, code: Code, title: str, now_ms: int) -> CodeView:
    lingers = each.may_still_work(code, now_ms)
    level, summary, detail = _lingering(code) if lingers else _current(each, code, now_ms)
    return CodeView(
        lock=code.lock.name,
        title=title,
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
    state = State.UNUSED if code.state is State.WAITING and each.is_over(now_ms) else code.state
    summary, detail = _WORDS[state]
    if each.is_over(now_ms):
        return "ok", summary, detail
    if standing == "suspended" and state in (State.SET, State.SETTING, State.UNSURE):
        return "warning", MAY_STILL_WORK, "A suspension stops the link, but not the keypad."
    if state is State.SET and code.trouble:
        return "ok", summary, f"That is the last that was seen. {code.trouble}"
    if state in (State.REMOVED, State.UNUSED):
        return "error", summary, "The clock once read later than it does now."
    if state in (State.MISSING, State.REPLACED):
        return "error", summary, code.trouble or detail
    return "warning" if code.trouble else "ok", summary, code.trouble or detail
