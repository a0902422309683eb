"""Converts the terms of an approval from what a person types.

The console and the command line give only text, which is typed here by what each argument takes.
"""

from datetime import tzinfo
from typing import Any

import msgspec
from msgspec import Struct

from onceward import Refusal, parse_time_ms
from onceward_plugins.scripts.allow_lists import readings
from onceward_plugins.scripts.approvals import Terms
from onceward_plugins.scripts.views import Script


class TypedTerms(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """`Terms` with the times and the listed values still as text."""

    snapshot_digest: str
    callers: list[str]
    allowed: dict[str, list[str]] = {}
    starts: str | None = None
    ends: str | None = None
    max_uses: int | None = None
    ask: bool = False

    def __repr__(self) -> str:
        return "TypedTerms(...)"  # A listed value may be a code.

    def terms(self, script: Script, zone: tzinfo) -> Terms:
        if not self.callers:
            raise Refusal("INVALID_GRANT", "Name at least one caller, such as api:admin.")
        templates = [each for step in script.steps for each in step.templates.values()]
        not_text = {each.key for each in templates if not each.text}
        given: dict[str, Any] = {
            "snapshot_digest": self.snapshot_digest,
            "callers": self.callers,
            "allowed": {
                key: [[*readings(text)][-1] if key in not_text else text for text in texts]
                for key, texts in self.allowed.items()
            },
            "starts_at_ms": _time_ms("start", self.starts, zone),
            "ends_at_ms": _time_ms("end", self.ends, zone),
            "max_uses": self.max_uses,
            "ask": self.ask,
        }
        try:
            return msgspec.convert(given, Terms)
        except msgspec.ValidationError as error:
            raise Refusal("INVALID_GRANT", f"{error}.") from None


def _time_ms(what: str, written: str | None, zone: tzinfo) -> int | None:
    try:
        return parse_time_ms(written, zone) if written else None
    except ValueError as error:
        raise Refusal("INVALID_GRANT", f"The {what}: {error}.") from None
