"""How the bookings plugin's records and dates read to the owner."""

from datetime import datetime, tzinfo

from onceward_plugins.wording import Wording

_PREFIX = "bookings:"


class BookingWording(Wording):
    """The audit holds a calendar's name, and nothing that the calendar says."""

    sentences = {
        "bookings.saved": "The calendar {calendar} was saved.",
        "bookings.removed": "The calendar {calendar} was removed.",
        "bookings.answered": "A question about a stay in the calendar {calendar} was answered.",
        "bookings.overruled": "The calendar {calendar} was overruled for one stay.",
    }

    def unnamed(self, caller: str) -> str | None:
        """A change to a pass is audited as its calendar's."""
        return f"the calendar {caller[len(_PREFIX) :]}" if caller.startswith(_PREFIX) else None


def caller_of(calendar: str) -> str:
    """Who a calendar is in the audit."""
    return _PREFIX + calendar


def day_of(at_ms: int, zone: tzinfo) -> str:
    """Such as `5 May`."""
    moment = datetime.fromtimestamp(at_ms / 1000, zone)
    return f"{moment.day} {moment:%b}"


def time_of(at_ms: int, zone: tzinfo) -> str:
    """Such as `Wed 5 May, 15:00`."""
    moment = datetime.fromtimestamp(at_ms / 1000, zone)
    return f"{moment:%a} {day_of(at_ms, zone)}, {moment:%H:%M}"
