"""Turns iCalendar text into events. It is a program, which `parsing.py` runs once for each feed.

A rule can take hours to expand, and icalendar keeps the first zone that it sees under each name.
So this never runs in the gateway's own process.
"""

import re
import signal
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, date, datetime, time
from typing import Any

import icalendar
import msgspec
import recurring_ical_events
from icalendar.timezone import tzp

from onceward_plugins.bookings.events import (
    MAX_EVENTS,
    Event,
    Problem,
    Reading,
    Unreadable,
    check_occurrences,
    plain,
    reservation_in,
)

MAX_REPEATS = 800
SERIES_CPU_S = 1
MAX_SLOW_SERIES = 3

_TIMES = ("DTSTART", "DTEND", "RECURRENCE-ID", "RDATE", "EXDATE")
_NEEDED = re.compile("|".join((*_TIMES, "DURATION", "RRULE", "STATUS", "SUMMARY")), re.IGNORECASE)
_TOO_OFTEN = "it repeats more often than a stay can"


class _BadEvent(Exception):
    pass


class _TooSlow(BaseException):
    """Not an `Exception`, which the libraries would catch."""


def read(body: bytes, first: date, last: date) -> Reading:
    """The events that touch these days. Raises `Unreadable`."""
    events: list[Event] = []
    problems: list[Problem] = []
    slow, is_empty = 0, True
    for calendar in _calendars(body):
        for series, tag in _series(calendar):
            is_empty, cause = False, ""
            if all(_is_past(event, first) for event in series):
                continue  # A fault in it would otherwise be reported for ever.
            try:
                with _within(SERIES_CPU_S):
                    events += _expand(series, tag, calendar.get("X-WR-TIMEZONE"), first, last)
            except _BadEvent as error:
                cause = str(error)
            except _TooSlow:
                slow, cause = slow + 1, "its repeats take too long to work out"
            except Exception:  # The libraries raise many kinds for a malformed event.
                cause = "its dates or its rule for repeating make no sense"
            if cause:
                problems.append(Problem(_text(series[0], "UID"), _text(series[0]), cause))
            if slow >= MAX_SLOW_SERIES:
                raise Unreadable("Its repeating events take too long to work out.")
            check_occurrences(len(events) + len(problems))
    return Reading(tuple(events), tuple(problems), is_empty)


def _calendars(body: bytes) -> list[Any]:
    # A long line may be folded in the middle of a character.
    text = re.sub(rb"(\r\n?|\n)[ \t]", b"", body).decode("utf-8-sig", "replace").strip()
    if text.startswith("<"):
        raise Unreadable("It is a web page, not a calendar. Use the iCalendar (.ics) address.")
    if not text.upper().startswith("BEGIN:VCALENDAR"):
        raise Unreadable("It is not an iCalendar file in UTF-8." if text else "It is blank.")
    if not text.upper().endswith("END:VCALENDAR"):
        raise Unreadable("It is cut short: its last line is not END:VCALENDAR.")
    lines = [line.rstrip() for line in re.split(r"[\r\n]+", text)]
    count = sum(line.upper() == "BEGIN:VEVENT" for line in lines)
    if count > MAX_EVENTS:
        raise Unreadable(f"It has more than {MAX_EVENTS:,} events.")
    try:
        found = icalendar.Calendar.from_ical("\r\n".join(lines).encode(), multiple=True)
    except Exception:
        found = []
    if not found or count != sum(len(_events(calendar)) for calendar in found):
        raise Unreadable("It is damaged: some of its lines are not iCalendar.")
    return list(found)


def _events(calendar: Any) -> list[Any]:
    return [each for each in calendar.subcomponents if each.name == "VEVENT"]


def _series(calendar: Any) -> Iterator[tuple[list[Any], bool]]:
    """Each event with its changed occurrences, and whether its uid fails to tell it from others."""
    by_uid = defaultdict(list)
    for event in _events(calendar):
        by_uid[_text(event, "UID")].append(event)
    for uid, group in by_uid.items():
        versions = [_text(each, "SEQUENCE") for each in group if "RECURRENCE-ID" not in each]
        if uid and len(set(versions)) == len(versions):
            yield group, False
        else:  # The library would keep only one of them.
            yield from (([each], True) for each in group)


def _is_past(event: Any, first: date) -> bool:
    if event.errors or "RRULE" in event or "RDATE" in event or "DTEND" not in event:
        return False
    moments = [getattr(each, "dt", None) for name in _TIMES for each in _all(event, name)]
    return all(isinstance(each, date) and each.toordinal() < first.toordinal() for each in moments)


