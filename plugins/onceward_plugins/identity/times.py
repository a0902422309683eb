"""Reads times as people and Home Assistant write them, and writes them for the API.

An ambiguous time is refused, not guessed.
"""

import re
from contextlib import suppress
from datetime import UTC, datetime, tzinfo

from onceward import Refusal, parse_time_ms

_UNIX_SECONDS = re.compile(r"[0-9]{9,10}(\.[0-9]+)?")
# The + of an offset arrives as a space when a template puts a time in a URL as it is.
_LOST_PLUS = re.compile(r"(?<=[0-9]:[0-9]{2})(\.[0-9]+)? (?=[0-9]{2}:?[0-9]{2}\Z)")
# 01/02/2027 is absent on purpose: it is January in one country and February in the next.
_DAYS = ("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")
_HOURS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p", " %I %p")


def parse(field: str, written: str | float, zone: tzinfo) -> int:
    """Unix milliseconds. A time with no offset is in `zone`, and a bare date starts that day."""
    text = " ".join(str(written).split())
    if _UNIX_SECONDS.fullmatch(text):
        return round(float(text) * 1000)
    try:
        return parse_time_ms(_spelt_out(text) or _LOST_PLUS.sub(r"\1+", text), zone)
    except ValueError as error:
        raise Refusal("INVALID_TIME", f"{field}: {error}.") from None


def parse_optional(field: str, written: str | float | None, zone: tzinfo) -> int | None:
    """None for what an empty form field sends."""
    return None if written is None or written == "" else parse(field, written, zone)


def shown(at_ms: int, zone: tzinfo) -> str:
    """ISO 8601 in the household's zone, so that a page can show it as it stands."""
    return datetime.fromtimestamp(at_ms // 1000, UTC).astimezone(zone).isoformat()


def _spelt_out(text: str) -> datetime | None:
    text = text.replace(" at ", " ").replace(", ", " ")
    for form in (day + hour for day in _DAYS for hour in _HOURS):
        with suppress(ValueError):
            return datetime.strptime(text, form)  # noqa: DTZ007 - the caller adds the zone.
    return None
