"""Reads Home Assistant's list of a calendar's events.

An answer that is not a whole list is refused, so that it cannot pass for an empty calendar.
"""

from datetime import date, datetime, time
from typing import Any

import msgspec

from onceward import Refusal
from onceward_adapters.homeassistant.rest import Reply


class _Day(msgspec.Struct, frozen=True):
    day: date | None = msgspec.field(default=None, name="date")
    moment: datetime | None = msgspec.field(default=None, name="dateTime")

    def __post_init__(self) -> None:
        if not (self.day or self.moment):
            raise ValueError("neither a date nor a time")

    @property
    def value(self) -> datetime | None:
        return datetime.combine(self.day, time()) if self.day else self.moment


class _Event(msgspec.Struct, frozen=True):
    start: _Day
    end: _Day
    summary: str | None = None
    description: str | None = None
    uid: str | None = None
    recurrence_id: str | None = None
    status: str | None = None


def events_in(reply: Reply) -> list[dict[str, Any]]:
    """The events, as the reader `calendar` gives them."""
    if reply.status != 200:
        raise Refusal("PROVIDER_UNAVAILABLE", f"Home Assistant answered {reply.status}.")
    try:
        events = msgspec.json.decode(reply.body, type=list[_Event])
    except msgspec.DecodeError:
        raise Refusal("PROVIDER_UNAVAILABLE", "Home Assistant sent no list of events.") from None
    return [
        msgspec.structs.asdict(each)
        | {"start": each.start.value, "end": each.end.value, "all_day": bool(each.start.day)}
        for each in events
    ]