def _expand(series: list[Any], tag: bool, zone_name: Any, first: date, last: date) -> list[Event]:
    calendar = icalendar.Calendar()
    zone = zone_name and tzp.timezone(plain(zone_name))
    if key := getattr(zone, "key", None):
        calendar.add("X-WR-TIMEZONE", key)
    for event in series:
        _check(event, plain(zone_name) if not key else "")
        calendar.add_component(event)
    found = recurring_ical_events.of(calendar).between(first, last)
    if len(found) > MAX_REPEATS:
        raise _BadEvent(_TOO_OFTEN)
    repeats = any(name in each for each in series for name in ("RRULE", "RDATE", "RECURRENCE-ID"))
    return [_event(each, tag or repeats) for each in found]


def _check(event: Any, unknown_zone: str) -> None:
    for name, message in event.errors:
        if found := _NEEDED.search(name or message):
            raise _BadEvent(f"its {found[0].upper()} cannot be read")
    if "DTSTART" not in event:
        raise _BadEvent("it has no start")
    if "\ufffd" in _text(event):
        raise _BadEvent("its title is not UTF-8")
    for value in (each for name in _TIMES for each in _all(event, name)):
        moments = [each.dt for each in getattr(value, "dts", [value])]
        is_floating = any(isinstance(each, datetime) and not each.tzinfo for each in moments)
        if is_floating and (zone := plain(value.params.get("TZID")) or unknown_zone):
            raise _BadEvent(f"its time zone, {zone}, is not known")
    if "DTEND" in event and _is_before(event["DTEND"].dt, event["DTSTART"].dt):
        raise _BadEvent("it ends before it starts")
    for rule in _all(event, "RRULE"):
        if {"SECONDLY", "MINUTELY"} & set(rule.get("FREQ", ())):
            raise _BadEvent(_TOO_OFTEN)


def _is_before(one: date, other: date) -> bool:
    first, second = _moment(one), _moment(other)
    return bool(first.tzinfo) == bool(second.tzinfo) and first < second


def _event(found: Any, tagged: bool) -> Event:
    start, end = found["DTSTART"].dt, found["DTEND"].dt
    if _text(found, "X-MICROSOFT-CDO-ALLDAYEVENT").upper() == "TRUE" and _at_midnight(start, end):
        start, end = start.date(), end.date()
    is_held = _text(found, "X-MICROSOFT-CDO-BUSYSTATUS").upper() == "TENTATIVE"
    status = _text(found, "STATUS").lower()
    return Event(
        uid=_text(found, "UID"),
        occurrence=_moment(found["RECURRENCE-ID"].dt).isoformat() if tagged else "",
        title=_text(found),
        reservation=reservation_in(found.get("DESCRIPTION")),
        start=_moment(start),
        end=_moment(end),
        all_day=not isinstance(start, datetime),
        status="tentative" if is_held and status != "cancelled" else status,
    )


def _at_midnight(*moments: date) -> bool:
    return all(isinstance(each, datetime) and each.time() == time() for each in moments)


def _moment(value: date) -> datetime:
    if not isinstance(value, datetime):
        return datetime.combine(value, time())
    return value.astimezone(UTC) if value.tzinfo else value


def _all(event: Any, name: str) -> list[Any]:
    found = event.get(name, [])
    return found if isinstance(found, list) else [found]


def _text(event: Any, name: str = "SUMMARY") -> str:
    return plain(next(iter(_all(event, name)), ""))


@contextmanager
def _within(cpu_s: float) -> Iterator[None]:
    """Counts the processor's time, so that a busy machine refuses no more than an idle one."""

    def stop(*_: object) -> None:
        raise _TooSlow

    signal.signal(signal.SIGVTALRM, stop)
    signal.setitimer(signal.ITIMER_VIRTUAL, cpu_s)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def main() -> None:
    """Read a feed from standard input, and write its reading, or why it has none, as JSON."""
    first, last, cpu_s = sys.argv[1:]
    signal.setitimer(signal.ITIMER_PROF, float(cpu_s))  # Ends it, even if the gateway has died.
    answer: Reading | str
    try:
        answer = read(sys.stdin.buffer.read(), date.fromisoformat(first), date.fromisoformat(last))
    except Unreadable as error:
        answer = str(error)
    sys.stdout.buffer.write(msgspec.json.encode(answer))


if __name__ == "__main__":
    main()
