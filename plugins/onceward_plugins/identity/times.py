"""Reads times as people and Home Assistant write them, and writes them for the API.

An ambiguous time is refused, not guessed.
"""

import re
from datetime import UTC, datetime, tzinfo

from onceward import Refusal, parse_time_ms

_UNIX_SECONDS = re.compile(r"[0-9]{9,10}(\.[0-9]+)?")


def parse(field: str, written: str | float, zone: tzinfo) -> int:
    """Unix milliseconds. A time with no offset is in `zone`, and a bare date starts that day."""
    text = str(written).strip()
    if _UNIX_SECONDS.fullmatch(text):
        return round(float(text) * 1000)
    try:
        return parse_time_ms(text, zone)
    except ValueError as error:
        raise Refusal("INVALID_TIME", f"{field}: {error}.") from None


def parse_optional(field: str, written: str | float | None, zone: tzinfo) -> int | None:
    """None for what an empty form field sends."""
    return None if written is None or written == "" else parse(field, written, zone)


def shown(at_ms: int, zone: tzinfo) -> str:
    """ISO 8601 in the household's zone, so that a page can show it as it stands."""
    return datetime.fromtimestamp(at_ms // 1000, UTC).astimezone(zone).isoformat()
