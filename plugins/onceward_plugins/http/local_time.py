"""Stored times as the household's clocks show them. No stored number can make a page fail."""

from datetime import datetime, tzinfo

_LAST_DAY_MS = 253_402_128_000_000  # Python's calendar ends soon after, in the year 9999.


def local_time(at_ms: int, zone: tzinfo) -> datetime:
    """The moment in `zone`, or the nearest that the calendar has."""
    return datetime.fromtimestamp(min(max(at_ms, 0), _LAST_DAY_MS) / 1000, zone)
