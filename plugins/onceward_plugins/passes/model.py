"""The passes plugin's data: a pass, its targets and its code in each lock.

A pass is one grant set, which alone says what it allows and when. The rest is words and its codes.
"""

from collections.abc import Iterable, Iterator
from datetime import UTC, tzinfo
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from onceward import Grant, GrantSet, Rate, WeeklyHours
from onceward_capabilities.locks import Reading
from onceward_plugins.passes.states import HOLDING, LEAVING, LINGERING, MAX_CLEARS, MOVES, State

POWER = "device.power.set.v1"
PREFIX = "pass:"
CODE_CALLER = f"{PREFIX}codes"
PRESSES = Rate(uses=60, per_s=60)

Standing = Literal["upcoming", "active", "suspended", "ended", "revoked"]
Window = tuple[int, int]

_HOURS_SHOWN = 4
_WEEK_MS = 7 * 86_400_000


class NamedTarget(Struct, frozen=True):
    """A target as the owner named it, and the device that the name meant then."""

    name: str
    identity: str


class Code(Struct, frozen=True):
    """A pass's code in one lock."""

    pass_id: str
    lock: NamedTarget
    state: State = State.WAITING
    slot: int | None = None
    sets: int = 0
    clears: int = 0
    trouble: str = ""
    """What last stood in its way."""
    set_code: str = ""
    """The capability that sets it, known from when it takes a slot."""
    seen: Reading = "unknown"
    """The latest reading of its slot."""
    unseen_sets: int = 0
    """Sets that may have reached the lock, and that no reading has yet accounted for."""
    overdue_at_ms: int = 0
    """When the last of those is taken for lost."""
    unanswered: bool = False
    """Whether any of those ended `unknown`, so that it may still be on its way."""
    salt: str = ""
    """That of the digits which this lock has or will get. See `Pass.salt`."""
    dropped: bool = False
    """The lock was taken out of the pass."""

    @property
    def held_slot(self) -> int | None:
        return self.slot if self.state in HOLDING else None


