"""`light.brightness.set.v1`: dim one light. One that cannot dim is refused, not switched on."""

from onceward import Binding, Capability, Control, Operation, Step, Traits, hookimpl
from onceward_capabilities.everyday import Percent, bindings, require

onceward_api = 1

_ACTION = "light.turn_on"


def check_target(target: Traits) -> None:
    require(target, {*target.modes} - {"onoff", "unknown"}, "This light cannot be dimmed.")


def from_level(level: float, _: object) -> int:
    """The nearest percent to a level from 0 to 255. The faintest glow is not 0%, which is off."""
    return max(round(level * 100 / 255), min(int(level), 1))


def from_step(level: float, target: Traits) -> int:
    if not 0 <= level <= 255:
        raise ValueError("This must be from 0 to 255.")
    return from_level(level, target)


BRIGHTNESS = Capability(
    id="light.brightness.set.v1",
    summary="Set a light's brightness.",
    sentence="set {target} to {percent}",
    arguments=Percent,
    controls=(
        Control(
            argument="percent",
            kind="slider",
            label="brightness",
            unit="%",
            point="brightness",
            from_point=from_level,
        ),
    ),
    kinds=("light",),
    check_target=check_target,
    threats=(
        "The holder can switch the light on, and off with 0 unless the grant's range starts "
        "higher, and can make it flash by sending many jobs. It cannot choose a colour or effect."
    ),
    steps=(
        Step(action=_ACTION, keys={"percent": "brightness_pct"}, templated=("percent",)),
        Step(
            action=_ACTION,
            keys={"percent": "brightness"},
            converts={"percent": from_step},
            templated=("percent",),
        ),
    ),
)


def as_action(given: Percent, _: Traits) -> Operation:
    return Operation(_ACTION, {"brightness_pct": given.percent})


@hookimpl
def register_capabilities() -> list[Capability[Percent]]:
    return [BRIGHTNESS]


@hookimpl
def register_bindings() -> list[Binding[Percent]]:
    return bindings(BRIGHTNESS, (_ACTION,), as_action, "brightness.set")
