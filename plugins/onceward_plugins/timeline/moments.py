"""One line of the timeline, and what it can be narrowed by."""

from typing import Literal

from msgspec import Struct

from onceward import Stage

END_OF_TIME_MS = 2**53

Kind = Literal["job", "refusal", "change", "lock", "gap"]


class Moment(Struct, frozen=True, kw_only=True):
    """One line of the timeline."""

    at_ms: int
    kind: Kind
    text: str
    detail: str = ""
    target: str | None = None
    who: str | None = None
    """The caller that it is about, or on whose behalf it was done."""
    who_name: str | None = None
    stage: Stage | None = None
    failure_code: str | None = None
    ends_at_ms: int | None = None
    """When a gap ended. None while it lasts."""
    reference: str | None = None
    """The id of its job or audit entry."""


class Alias(Struct, frozen=True):
    """One way in which the record writes a device, and when it meant that device."""

    written: str
    since_ms: int = 0
    until_ms: int = END_OF_TIME_MS


class Scope(Struct, frozen=True, kw_only=True):
    """Which lines a reader asks for."""

    aliases: tuple[Alias, ...] = ()
    """Those of one device. With none, every device's lines are wanted."""
    who: str | None = None
    since_ms: int = 0
    until_ms: int = END_OF_TIME_MS
