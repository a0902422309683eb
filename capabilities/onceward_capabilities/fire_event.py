"""`event.fire.v1`: fire one fixed `onceward_*` event, for the owner's own automation to judge.

Every grant sets the event's name and the device that it speaks for, so an automation can rely on
both.
"""

from typing import Annotated

from msgspec import Meta

from onceward import Arguments, Binding, Capability, Operation, Refusal, Traits, hookimpl

onceward_api = 1

Key = Annotated[str, Meta(pattern=r"\A[a-z][a-z0-9_]{0,63}\Z")]
Value = Annotated[str, Meta(max_length=1000)] | Annotated[int, Meta(gt=-(2**53), lt=2**53)] | bool

_ADDRESSES = ("device", "device_id", "entity_id", "area_id", "floor_id", "label_id")


class Event(Arguments, frozen=True):
    """An event's name, the device that it speaks for, and its data."""

    # Home Assistant takes event names of up to 64 characters.
    event: Annotated[str, Meta(pattern=r"\Aonceward_[a-z0-9_]{1,55}\Z")]
    device: Annotated[str, Meta(pattern=r"\A[A-Za-z0-9][A-Za-z0-9_-]{0,63}\Z")]
    data: Annotated[dict[Key, Value], Meta(max_length=16)] = {}


def check(event: Event, _: Traits) -> None:
    """Refuse data that names a target."""
    for key in _ADDRESSES:
        if key in event.data:
            raise Refusal("INVALID_ARGUMENTS", f"An event's data cannot hold {key}.")


FIRE = Capability(
    id="event.fire.v1",
    summary="Fire a fixed onceward_* event in Home Assistant.",
    sentence="fire the event {event} for the device {device}",
    arguments=Event,
    kinds=("events",),
    check=check,
    pinned_fields=("event", "device"),
    threats=(
        "The holder can set off whatever the owner's automations do on that event, up to a "
        "restart, and chooses its data unless the grant lists it. The name and the device are "
        "fixed, and Home Assistant's own events cannot be fired."
    ),
)


def as_event(event: Event, _: Traits) -> Operation:
    """The event, with its device in its data."""
    data = {**event.data, "device": event.device}
    return Operation("event.fire", {"event": event.event, "data": data})


@hookimpl
def register_capabilities() -> list[Capability[Event]]:
    """Offer this module's capabilities to the gateway."""
    return [FIRE]


@hookimpl
def register_bindings() -> list[Binding[Event]]:
    """Say how each adapter carries them out."""
    return [
        Binding(
            capability=FIRE.id,
            adapter="homeassistant",
            operations=("event.fire",),
            translate=as_event,
        )
    ]
