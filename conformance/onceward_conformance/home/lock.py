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

    def _set(self, slot: int, code: str) -> None:
        # Home Assistant reports no error for a code of the wrong length.
        if self.obeys and 4 <= len(code) <= 10:
            self.codes[slot] = code

    def _clear(self, slot: int) -> None:
        if self.obeys:
            self.codes.pop(slot, None)

    def _read(self, slot: int) -> dict[str, Any]:
        code = self.codes.get(slot, "")
        return {"usercode": "*" * len(code) if self.masks else code, "in_use": bool(code)}
