"""Reads a calendar from where its settings say: an address, or a Home Assistant entity."""

import re
from datetime import date, datetime
from hashlib import sha256

from msgspec import Struct

from onceward import Host, Refusal
from onceward_plugins.bookings.events import (
    Event,
    Problem,
    Reading,
    Unreadable,
    check_occurrences,
    plain,
    reservation_in,
    span,
)
from onceward_plugins.bookings.fetching import download
from onceward_plugins.bookings.parsing import parse
from onceward_plugins.bookings.settings import Calendar

# Some sites stamp each event with the time of the download.
_STAMP = re.compile(rb"\nDTSTAMP:[0-9TZ]+")


class _HomeEvent(Struct, frozen=True):
    start: datetime
    end: datetime
    all_day: bool
    summary: str | None
    description: str | None
    uid: str | None
    recurrence_id: str | None
    status: str | None


class Source:
    """One calendar's. It does not parse a feed again that has not changed that day."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._last: tuple[tuple[bytes, date], Reading] | None = None

    async def read(self, calendar: Calendar) -> Reading:
        """The coming year. Raises `Unreadable`."""
        today = datetime.fromtimestamp(
            self._host.clock.now_ms() / 1000, self._host.time_zone
        ).date()
        if calendar.url_file is None:
            return await self._from_home(calendar.entity or "", today)
        body = await download(calendar.url_file.text)
        key = sha256(_STAMP.sub(b"", body)).digest(), today
        if self._last is None or self._last[0] != key:
            self._last = key, await parse(body, today)
        return self._last[1]

    async def _from_home(self, entity: str, today: date) -> Reading:
        adapter, _, entity_id = entity.partition("/")
        if adapter not in self._host.providers:
            raise Unreadable(f"The adapter {adapter} is not running.")
        first, last = span(today)
        try:
            found = await self._host.providers[adapter].read(
                "calendar", list[_HomeEvent], entity_id=entity_id, start=first, end=last
            )
        except Refusal as refusal:
            raise Unreadable(refusal.detail) from None
        check_occurrences(len(found))
        events, problems = [], []
        for each in found:
            try:
                events.append(_event(each))
            except ValueError as error:
                problems.append(Problem(plain(each.uid), plain(each.summary), str(error)))
        return Reading(tuple(events), tuple(problems), is_empty=not found)


def _event(found: _HomeEvent) -> Event:
    return Event(
        uid=plain(found.uid),
        occurrence=plain(found.recurrence_id) if found.uid else found.start.isoformat(),
        title=plain(found.summary),
        reservation=reservation_in(found.description),
        start=found.start,
        end=found.end,
        all_day=found.all_day,
        status=plain(found.status).lower(),
    )
