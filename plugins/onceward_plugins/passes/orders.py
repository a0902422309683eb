"""The requests to create or extend a pass, and the checks on them.

Times are the household's unless they carry an offset.
"""

import re
import unicodedata
from datetime import tzinfo
from typing import Annotated

from msgspec import Meta, Struct

from onceward import Refusal, parse_time_ms

MAX_DAYS_AHEAD = 400

Time = Annotated[str, Meta(max_length=40, examples=["2027-01-31 18:00"])]
TargetName = Annotated[str, Meta(max_length=320)]

# Control characters, and the marks that turn the text around a name back to front.
_UNFIT = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


class Order(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A request for a new pass."""

    name: Annotated[str, Meta(min_length=1, max_length=80)]
    ends_at: Time
    starts_at: Time | None = None
    """By default, now."""
    targets: Annotated[list[TargetName], Meta(max_length=64)] = []
    locks: Annotated[list[TargetName], Meta(max_length=32)] = []
    """The locks that get the pass's door code. With none, it has no code."""
    request_id: Annotated[str, Meta(min_length=1, max_length=128)] | None = None
    """Makes it safe to send the same order twice."""


class Extension(Struct, frozen=True, forbid_unknown_fields=True):
    """A pass's new end, which may also be earlier than the old one."""

    ends_at: Time


def checked_name(written: str) -> str:
    """The name with its spaces tidied. Refuses one that is blank or could garble a page."""
    name = unicodedata.normalize("NFC", " ".join(written.split()))
    if not name or _UNFIT.search(name):
        raise Refusal("INVALID_PASS", "Give the pass a name, with no control characters.")
    return name


def checked_time(which: str, written: str, zone: tzinfo) -> int:
    """A typed time in Unix milliseconds. `which` is what a refusal calls it."""
    try:
        return parse_time_ms(written, zone)
    except ValueError as error:
        raise Refusal("INVALID_PASS", f"The {which} cannot be used: {error}.") from None


def check_window(starts_at_ms: int, ends_at_ms: int, now_ms: int) -> None:
    """Refuse an end that is past, too far ahead, or not after the start."""
    if ends_at_ms <= now_ms:
        raise Refusal("INVALID_PASS", "The end is in the past. To end a pass now, revoke it.")
    if ends_at_ms <= starts_at_ms:
        raise Refusal("INVALID_PASS", "The end must come after the start.")
    if ends_at_ms > now_ms + MAX_DAYS_AHEAD * 86_400_000:
        raise Refusal("INVALID_PASS", f"A pass ends at most {MAX_DAYS_AHEAD} days from now.")
