"""A script as it was written, and the error that says where it is wrong.

A script may hold lock codes, so no message about it repeats a value.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from onceward import Refusal, name_lookalike


@dataclass(frozen=True, repr=False)
class Bare:
    """A scalar without quotes that YAML does not read as text, such as `on` or `0123`."""

    text: str
    value: Any
    """What it plainly means. If readers disagree, as on `0123`, that is its text."""


@dataclass(frozen=True, repr=False)
class Document:
    """A script that has been parsed, and not yet checked."""

    content: Any
    """Plain JSON. From a file, it may also hold `Bare` scalars."""
    lines: Mapping[str, int] = field(default_factory=dict)
    """By path, if it comes from a file."""
    text: str = ""

    def located(self, error: Refusal) -> Refusal:
        """An `Ineligible` with the line of its path, or of the nearest thing that holds it."""
        if not isinstance(error, Ineligible):
            return error
        path = error.path
        while path and path not in self.lines:
            path = re.sub(r"[.\[]?[^.\[]*\Z", "", path, count=1)
        line = self.lines[path] if path else None
        hint = name_lookalike(self.text, line) if line else ""
        return Ineligible(error.path, f"{error.reason} {hint}".strip(), line)


class Ineligible(Refusal):
    """Why a script cannot be approved, and where."""

    def __init__(self, path: str, reason: str, line: int | None = None) -> None:
        self.path, self.reason, self.line = path, reason, line
        place = ", ".join(filter(None, (path, f"line {line}" if line else "")))
        super().__init__("SCRIPT_INELIGIBLE", f"{place}: {reason}" if place else reason)


def is_null(written: Any) -> bool:
    return (written.value if isinstance(written, Bare) else written) is None


def without_codes(text: str) -> str:
    """The owner's words, with anything that could be a lock code blanked out."""
    return re.sub(r"\d{3,}", "***", text)


def quoted(text: object) -> str:
    """A key or a name, fit for a message. A typing slip can put a code in either."""
    return "".join(filter(str.isprintable, without_codes(str(text))))[:64]


def child(path: str, key: object) -> str:
    """The path of a key within `path`, fit for a message."""
    return f"{path}.{quoted(key)}" if path else quoted(key)
