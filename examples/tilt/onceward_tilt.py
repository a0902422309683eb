"""`cover.tilt.set.v1`: tilt a blind's slats, but never a window."""

from typing import Annotated

from msgspec import Meta

from onceward import Arguments, Binding, Capability, Control, Operation, Refusal, Traits, hookimpl

onceward_api = 1
ID, ACTION, CAN_TILT = "cover.tilt.set.v1", "cover.set_cover_tilt_position", 128


class Tilt(Arguments, frozen=True):
    tilt: Annotated[int, Meta(ge=0, le=100)]


def only_slats(cover: Traits) -> None:
    if cover.device_class not in ("blind", "shutter") or not cover.features & CAN_TILT:
        raise Refusal("CAPABILITY_DENIED", "Only a blind or shutter with slats may tilt.")


@hookimpl
def register_capabilities() -> list[Capability[Tilt]]:
    return [Capability(
        id=ID, summary="Tilt a blind's slats.", arguments=Tilt, kinds=("cover",),
        sentence="tilt {target} to {tilt}",
        controls=(Control(argument="tilt", unit="%", point="current_tilt_position"),),
        check_target=only_slats,
        threats="The holder can expose a room to view. Doors, gates and windows are refused.",
    )]  # fmt: skip


@hookimpl
def register_bindings() -> list[Binding[Tilt]]:
    return [Binding(
        capability=ID, adapter="homeassistant", operations=(ACTION,),
        translate=lambda given, _: Operation(ACTION, {"tilt_position": given.tilt}),
    )]  # fmt: skip
