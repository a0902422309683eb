"""`cover.position.set.v1`: move one blind, curtain or the like. It never opens a way in."""

from collections.abc import Mapping
from typing import Any

from onceward import (
    Arguments,
    Binding,
    Capability,
    Control,
    Operation,
    Refusal,
    Step,
    Target,
    Traits,
    hookimpl,
)
from onceward_capabilities.everyday import (
    CAN_CLOSE,
    CAN_OPEN,
    SHADES,
    Percentage,
    bindings,
    require,
    supported,
)

onceward_api = 1

_ACTION = "cover.set_cover_position"
_ENDS = {0: "cover.close_cover", 100: "cover.open_cover"}
_CAN_SET_POSITION = 4


class Position(Arguments, frozen=True):
    position: Percentage


def check_target(target: Traits) -> None:
    if target.device_class not in SHADES:
        raise Refusal(
            "CAPABILITY_DENIED",
            "A door, garage, gate, window or cover of no class may be a way in. Only "
            "entry.state.set.v1 moves it, which needs [plugins.entry].",
        )
    moves = target.features & (CAN_OPEN | CAN_CLOSE | _CAN_SET_POSITION)
    require(target, moves, "This cover cannot be opened or closed.")


def device_limits(target: Traits) -> dict[str, tuple[int, ...]]:
    if target.features & _CAN_SET_POSITION:
        return {}
    return {"position": supported(target, {0: CAN_CLOSE, 100: CAN_OPEN})}


class _Positioning(Capability[Position]):
    def describe_on(self, target: Target | None, title: str, allowed: Mapping[str, Any]) -> str:
        # "Open" says which way a percentage counts, so it goes when none is named.
        text = super().describe_on(target, title, allowed)
        return text.removesuffix(" open") if text.endswith(" any position open") else text


POSITION: Capability[Position] = _Positioning(
    id="cover.position.set.v1",
    summary="Move a blind, curtain, shutter or awning.",
    sentence="set {target} to {position} open",
    arguments=Position,
    controls=(Control(argument="position", kind="slider", unit="%", point="current_position"),),
    kinds=("cover",),
    check_target=check_target,
    device_limits=device_limits,
    threats=(
        "The holder can expose a room to view, lower a shutter over a way out, or extend an awning "
        "in a storm. Doors, garages, gates, windows and covers of no class are refused."
    ),
    steps=(
        Step(action=_ACTION, templated=("position",)),
        *(Step(action=action, implies={"position": end}) for end, action in _ENDS.items()),
    ),
)


def as_action(given: Position, target: Traits) -> Operation:
    if target.features & _CAN_SET_POSITION:
        return Operation(_ACTION, {"position": given.position})
    return Operation(_ENDS[given.position])


@hookimpl
def register_capabilities() -> list[Capability[Position]]:
    return [POSITION]


@hookimpl
def register_bindings() -> list[Binding[Position]]:
    return bindings(POSITION, (_ACTION, *_ENDS.values()), as_action, "position.set")
