"""`fan.speed.set.v1`: set the speed of one fan that has speeds."""

from collections.abc import Mapping

from onceward import Binding, Capability, Control, Operation, Range, Step, Traits, hookimpl
from onceward_capabilities.everyday import Percent, bindings, require

onceward_api = 1

_ACTION = "fan.set_percentage"
_CAN_SET_SPEED = 1


def check_target(target: Traits) -> None:
    require(target, target.features & _CAN_SET_SPEED, "This fan has only one speed.")


def device_limits(target: Traits) -> dict[str, Range]:
    speed = target.limit("speed")
    # Rounded down, since a fan takes the next speed up: of three, 34 is already the second.
    return {"percent": Range(step=max(int(speed.step), 1))} if speed and speed.step else {}


def within_grant(granted: Mapping[str, object], target: Traits) -> dict[str, Range]:
    """A range ends at the last of the fan's own speeds that is inside it."""
    speed, allowed = target.limit("speed"), granted.get("percent")
    if not (speed and speed.step and isinstance(allowed, Range) and allowed.max is not None):
        return {}
    count = min(max(round(100 / speed.step), 1), 100)
    speeds = (level * 100 // count for level in range(count + 1))
    return {"percent": Range(max=max((each for each in speeds if each <= allowed.max), default=0))}


SPEED = Capability(
    id="fan.speed.set.v1",
    summary="Set a fan's speed.",
    sentence="set {target} to {percent}",
    arguments=Percent,
    controls=(
        Control(argument="percent", kind="slider", label="speed", unit="%", point="percentage"),
    ),
    kinds=("fan",),
    check_target=check_target,
    device_limits=device_limits,
    within_grant=within_grant,
    threats=(
        "The holder can start the fan, and stop it with 0 unless the grant's range starts higher, "
        "even if a room depends on it for air. A fan with a few speeds takes the next one up, "
        "so a value is refused if that speed is past the grant's range."
    ),
    steps=(Step(action=_ACTION, keys={"percent": "percentage"}, templated=("percent",)),),
)


def as_action(given: Percent, _: Traits) -> Operation:
    return Operation(_ACTION, {"percentage": given.percent})


@hookimpl
def register_capabilities() -> list[Capability[Percent]]:
    return [SPEED]


@hookimpl
def register_bindings() -> list[Binding[Percent]]:
    return bindings(SPEED, (_ACTION,), as_action, "speed.set")