class Pass(Struct, frozen=True, kw_only=True):
    """One guest's access. Its grants, times, revocation and suspension are its grant set's."""

    id: str
    code_length: int
    name: str = ""
    note: str = ""
    targets: tuple[NamedTarget, ...] = ()
    grants: tuple[Grant, ...] = ()
    """What the guest may do. Each has one of the `targets`, by name."""
    codes: tuple[Code, ...] = ()
    salt: str = ""
    """With the id, it makes the door code. Another salt is another code."""
    manager: str = ""
    """The pass manager that made it, if one did."""
    starts_at_ms: int = 0
    ends_at_ms: int = 0
    hours: tuple[str, ...] = ()
    zone: tzinfo = UTC
    revoked_at_ms: int | None = None
    suspended: bool = False

    @property
    def caller(self) -> str:
        return caller_of(self.id)

    @property
    def locks(self) -> list[NamedTarget]:
        return [code.lock for code in self.codes if not code.dropped]

    @property
    def switches(self) -> list[NamedTarget]:
        return [named for named in self.targets if self.holds(POWER, named)]

    def has_lock(self, lock: NamedTarget) -> bool:
        return any(own.identity == lock.identity for own in self.locks)

    def with_locks(self, locks: Iterable[NamedTarget]) -> "Pass":
        """A lock that is left out keeps its `Code`, which must still be seen to go."""
        wanted = {lock.identity: lock for lock in locks}
        kept = [replace(c, dropped=wanted.pop(c.lock.identity, None) is None) for c in self.codes]
        new = [Code(self.id, lock, salt=self.salt) for lock in wanted.values()]
        return replace(self, codes=(*kept, *new))

    def holdings(self) -> Iterator[tuple[Grant, NamedTarget]]:
        by_name = {named.name: named for named in self.targets}
        return ((grant, by_name[grant.targets[0]]) for grant in self.grants)

    def holds(self, capability: str, named: NamedTarget) -> bool:
        return any((g.capability, *g.targets) == (capability, named.name) for g in self.grants)

    def is_over(self, now_ms: int) -> bool:
        return self.revoked_at_ms is not None or now_ms >= self.ends_at_ms

    def is_on(self, now_ms: int) -> bool:
        """Whether this time is between its start and its end, and within its hours."""
        if self.is_over(now_ms) or now_ms < self.starts_at_ms:
            return False
        return not self.hours or WeeklyHours(self.hours).contains(now_ms, self.zone)

    def windows(self, since_ms: int, until_ms: int) -> list[Window]:
        """When it is on, between two times."""
        since_ms, until_ms = max(since_ms, self.starts_at_ms), min(until_ms, self.ends_at_ms)
        if since_ms >= until_ms:
            return []
        if not self.hours:
            return [(since_ms, until_ms)]
        return WeeklyHours(self.hours).windows(since_ms, until_ms, self.zone)

    def next_hours(self, now_ms: int) -> list[Window]:
        """The next few of its weekly hours, from the present ones if it is within them."""
        if not self.hours or self.is_over(now_ms):
            return []
        until_ms = max(now_ms, self.starts_at_ms) + (_HOURS_SHOWN + 1) * _WEEK_MS
        found = self.windows(now_ms - _WEEK_MS, until_ms)
        if found and found[0][0] <= max(now_ms, self.starts_at_ms) and found[0][1] == until_ms:
            return []  # Its hours are the whole week.
        return [window for window in found if window[1] > now_ms][:_HOURS_SHOWN]

    def standing(self, now_ms: int) -> Standing:
        if self.is_over(now_ms):
            ran_out = min(now_ms, self.revoked_at_ms or now_ms) >= self.ends_at_ms
            return "ended" if ran_out else "revoked"
        if self.suspended:
            return "suspended"
        return "upcoming" if now_ms < self.starts_at_ms else "active"

    def wants_code(self, now_ms: int) -> bool | None:
        """Whether its code belongs in its locks at this time. Nothing else decides that.

        None leaves the lock as it is: a suspended pass neither sets its code nor clears it.
        """
        if not self.is_on(now_ms):
            return False
        return None if self.suspended else True

    def is_done_with(self, code: Code, now_ms: int) -> bool:
        """Whether this lock will not get the pass's code again."""
        return code.dropped or self.is_over(now_ms)

    def evicts(self, code: Code, now_ms: int) -> bool:
        """Whether this code must go: for good, or because it holds a slot when it is not wanted."""
        if self.is_done_with(code, now_ms):
            return True
        is_unwanted = code.salt != self.salt or self.wants_code(now_ms) is False
        return code.state in HOLDING and is_unwanted

    def may_still_work(self, code: Code, now_ms: int) -> bool:
        """Whether this code should be gone, and has not been seen to go."""
        unsettled = code.state in HOLDING or code.state is State.UNSURE
        return code.state in LINGERING or (unsettled and self.evicts(code, now_ms))

    def can_retry(self, code: Code, now_ms: int) -> bool:
        if code.state in LEAVING:
            return code.clears >= MAX_CLEARS
        return "retry" in MOVES[code.state] and not self.is_done_with(code, now_ms)

    def grant_set(self, digits: str) -> GrantSet:
        """Beside the guest's grants, the plugin may set only this code, in the slots it holds."""
        setting = [
            Grant(
                who=CODE_CALLER,
                capability=code.set_code,
                targets=(code.lock.identity,),
                arguments={"code_slot": (code.held_slot,), "usercode": (digits,)},
                spends=False,
            )
            for code in self.codes
            if code.held_slot and code.salt == self.salt and not code.dropped
        ]
        return GrantSet(
            id=self.caller,
            grants=(*self.grants, *setting),
            starts_at_ms=self.starts_at_ms,
            ends_at_ms=self.ends_at_ms,
            hours=self.hours,
            rate=PRESSES,
            note=f"Guest pass: {self.name}",
        )


def caller_of(pass_id: str) -> str:
    """Who the guest is in the record. It is also the id of the pass's grant set."""
    return PREFIX + pass_id


def is_pass(grant_set_id: str) -> bool:
    """Whether a set of grants, such as a receipt's `grant`, is a guest pass."""
    return grant_set_id.startswith(PREFIX)
