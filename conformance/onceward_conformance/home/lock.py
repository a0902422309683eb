"""The virtual home's Z-Wave lock: its code slots, and the ways in which real locks fail."""

from dataclasses import dataclass, field
from typing import Any


@dataclass
class Lock:
    """The slots behind `VirtualHome.lock`. A test may read and change every field."""

    slots: int = 10
    codes: dict[int, str] = field(default_factory=dict)
    """By slot."""
    masks: bool = False
    """Whether a code reads back as asterisks."""
    obeys: bool = True
    """If not, setting and clearing are accepted and change nothing."""
    disabled: set[int] = field(default_factory=set)
    """The slots whose code is switched off."""
    answers: bool = True
    """If not, it acknowledges a question about a slot and never answers it."""
    questions: int = 0
    """How often the lock itself has been asked about a slot."""

    def _set(self, slot: int, code: str) -> None:
        # Home Assistant reports no error for a code of the wrong length.
        if self.obeys and 4 <= len(code) <= 10:
            self.codes[slot] = code

    def _clear(self, slot: int) -> None:
        if self.obeys:
            self.codes.pop(slot, None)
            self.disabled.discard(slot)

    def _read(self, slot: int) -> dict[str, Any]:
        code = self.codes.get(slot, "")
        shown = "*" * len(code) if self.masks else code
        return {"usercode": shown, "in_use": bool(code) and slot not in self.disabled}

    def _report(self, slot: int) -> dict[str, Any] | None:
        """Its own answer about a slot, in the statuses of the command class User Code."""
        self.questions += 1
        if not self.answers:
            return None
        status = 0 if slot not in self.codes else 2 if slot in self.disabled else 1
        return {
            "userIdStatus": status if slot <= self.slots else 254,
            "userCode": self._read(slot)["usercode"],
        }
