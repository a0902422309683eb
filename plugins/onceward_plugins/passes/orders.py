"""The requests to create or change a pass, and the checks on them.

Times are the household's unless they carry an offset.
"""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from datetime import tzinfo
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import asdict, replace

from onceward import Capability, Grant, Refusal, WeeklyHours, parse_time_ms
from onceward_plugins.passes.derivation import Digest
from onceward_plugins.passes.holdings import EVERYDAY, MAX_TARGETS
from onceward_plugins.passes.model import POWER, Pass
from onceward_plugins.passes.store import Request

MAX_DAYS_AHEAD = 400
MAX_NOTE = 2000
_MAX_VALUES = 200

Time = Annotated[str, Meta(max_length=40, examples=["2027-01-31 18:00"])]
TargetName = Annotated[str, Meta(max_length=320)]
Name = Annotated[str, Meta(min_length=1, max_length=80)]
Note = Annotated[str, Meta(max_length=MAX_NOTE)]
Targets = Annotated[list[TargetName], Meta(max_length=MAX_TARGETS)]
LockNames = Annotated[list[TargetName], Meta(max_length=32)]
Hours = Annotated[list[Annotated[str, Meta(max_length=200)]], Meta(max_length=50)]
RequestId = Annotated[str, Meta(min_length=1, max_length=128)]

# Control characters, and the marks that turn the text around a name back to front.
_UNFIT = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


class PassGrant(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Something that a guest may do, with the keys of a grant in the configuration file."""

    targets: Annotated[Targets, Meta(min_length=1)]
    capability: TargetName | None = None
    """By default, all that each target takes, except to open a door. A sensor is only seen."""
    arguments: dict[str, Any] = {}
    ask: bool | None = None
    """By default, true for a door."""


Grants = Annotated[list[PassGrant], Meta(max_length=256)]


class Change(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What is left out stays. Either of `targets` and `grants` replaces all of a pass's devices."""

    name: Name | None = None
    starts_at: Time | None = None
    ends_at: Time | None = None
    targets: Targets | None = None
    grants: Grants | None = None
    locks: LockNames | None = None
    hours: Hours | None = None
    note: Note | None = None


class Order(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A request for a new pass."""

    name: Name
    ends_at: Time
    starts_at: Time | None = None
    """By default, now."""
    targets: Targets = []
    """What the guest may only switch on and off."""
    grants: Grants = []
    locks: LockNames = []
    """The locks that get the pass's door code. With none, it has no code."""
    hours: Hours = []
    """The only times of the week when it works, such as `tue 10:00-12:00`."""
    note: Note = ""
    """Shown on the guest's page."""
    request_id: RequestId | None = None
    """Makes it safe to send the same order twice."""

    def as_change(self) -> Change:
        """The change that makes this pass out of a blank one."""
        return Change(**{key: getattr(self, key) for key in Change.__struct_fields__})


class Replacement(Struct, frozen=True, forbid_unknown_fields=True):
    """A request for a new door code. Sent again with its id, it makes no third one."""

    request_id: RequestId | None = None


class Extension(Struct, frozen=True, forbid_unknown_fields=True):
    """A pass's new end, which may also be earlier than the old one."""

    ends_at: Time


def request_of(digest: Digest, order: Order, manager: str) -> Request | None:
    """How a repeat is known. The owner's ids and each manager's are apart."""
    if order.request_id is None:
        return None
    content = asdict(order)
    # An order with none of these keeps the digest that stored passes have.
    more = {key: content.pop(key) for key in ("grants", "hours", "note")} | {"manager": manager}
    if any(more.values()):
        content["more"] = msgspec.json.encode(more, order="sorted").decode()
    return Request(digest(["request", manager, order.request_id]), digest(["order", content]))


def wanted_grants(change: Change, capabilities: Mapping[str, Capability[Any]]) -> Iterator[Grant]:
    """What a request asks for its guest, as grants that are nobody's yet."""
    yield Grant(who="", capability=POWER, targets=tuple(change.targets or ()))
    for each in change.grants or ():
        listed = {k: tuple(v) if isinstance(v, list) else (v,) for k, v in each.arguments.items()}
        if not all(0 < len(values) <= _MAX_VALUES for values in listed.values()):
            raise Refusal("INVALID_PASS", f"List from 1 to {_MAX_VALUES} values of an argument.")
        known = capabilities.get(each.capability or EVERYDAY)
        yield Grant(
            who="",
            capability=each.capability or EVERYDAY,
            targets=tuple(each.targets),
            arguments=listed,
            ask=bool(known and known.asks_by_default) if each.ask is None else each.ask,
        )


def with_terms(each: Pass, change: Change, now_ms: int) -> Pass:
    """The pass with the name, note, times and hours that are asked for."""
    if change.name is not None:
        each = replace(each, name=checked_name(change.name))
    if change.note is not None:
        each = replace(each, note=_checked_note(change.note))
    if change.starts_at:
        starts_at_ms = checked_time("start", change.starts_at, each.zone)
        # The past is not rewritten: a pass that has begun keeps its start, unless it is put off.
        if max(starts_at_ms, each.starts_at_ms) > now_ms:
            each = replace(each, starts_at_ms=max(starts_at_ms, now_ms))
    if change.ends_at is not None:
        each = replace(each, ends_at_ms=checked_time("end", change.ends_at, each.zone))
    check_window(each.starts_at_ms, each.ends_at_ms, now_ms)
    if change.hours is not None:
        each = replace(each, hours=tuple(" ".join(line.lower().split()) for line in change.hours))
        try:
            WeeklyHours(each.hours)
        except ValueError as error:
            raise Refusal("INVALID_PASS", f"The hours cannot be used: {error}.") from None
        since_ms = max(now_ms, each.starts_at_ms)
        if not each.windows(since_ms, since_ms + 15 * 86_400_000):
            raise Refusal("INVALID_PASS", "None of its hours comes round before the pass ends.")
    return each


def _checked_note(written: str) -> str:
    note = "\n".join(written.expandtabs(1).strip().splitlines())
    if _UNFIT.search(note.replace("\n", "")):
        raise Refusal("INVALID_PASS", "The note may have no control characters.")
    return note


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
