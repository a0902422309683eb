"""`[plugins.entry]`: lock and unlock a lock, and open and close a door, garage, gate or window.

Each job reaches the one way in that was granted, and never a group.
"""

from typing import Any

from onceward import (
    Arguments,
    Binding,
    Capability,
    Control,
    Operation,
    Refusal,
    Step,
    Traits,
    hookimpl,
)
from onceward_capabilities.everyday import CAN_CLOSE, CAN_OPEN, SHADES, bindings, require, supported

onceward_api = 1

_LOCK_ACTIONS = {True: "lock.lock", False: "lock.unlock"}
_COVER_ACTIONS = {True: "cover.open_cover", False: "cover.close_cover"}
_COVER_FEATURES = {True: CAN_OPEN, False: CAN_CLOSE}
# A state that is not here, such as `jammed`, is neither.
_IS_LOCKED = {"locked": True, "unlocked": False, "open": False}
_IS_OPEN = {"open": True, "opening": True, "closing": True, "closed": False}


class Locked(Arguments, frozen=True):
    locked: bool


class Open(Arguments, frozen=True):
    open: bool


def check_cover(target: Traits) -> None:
    if target.device_class in SHADES:
        raise Refusal(
            "CAPABILITY_DENIED", f"This {target.device_class} is moved by cover.position.set.v1."
        )
    require(target, supported(target, _COVER_FEATURES), "This cover cannot be opened or closed.")


LOCK = Capability(
    id="lock.state.set.v1",
    summary="Lock or unlock a lock.",
    sentence="{locked} {target}",
    arguments=Locked,
    controls=(
        Control(
            argument="locked",
            label="lock",
            words=("unlock", "lock"),
            point="state",
            from_point=lambda state, _: _IS_LOCKED.get(state),
        ),
    ),
    kinds=("lock",),
    check_target=require,
    allows_groups=False,
    asks_by_default=True,
    threats=(
        "The holder can let anyone into the home from anywhere, and lock someone out, unless the "
        "grant lists only one value. It cannot unlatch the door, or read or change a code."
    ),
    steps=tuple(Step(action=act, implies={"locked": on}) for on, act in _LOCK_ACTIONS.items()),
)

ENTRY = Capability(
    id="entry.state.set.v1",
    summary="Open or close a door, garage, gate or window.",
    sentence="{open} {target}",
    arguments=Open,
    controls=(
        Control(
            argument="open",
            label="opening",
            words=("close", "open"),
            point="state",
            from_point=lambda state, _: _IS_OPEN.get(state),
        ),
    ),
    kinds=("cover",),
    check_target=check_cover,
    device_limits=lambda target: {"open": supported(target, _COVER_FEATURES)},
    allows_groups=False,
    asks_by_default=True,
    threats=(
        "The holder can let anyone into the home from anywhere, and close the door on a person or "
        "a car that they cannot see. Only the door's own sensors stop that."
    ),
    steps=tuple(Step(action=act, implies={"open": on}) for on, act in _COVER_ACTIONS.items()),
)


def as_lock_action(given: Locked, _: Traits) -> Operation:
    return Operation(_LOCK_ACTIONS[given.locked])


def as_cover_action(given: Open, _: Traits) -> Operation:
    return Operation(_COVER_ACTIONS[given.open])


@hookimpl
def register_capabilities() -> list[Capability[Any]]:
    return [LOCK, ENTRY]


@hookimpl
def register_bindings() -> list[Binding[Any]]:
    return [
        *bindings(LOCK, (*_LOCK_ACTIONS.values(),), as_lock_action, "lock.set"),
        *bindings(ENTRY, (*_COVER_ACTIONS.values(),), as_cover_action, "entry.set"),
    ]
