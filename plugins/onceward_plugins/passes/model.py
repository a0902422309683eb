"""The passes plugin's data: a pass, its targets and its code in each lock.

A pass is one grant set, which alone says when it works. The rest is a name and its codes.
"""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from onceward import Grant, GrantSet, Rate
from onceward_capabilities.locks import Reading
from onceward_plugins.passes.states import HOLDING, LEAVING, LINGERING, MAX_CLEARS, MOVES, State

POWER = "device.power.set.v1"
CODE_CALLER = "pass:codes"
PRESSES = Rate(uses=60, per_s=60)

Standing = Literal["upcoming", "active", "suspended", "ended", "revoked"]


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

    @property
    def held_slot(self) -> int | None:
        return self.slot if self.state in HOLDING else None


class Pass(Struct, frozen=True, kw_only=True):
    """One guest's access. Its times, revocation and suspension are read from its grant set."""

    id: str
    name: str
    targets: tuple[NamedTarget, ...]
    codes: tuple[Code, ...]
    code_length: int
    starts_at_ms: int
    ends_at_ms: int
    revoked_at_ms: int | None = None
    suspended: bool = False

    @property
    def caller(self) -> str:
        return caller_of(self.id)

    def is_over(self, now_ms: int) -> bool:
        return self.revoked_at_ms is not None or now_ms >= self.ends_at_ms

    def standing(self, now_ms: int) -> Standing:
        if self.is_over(now_ms):
            return "ended" if self.revoked_at_ms is None else "revoked"
        if self.suspended:
            return "suspended"
        return "upcoming" if now_ms < self.starts_at_ms else "active"

    def wants_code(self, now_ms: int) -> bool | None:
        """Whether its code belongs in the lock at this time. Nothing else decides that.

        None leaves the lock as it is: a suspended pass neither sets its code nor clears it.
        """
        if self.is_over(now_ms) or now_ms < self.starts_at_ms:
            return False
        return None if self.suspended else True

    def evicts(self, code: Code, now_ms: int) -> bool:
        """Whether this code must go: for good, or because it holds a slot when it is not wanted."""
        return self.is_over(now_ms) or (code.state in HOLDING and self.wants_code(now_ms) is False)

    def may_still_work(self, code: Code, now_ms: int) -> bool:
        """Whether this code should be gone, and has not been seen to go."""
        unsettled = code.state in HOLDING or code.state is State.UNSURE
        return code.state in LINGERING or (unsettled and self.evicts(code, now_ms))

    def can_retry(self, code: Code, now_ms: int) -> bool:
        if code.state in LEAVING:
            return code.clears >= MAX_CLEARS
        return "retry" in MOVES[code.state] and not self.is_over(now_ms)

    def grant_set(self, digits: str) -> GrantSet:
        """The guest may only switch. The plugin may set only this code, in the slots it holds."""
        names = tuple(target.name for target in self.targets)
        switching = [Grant(who=self.caller, capability=POWER, targets=names)] if names else []
        setting = [
            Grant(
                who=CODE_CALLER,
                capability=code.set_code,
                targets=(code.lock.identity,),
                arguments={"code_slot": (code.held_slot,), "usercode": (digits,)},
                spends=False,
            )
            for code in self.codes
            if code.held_slot
        ]
        return GrantSet(
            id=self.caller,
            grants=(*switching, *setting),
            starts_at_ms=self.starts_at_ms,
            ends_at_ms=self.ends_at_ms,
            rate=PRESSES,
            note=f"Guest pass: {self.name}",
        )


def caller_of(pass_id: str) -> str:
    """Who the guest is in the record. It is also the id of the pass's grant set."""
    return f"pass:{pass_id}"


def most_at_once(windows: Iterable[tuple[int, int]], starts_at_ms: int, ends_at_ms: int) -> int:
    """How many of these windows overlap at the busiest moment of another."""
    inside = [(a, b) for a, b in windows if a < ends_at_ms and b > starts_at_ms]
    return max((sum(a <= moment < b for a, b in inside) for moment, _ in inside), default=0)
