"""How each plugin's callers, records and grants read to the owner, on any page that shows them.

Records hold only ids. Names are looked up as a page is made, so an erased name is gone from old
lines too. A plugin whose wording fails costs a page its sentences, and nothing else.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, ClassVar, Self, TypeVar

from onceward import AuditEntry, Consent, Host, Receipt, log_fault

__all__ = ["Sentence", "Wording", "Words"]

T = TypeVar("T")

_CALLER_KEYS = ("who", "caller", "callers")
_TARGET_KEYS = ("target", "targets")
_TIME_KEYS = ("was_ms", "now_ms", "backup_last_seen_ms")
_LATEST_MS = 2**47


@dataclass(frozen=True)
class Sentence:
    """What one audit entry says. It is plain text, and a page escapes it."""

    text: str
    detail: str = ""
    grant: str | None = None
    """The id of a grant set whose change this entry tells, so that it is not told twice."""


class Wording:
    """One plugin's words. Subclass it, override what you need, and `host.contribute` it.

    Every plugin is asked about everything, so answer None for whatever is not your own.
    """

    sentences: ClassVar[Mapping[str, str]] = {}
    """By kind of audit entry: a template whose fields are the entry's details. See `Words.fill`."""

    async def names(self) -> Mapping[str, str]:
        """People's names, by caller. The timeline offers each of them as a filter."""
        return {}

    def unnamed(self, caller: str) -> str | None:
        """What to call a caller that `names` lacks, such as "an erased guest"."""
        return None

    def actor(self, caller: str, words: "Words") -> str | None:
        """How a caller opens a sentence, such as "The pass issued to Ana"."""
        return None

    def entry(self, entry: AuditEntry, words: "Words") -> Sentence | None:
        """What an audit entry says: by default, its template in `sentences`, filled in."""
        text = words.fill(self.sentences.get(entry.kind), entry.details)
        return Sentence(text) if text else None

    def is_routine(self, entry: AuditEntry) -> bool:
        """Whether an entry is this plugin's bookkeeping, which only the audit's export shows."""
        return False

    def job(self, receipt: Receipt, words: "Words") -> str | None:
        """A sentence that says what a job asked for, and never that it happened."""
        return None

    def right(self, capability: str) -> str | None:
        """What holding a grant means if it names no real capability, such as "may book"."""
        return None


class Words:
    """Every plugin's wording, with the names of one moment. Get it from `Words.now`."""

    def __init__(self, host: Host, wordings: Sequence[Wording], names: Mapping[str, str]) -> None:
        self._host = host
        self._wordings = wordings
        self.names = names
        """People's names, by caller."""

    @classmethod
    async def now(cls, host: Host) -> Self:
        """Look the names up. Do it once for each page or message."""
        offered = host.contributions(Wording) + [
            _NamesControl(host, control)
            for part in host.health().parts
            if part.role == "service" and host.has_control(control := f"{part.name}.names")
        ]
        wordings: list[Wording] = []
        names: dict[str, str] = {}
        for wording in offered:
            try:
                names.update(await wording.names())
            except Exception as error:
                # Without its names, it would call people erased who are not.
                log_fault("A plugin's names", error)
            else:
                wordings.append(wording)
        return cls(host, wordings, names)

    def name(self, caller: str) -> str:
        """A caller's name, or its id if nobody has one for it."""
        return self.names.get(caller) or self._first(lambda each: each.unnamed(caller)) or caller

    def actor(self, caller: str) -> str:
        """A caller as it opens a sentence."""
        return self._first(lambda each: each.actor(caller, self)) or self.name(caller)

    def target(self, written: str) -> str:
        """A target's title, or what was written if there is no such target now."""
        found = self._host.find_target(written)
        return (found and found.target.title) or written

    def action(self, capability_id: str, written: str, arguments: Mapping[str, Any]) -> str:
        """A job in its capability's words and the household's units: "set Hall to 19 °C"."""
        capability, title = self._host.capabilities.get(capability_id), self.target(written)
        if capability is None:
            return f"use {capability_id} on {title}"
        found = self._host.find_target(written)
        values = {name: (value,) for name, value in arguments.items()}
        return capability.describe_on(found.target if found else None, title, values)

    def time(self, at_ms: int) -> str:
        """A date and time on the household's clock."""
        moment = datetime.fromtimestamp(at_ms / 1000, self._host.time_zone)
        return f"{moment:%a} {moment.day} {moment:%b %Y, %H:%M}"

    def detail(self, key: str, value: Any) -> str:
        """One detail of a record. Its key says whether it is a caller, a target or a time."""
        if isinstance(value, list):
            if key in _TARGET_KEYS:  # A pass may hold a lock both for its code and to unlock.
                value = [each for at, each in enumerate(value) if each not in value[:at]]
            return ", ".join(self.detail(key, each) for each in value)
        if isinstance(value, str) and key in _CALLER_KEYS:
            return self.name(value)
        if isinstance(value, str) and key in _TARGET_KEYS:
            return self.target(value)
        is_time = key.endswith("_at_ms") or key in _TIME_KEYS
        if is_time and isinstance(value, int) and 0 <= value < _LATEST_MS:
            return self.time(value)
        return str(value)

    def fill(self, template: str | None, details: Mapping[str, Any]) -> str | None:
        """Put each `detail` in its `{field}`. None if there is no template, or one is missing."""
        if template is None:
            return None
        try:
            return template.format_map({key: self.detail(key, details[key]) for key in details})
        except KeyError:
            return None

    def asked(self, receipt: Receipt, wish: str) -> str:
        """A job's sentence around a wish such as "to run the script night"."""
        return f"{self.actor(receipt.caller)} asked {wish}{self._behalf(receipt.on_behalf_of)}."

    def consent(self, consent: Consent) -> str:
        """Who asks for what, such as "Ana asks to unlock Front door."."""
        asks = "asks" if consent.state == "pending" else "asked"
        behalf = self._behalf(consent.on_behalf_of)
        return f"{self.actor(consent.caller)} {asks} to {consent.sentence}{behalf}."

    def entry(self, entry: AuditEntry) -> Sentence | None:
        """What an audit entry says, if a plugin words it."""
        return self._first(lambda each: each.entry(entry, self))

    def is_routine(self, entry: AuditEntry) -> bool:
        """Whether a plugin calls this entry its own bookkeeping."""
        return bool(self._first(lambda each: each.is_routine(entry)))

    def job(self, receipt: Receipt) -> str | None:
        """What a job asked for, if a plugin words it."""
        return self._first(lambda each: each.job(receipt, self))

    def right(self, capability: str) -> str | None:
        """What holding a grant of this means, if a plugin words it."""
        return self._first(lambda each: each.right(capability))

    def _behalf(self, caller: str | None) -> str:
        return f", on behalf of {self.name(caller)}" if caller else ""

    def _first(self, ask: Callable[[Wording], T | None]) -> T | None:
        for wording in self._wordings:
            try:
                if answer := ask(wording):
                    return answer
            except Exception as error:
                log_fault(type(wording).__name__, error)
        return None


@dataclass
class _NamesControl(Wording):
    """A plugin may also name its callers by answering the control `PLUGIN.names`."""

    host: Host
    control: str

    async def names(self) -> Mapping[str, str]:
        return await self.host.ask(self.control, dict[str, str])
