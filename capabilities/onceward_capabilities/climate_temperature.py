"""`climate.temperature.set.v1`: set one thermostat, in °C whatever the household's unit.

A value is converted, never rounded to the device's step, which could carry it past a limit.
"""

import math
from typing import Annotated

from msgspec import Meta

from onceward import (
    Arguments,
    Binding,
    Capability,
    Control,
    Limit,
    Operation,
    Range,
    Refusal,
    Step,
    Traits,
    hookimpl,
)
from onceward_capabilities.everyday import bindings, require

onceward_api = 1

_ACTION = "climate.set_temperature"
_HAS_ONE_TARGET = 1
_CELSIUS, _FAHRENHEIT = "°C", "°F"


class Temperature(Arguments, frozen=True):
    celsius: Annotated[float, Meta(ge=-40, le=120)]


def check_target(target: Traits) -> None:
    require(target, target.features & _HAS_ONE_TARGET, "This thermostat takes no one temperature.")
    _scale(target)


def device_limits(target: Traits) -> dict[str, Range]:
    scale = _scale(target)
    if scale.unit == _CELSIUS:
        return {"celsius": Range(min=scale.min, max=scale.max, step=scale.step)}
    return {
        "celsius": Range(
            min=None if scale.min is None else math.ceil(_hundredths_c(scale.min)) / 100,
            max=None if scale.max is None else math.floor(_hundredths_c(scale.max)) / 100,
        )
    }


def from_household(degrees: float, target: Traits) -> float:
    scale = _scale(target)
    if scale.unit == _CELSIUS:
        return degrees
    # At an end of the scale, round inwards as the limits do.
    rounded = {scale.min: math.ceil, scale.max: math.floor}.get(degrees, round)
    return int(rounded(_hundredths_c(degrees))) / 100


TEMPERATURE = Capability(
    id="climate.temperature.set.v1",
    summary="Set a thermostat's target temperature.",
    sentence="set {target} to {celsius}",
    arguments=Temperature,
    controls=(
        Control(
            argument="celsius",
            kind="stepper",
            label="temperature setting",
            unit=_CELSIUS,
            step=0.5,
            point="temperature",
        ),
    ),
    kinds=("climate",),
    check_target=check_target,
    device_limits=device_limits,
    threats=(
        "The holder can run up the heating bill, or let a room get too hot or cold, anywhere "
        "within the thermostat's own limits unless the grant gives a range. It cannot change the "
        "mode or the schedule."
    ),
    steps=(
        Step(
            action=_ACTION,
            keys={"celsius": "temperature"},
            converts={"celsius": from_household},
            templated=("celsius",),
        ),
    ),
)


def as_action(given: Temperature, target: Traits) -> Operation:
    return Operation(_ACTION, in_its_unit(given, target))


def in_its_unit(given: Temperature, target: Traits) -> dict[str, float]:
    if _scale(target).unit == _CELSIUS:
        return {"temperature": given.celsius}
    exact = round(given.celsius * 1.8 + 32, 6)
    # 21.11 °C is how 70 °F is written, and a device may cut 69.998 down to 69. Tenths of a °C are
    # whole fiftieths of a °F, so they are never this near and not exact.
    is_near = abs(exact - round(exact, 1)) < 0.018
    return {"temperature": round(exact, 1) if is_near else exact}


def _scale(target: Traits) -> Limit:
    scale = target.limit("temperature")
    if scale is None or scale.unit not in (_CELSIUS, _FAHRENHEIT):
        raise Refusal("CAPABILITY_UNSUPPORTED", "This thermostat's unit is not known.")
    return scale


def _hundredths_c(fahrenheit: float) -> float:
    return round((fahrenheit - 32) / 1.8 * 100, 6)


@hookimpl
def register_capabilities() -> list[Capability[Temperature]]:
    return [TEMPERATURE]


@hookimpl
def register_bindings() -> list[Binding[Temperature]]:
    return bindings(TEMPERATURE, (_ACTION,), as_action, "temperature.set", in_its_unit)
