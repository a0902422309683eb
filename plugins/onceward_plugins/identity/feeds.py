"""Decodes the two MQTT feeds: faces that Frigate recognised, and the weather.

Both are other programs' output, so a stray message is ignored.
"""

from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from onceward_plugins.identity import names

Text = Annotated[str, Meta(max_length=200)]


class Message(Struct, frozen=True):
    payload: str
    retained: bool


class Weather(Struct, frozen=True):
    temperature: int | float | Text | None = None
    condition: Text | None = None
    location: Text | None = None


class _Tracked(Struct, frozen=True):
    label: str = "person"
    # msgspec 0.23 crashes the interpreter on a union of a fixed tuple and a constrained type.
    sub_label: tuple[str, float | None] | str | None = None
    false_positive: bool = False


class _Event(Struct, frozen=True):
    after: _Tracked


def recognised_name(message: Message) -> str | None:
    """The face in one of Frigate's events. A retained event says nothing about the present."""
    try:
        tracked = msgspec.json.decode(message.payload, type=_Event).after
    except (ValueError, RecursionError):
        return None
    # A car's sub-label is a known number plate, which says nothing about who drives it.
    if message.retained or tracked.label != "person" or tracked.false_positive:
        return None
    name = tracked.sub_label[0] if isinstance(tracked.sub_label, tuple) else tracked.sub_label
    return name if name and len(name) <= names.MAX_LENGTH else None


def weather(message: Message) -> Weather | None:
    try:
        return msgspec.json.decode(message.payload or "{}", type=Weather)
    except (ValueError, RecursionError):
        return None
