"""A pass's times in words, always on the household's clock."""

from datetime import datetime, tzinfo


def local(at_ms: int, zone: tzinfo) -> datetime:
    return datetime.fromtimestamp(at_ms / 1000, zone)


def in_full(at_ms: int, zone: tzinfo) -> str:
    """With the zone, since a guest may be reading it in another."""
    moment = local(at_ms, zone)
    return f"{moment:%A} {moment.day} {moment:%B} at {moment:%H:%M %Z}"


def short_span(starts_at_ms: int, ends_at_ms: int, zone: tzinfo) -> str:
    """Such as `Tue 5 Jan 10:00 to 12:00`. The end has a date if it is on another day."""
    start, end = local(starts_at_ms, zone), local(ends_at_ms, zone)
    day = "" if start.date() == end.date() else f"{end:%a} {end.day} {end:%b} "
    return f"{start:%a} {start.day} {start:%b %H:%M} to {day}{end:%H:%M}"


def for_picker(at_ms: int, zone: tzinfo) -> str:
    return f"{local(at_ms, zone):%Y-%m-%dT%H:%M}"
