"""What a calendar says, whether it is an iCalendar feed or one of Home Assistant's.

A reading is whole or is refused: an event is in it, or is named among its problems.
"""

import re
import unicodedata
from datetime import date, datetime, timedelta

from msgspec import Struct

from onceward import OncewardError

MAX_BYTES = 5_000_000
MAX_EVENTS = 10_000
MAX_OCCURRENCES = 2_000
DAYS_AHEAD = 365

_MAX_TEXT = 200
_MAX_DESCRIPTION = 4_000
_RESERVATION = re.compile(
    r"/reservations/details/(\w{4,40})"
    r"|\b(?:reservation|booking|confirmation)(?: (?:id|code|number|no|ref|reference))?"
    r"[ :#.]{1,4}(?!\d{4}-\d\d-\d\d|20\d\d\b)((?=[a-z-]{0,20}\d)[a-z\d-]{4,40})",
    re.IGNORECASE,
)


class Unreadable(OncewardError):
    """Why a calendar could not be read. The message never holds its address."""


class Event(Struct, frozen=True, kw_only=True):
    """One event, or one occurrence of a repeating one. A time with no zone is the household's."""

    uid: str
    occurrence: str = ""
    """Tells apart the events that share a uid."""
    title: str
    reservation: str = ""
    """The booking's own number. The rest of the description is not kept."""
    start: datetime
    end: datetime
    all_day: bool
    status: str = ""

    def __post_init__(self) -> None:
        if not all(1970 < each.year < 9000 for each in (self.start, self.end)):
            raise ValueError("its dates make no sense")


class Problem(Struct, frozen=True):
    """An event that could not be read."""

    uid: str
    title: str
    cause: str

    def __str__(self) -> str:
        return f"The event “{self.title or self.uid}” was left out: {self.cause}."


class Reading(Struct, frozen=True):
    """The events of one span of days. `is_empty` means that there is none outside it either."""

    events: tuple[Event, ...] = ()
    problems: tuple[Problem, ...] = ()
    is_empty: bool = False


def span(today: date) -> tuple[date, date]:
    """The days to read. An all-day event has ended by the morning when its guest leaves."""
    return today - timedelta(days=2), today + timedelta(days=DAYS_AHEAD + 2)


def plain(text: object) -> str:
    """A calendar's text on one short line, with nothing that could garble a page or terminal."""
    words = unicodedata.normalize("NFC", str(text or "")[: 2 * _MAX_TEXT]).split()
    return "".join(filter(str.isprintable, " ".join(words)))[:_MAX_TEXT].strip()


def reservation_in(description: object) -> str:
    """The booking's number, if the description gives one. Other text may be every guest's."""
    found = _RESERVATION.search(str(description or "")[:_MAX_DESCRIPTION])
    return (found[1] or found[2]).upper() if found else ""


def check_size(size: int) -> None:
    """Refuse a feed of more bytes than the limit."""
    if size > MAX_BYTES:
        raise Unreadable(f"It is larger than {MAX_BYTES:,} bytes.")


def check_occurrences(count: int) -> None:
    """Refuse a calendar with more in its year than the limit."""
    if count > MAX_OCCURRENCES:
        raise Unreadable(f"It has more than {MAX_OCCURRENCES:,} events in the coming year.")
