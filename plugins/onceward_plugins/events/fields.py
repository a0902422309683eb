"""The fields of a route: which of an event's data is copied into its job.

A device sends only text. It is copied into a job as a typed, bounded value, or not at all.
"""

import re
from datetime import date
from typing import Annotated, Literal

from msgspec import Meta

from onceward import Settings

Value = str | int | bool
FieldName = Annotated[
    str,
    Meta(
        pattern=r"\A[a-z][a-z0-9_]{0,63}\Z",
        description="Use up to 64 lower-case letters, digits and _.",
    ),
]
Key = Annotated[
    str,
    Meta(
        pattern=r"\A[^\x00-\x1f\x7f]{1,64}\Z",
        description="Write the key as the firmware does, in up to 64 characters.",
    ),
]
Bound = Annotated[int, Meta(gt=-(10**15), lt=10**15)]

_DEFAULT_LENGTH = 255
_BOOLEANS = {"true": True, "on": True, "1": True, "false": False, "off": False, "0": False}
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class Field(Settings, frozen=True, kw_only=True):
    """The type and bounds of one value in an event's data."""

    type: Annotated[
        Literal["text", "integer", "boolean", "date"],
        Meta(description="Use text, integer, boolean or date."),
    ] = "text"
    max_length: Annotated[int, Meta(ge=1, le=1000)] | None = None
    min: Bound | None = None
    max: Bound | None = None
    choices: Annotated[tuple[Value, ...], Meta(max_length=64)] = ()
    required: bool = True
    argument: FieldName | None = None
    """What the value is called in the job, if not what the event calls it."""

    def __post_init__(self) -> None:
        if self.max_length is not None and self.type != "text":
            raise ValueError("max_length applies only to text")
        if self.type != "integer" and (self.min, self.max) != (None, None):
            raise ValueError('min and max apply only to type = "integer"')
        if self.type == "integer" and not self.choices and None in (self.min, self.max):
            raise ValueError("an integer needs min and max, or choices")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("min is above max")
        for choice in self.choices:
            try:
                fits = type(self.read(str(choice))) is type(choice)
            except ValueError:
                fits = False
            if not fits:
                raise ValueError(f"each of the choices must be a valid {self.type} value")

    def name_in_job(self, key: str) -> str:
        """Its `argument`, or else the event's key in an argument's letters: `slide_way`."""
        return self.argument or re.sub(r"[^a-z0-9_]", "_", key.lower())

    def read(self, text: str) -> Value:
        """Raises ValueError with what the value must be. It never quotes the value."""
        value = self._typed(text)
        if self.choices and value not in self.choices:
            raise ValueError("must be one of the route's choices")
        return value

    def _typed(self, text: str) -> Value:
        match self.type:
            case "integer":
                return self._integer(text.strip())
            case "boolean":
                if (value := _BOOLEANS.get(text.strip().lower())) is None:
                    raise ValueError("must be true, false, on, off, 1 or 0")
                return value
            case "date":
                return _date(text.strip())
        limit = self.max_length or _DEFAULT_LENGTH
        if len(text) > limit or _CONTROL.search(text):
            raise ValueError(f"must be at most {limit} characters, with no control character")
        return text

    def _integer(self, text: str) -> int:
        if not re.fullmatch(r"[+-]?[0-9]{1,15}", text):
            raise ValueError("must be a whole number")
        if self.min is not None and int(text) < self.min:
            raise ValueError(f"must be at least {self.min}")
        if self.max is not None and int(text) > self.max:
            raise ValueError(f"must be at most {self.max}")
        return int(text)


def _date(text: str) -> str:
    try:
        # Python also reads weeks and dates without hyphens.
        if date.fromisoformat(text).isoformat() == text:
            return text
    except ValueError:
        pass
    raise ValueError("must be a date like 2027-02-14")
