"""Applies a calendar's rules to its events: when each starts and ends, and whether it is a stay.

It is pure, and drops nothing: an event that is no stay says why.
"""

from collections.abc import Collection, Iterable, Iterator
from datetime import date, datetime, time, timedelta, tzinfo
from itertools import pairwise
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from onceward_plugins.bookings import titles
from onceward_plugins.bookings.events import Event
from onceward_plugins.bookings.settings import Rules

Skip = Literal["", "cancelled", "tentative", "ignored", "block", "marker", "closure", "instant"]

WHY_SKIPPED: dict[Skip, str] = {
    "cancelled": "Cancelled",
    "tentative": "Only tentative",
    "ignored": "Left out by your rules",
    "block": "Blocked dates",
    "marker": "Only marks an arrival or a departure",
    "closure": "So long that it looks like a closure",
    "instant": "It ends as soon as it starts",
}


class Entry(Struct, frozen=True, kw_only=True):
    """An event as the rules see it. Unless it has a `skip`, it is a stay."""

    uid: str
    occurrence: str = ""
    title: str = ""
    name: str = ""
    """What to call the guest."""
    who: frozenset[str] = frozenset()
    """The words of the name that could tell one guest from another."""
    reservation: str = ""
    starts_at_ms: int
    ends_at_ms: int
    days_ms: tuple[int, int] | None = None
    """The midnights at which an all-day event starts and ends."""
    skip: Skip = ""
    may_merge: bool = False
    """Its site shows only that the dates are taken, and joins bookings that touch."""
    parted: bool = False
    """It starts or ends on a day when the owner has said that the guests change."""

    @property
    def key(self) -> tuple[str, str]:
        """Its id in the calendar."""
        return self.uid, self.occurrence

    def overlaps(self, other: "Entry") -> bool:
        """Whether the two share any time."""
        return self.starts_at_ms < other.ends_at_ms and other.starts_at_ms < self.ends_at_ms


def entries_of(
    events: Iterable[Event], rules: Rules, zone: tzinfo, turnovers: Collection[date] = ()
) -> list[Entry]:
    """The nearest first. An event that may be several bookings is cut at each turnover."""
    found = (each for event in events for each in _entries(event, rules, zone, turnovers))
    return sorted(dict.fromkeys(found), key=lambda each: (each.starts_at_ms, each.ends_at_ms))


def _entries(
    event: Event, rules: Rules, zone: tzinfo, turnovers: Collection[date]
) -> Iterator[Entry]:
    whole = _entry(event, rules, zone)
    first, last = event.start.date(), event.end.date()
    if not (whole.may_merge and any(first <= day <= last for day in turnovers)):
        yield whole
        return
    days = [first, *sorted(day for day in turnovers if first < day < last), last]
    for start, end in pairwise(datetime.combine(day, time()) for day in days):
        part = _entry(replace(event, start=start, end=end), rules, zone)
        # No part has the whole's id, which may have been either guest's.
        yield replace(part, parted=True, occurrence=f"until {end.date()}")


def _entry(event: Event, rules: Rules, zone: tzinfo) -> Entry:
    def at_ms(moment: datetime) -> int:
        return round(moment.replace(tzinfo=moment.tzinfo or zone).timestamp() * 1000)

    check_in, check_out = rules.hours if event.all_day else (timedelta(), timedelta())
    name = titles.name_in(event.title)
    who = titles.own_words(name, rules.titles)
    is_known = bool(who or event.reservation)
    entry = Entry(
        uid=event.uid,
        occurrence=event.occurrence,
        title=event.title,
        name=name if who else "",
        who=who,
        reservation=event.reservation,
        starts_at_ms=at_ms(event.start + check_in),
        ends_at_ms=at_ms(event.end + check_out),
        days_ms=(at_ms(event.start), at_ms(event.end)) if event.all_day else None,
        may_merge=event.all_day and not is_known and titles.says_blocked(event.title),
    )
    days = (at_ms(event.end) - at_ms(event.start)) / 86_400_000
    skip = _by_title(event, rules, days)
    is_certain = event.reservation or (who and titles.says_booked(event.title))
    if not skip and round(days) > rules.max_nights and not is_certain:
        skip = "closure"
    if skip != "cancelled" and entry.ends_at_ms <= entry.starts_at_ms:
        skip = "instant"
    return replace(entry, skip=skip)


def _by_title(event: Event, rules: Rules, days: float) -> Skip:
    title = event.title
    if event.status == "cancelled" or titles.says_cancelled(title):
        return "cancelled"
    if event.status == "tentative" or titles.says_held(title):
        return "tentative"
    if titles.has_any(title, rules.ignore_titles):
        return "ignored"
    if rules.titles:
        return "" if titles.has_any(title, rules.titles) else "ignored"
    if titles.says_blocked(title) and not titles.is_booking_com(title):
        return "block"
    return "marker" if round(days, 1) <= 1 and titles.is_marker(title) else ""
