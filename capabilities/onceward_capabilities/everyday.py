"""What the everyday capabilities share. None of them takes a control of a device's own setup.

Feature bits are numbered as Home Assistant numbers them, by every adapter that they are bound to.
"""

from collections.abc import Callable
from typing import Annotated, Any

from msgspec import Meta
from msgspec.structs import asdict

from onceward import Arguments, Binding, Capability, Operation, Refusal, Traits

SHADES = ("awning", "blind", "curtain", "damper", "shade", "shutter")
"""The classes of cover that let nobody in. Any other, or none, is taken for a way in."""

CAN_OPEN, CAN_CLOSE = 1, 2

Percentage = Annotated[int, Meta(ge=0, le=100)]


class Percent(Arguments, frozen=True):
    percent: Percentage


def require(target: Traits, is_able: object = True, otherwise: str = "") -> None:
    """Refuse a device's own setting, and a target that would drop or reject the job."""
    if target.category in ("config", "diagnostic"):
        raise Refusal(
            "TARGET_EXCLUDED", f"A {target.category} {target.kind} belongs to a device's setup."
        )
    if not is_able:
        raise Refusal("CAPABILITY_UNSUPPORTED", otherwise)


def supported(target: Traits, bits: dict[Any, int]) -> tuple[Any, ...]:
    """Those of some values whose feature bit the target has."""
    return tuple(value for value, bit in bits.items() if target.features & bit)


def bindings(
    capability: Capability[Any],
    actions: tuple[str, ...],
    as_action: Callable[[Any, Traits], Operation],
    command: str,
    command_data: Callable[[Any, Traits], dict[str, Any]] = lambda given, _: asdict(given),
) -> list[Binding[Any]]:
    """For Home Assistant, and for ESPHome, whose command takes the arguments by default."""
    return [
        Binding(
            capability=capability.id,
            adapter="homeassistant",
            operations=actions,
            translate=as_action,
        ),
        Binding(
            capability=capability.id,
            adapter="esphome",
            operations=(command,),
            translate=lambda given, target: Operation(command, command_data(given, target)),
        ),
    ]
