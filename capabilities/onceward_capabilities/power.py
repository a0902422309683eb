"""`device.power.set.v1`: switch one fan, light or switch on or off."""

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

onceward_api = 1

KINDS = ("fan", "light", "switch")


class Power(Arguments, frozen=True):
    """On if `value` is true."""

    value: bool


def check_target(target: Traits) -> None:
    """Refuse a switch that may restart or reset a device."""
    if target.category in ("config", "diagnostic"):
        raise Refusal(
            "TARGET_EXCLUDED",
            f"Power never applies to a {target.category} switch: it may restart or reset a device.",
        )


POWER = Capability(
    id="device.power.set.v1",
    summary="Switch a fan, light or switch on or off.",
    sentence="switch {target} {value}",
    arguments=Power,
    controls=(Control(argument="value", label="power", point="is_on"),),
    kinds=KINDS,
    check_target=check_target,
    threats=(
        "The holder can switch whatever the target feeds, such as a heater or a door strike, as "
        "often as the grant allows. Restart and reset switches are refused."
    ),
    steps=tuple(
        Step(action=f"{kind}.turn_{word}", implies={"value": word == "on"})
        for kind in KINDS
        for word in ("on", "off")
    ),
)


def as_action(power: Power, target: Traits) -> Operation:
    """The Home Assistant action that does it."""
    return Operation(f"{target.kind}.turn_{'on' if power.value else 'off'}")


def as_command(power: Power, _: Traits) -> Operation:
    """The operation that ESPHome and MQTT take."""
    return Operation("power.set", {"on": power.value})


@hookimpl
def register_capabilities() -> list[Capability[Power]]:
    """Offer this module's capabilities to the gateway."""
    return [POWER]


@hookimpl
def register_bindings() -> list[Binding[Power]]:
    """Say how each adapter carries them out."""
    actions = (
        "fan.turn_on",
        "fan.turn_off",
        "light.turn_on",
        "light.turn_off",
        "switch.turn_on",
        "switch.turn_off",
    )
    return [
        Binding(capability=POWER.id, adapter=adapter, operations=operations, translate=translate)
        for adapter, operations, translate in (
            ("homeassistant", actions, as_action),
            ("esphome", ("power.set",), as_command),
            ("mqtt", ("power.set",), as_command),
        )
    ]
