"""How a person sets a capability's arguments, and how their values are put in words.

A capability may declare it. What it leaves out follows from the arguments' types.
"""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal, cast

from msgspec import Struct, structs

from onceward.model import schema
from onceward.model.limits import Range, Values, allows
from onceward.model.target import Observation, Point, Target

ControlKind = Literal["switch", "slider", "stepper", "choice", "text"]

HIDDEN = "(secret)"
_VALUES_NAMED = 6
_LONGEST_SLIDER = 1000


@dataclass(frozen=True, kw_only=True)
class Control:
    """How a person sets one argument. A capability with no argument gets a button."""

    argument: str
    kind: ControlKind | None = None
    """By default it follows from the argument's type and bounds."""
    label: str = ""
    """A noun in lower case, such as `brightness`. By default, the argument's name."""
    unit: str = ""
    step: int | float | None = None
    words: tuple[str, str] = ("off", "on")
    """What false and true are called."""
    point: str | None = None
    """The key of the observed point that shows the argument's present value."""
    from_point: Callable[[Any, Point], Any] | None = None
    """Turns that point's value into the argument's, if they differ in scale or unit."""


class Choice(Struct, frozen=True):
    """A value that an `Input` offers, with its name for people."""

    value: Any
    label: str


class Scale(Struct, frozen=True, kw_only=True):
    """The unit in which a household reads a number: the argument times `factor`, plus `offset`."""

    unit: str
    factor: float
    offset: float
    step: int | float
    """In this unit."""

    def shown(self, value: float) -> float:
        """An argument's value in this unit, to a tenth."""
        return round(value * self.factor + self.offset, 1)

    def sent(self, shown: float) -> float:
        """The argument's value for a number in this unit, to a hundredth."""
        return round((shown - self.offset) / self.factor, 2)


# By the argument's unit and then the observed point's.
_SCALES = {("°C", "°F"): Scale(unit="°F", factor=1.8, offset=32, step=1)}


class Input(Struct, frozen=True, kw_only=True):
    """A `Control` with nothing left open: all that a page needs to draw it."""

    argument: str
    kind: ControlKind
    label: str
    unit: str = ""
    min: int | float | None = None
    max: int | float | None = None
    step: int | float | None = None
    choices: tuple[Choice, ...] = ()
    """What a switch or a choice offers. A switch may have only one of its two."""
    secret: bool = False
    value: Any = None
    """What the provider last reported, as the argument would say it. None if that is not known."""
    scale: Scale | None = None
    """How to show its numbers, if the device reports in another unit than `unit`."""


def completed(control: Control, field: schema.Schema) -> Control:
    """The control with the defaults of its argument's type."""
    own = schema.own_values(field)
    kind: ControlKind = "text" if own is None else "choice"
    step = control.step
    if field.get("type") == "boolean":
        kind = "switch"
    elif isinstance(own, Range):
        step = step or field.get("multipleOf") or (1 if field["type"] == "integer" else None)
        width = None if own.min is None or own.max is None else own.max - own.min
        kind = "slider" if width is not None and width <= _LONGEST_SLIDER else "stepper"
    label = control.label or control.argument.replace("_", " ")
    return replace(control, kind=control.kind or kind, label=label, step=step)


def as_input(
    control: Control,
    values: Values | None,
    target: Target | None,
    seen: Observation | None,
    *,
    secret: bool,
) -> Input:
    """A completed control, within what is allowed of its argument, and with its present value."""
    blank = Input(argument=control.argument, kind="text", label=control.label, unit=control.unit)
    if secret:
        return structs.replace(blank, secret=True)
    value, scale = _observed(control, target, seen), _scale(control, target)
    drawn = structs.replace(blank, kind=control.kind, value=value, scale=scale)
    if isinstance(values, tuple):
        local, shown = as_shown(control, values, target)
        labels = (named(local, each, quoted=False) for each in cast(tuple[Any, ...], shown))
        choices = tuple(map(Choice, values, labels))
        kind = "switch" if control.kind == "switch" else "choice"
        return structs.replace(drawn, kind=kind, choices=choices)
    ends = values or Range()
    return structs.replace(drawn, min=ends.min, max=ends.max, step=ends.step or control.step)


def as_shown(
    control: Control, values: Values | None, target: Target | None
) -> tuple[Control, Values | None]:
    """Both in the unit in which the target reports."""
    scale = _scale(control, target)
    if scale is None or values is None:
        return control, values

    def shown(value: Any) -> Any:
        return scale.shown(value) if allows(Range(), value) else value

    local = replace(control, unit=scale.unit)
    if isinstance(values, tuple):
        return local, tuple(map(shown, values))
    return local, Range(min=shown(values.min), max=shown(values.max))


def named(control: Control, value: Any, *, quoted: bool = True) -> str:
    """One value, as in `19 °C` or `off`."""
    if isinstance(value, bool):
        return control.words[value]
    if isinstance(value, str):
        return f"“{value}”" if quoted else value
    if isinstance(value, int | float):
        return _number(value) + " " * (control.unit not in ("", "%")) + control.unit
    return json.dumps(value, ensure_ascii=False)


def named_values(control: Control, values: Values | None) -> str:
    """What is allowed, as in `between 17 and 22 °C` or `on or off`."""
    if isinstance(values, tuple):
        words = [named(control, value) for value in values[:_VALUES_NAMED]] or ["nothing"]
        if len(values) > _VALUES_NAMED:
            words.append(f"{len(values) - _VALUES_NAMED} more")
        return " or ".join(filter(None, (", ".join(words[:-1]), words[-1])))
    if values is None or (values.min is None and values.max is None):
        return f"any {control.label}"
    if values.min is None:
        return f"at most {named(control, values.max)}"
    if values.max is None:
        return f"at least {named(control, values.min)}"
    if values.min == values.max:
        return named(control, values.max)
    return f"between {_number(values.min)} and {named(control, values.max)}"


def fitted(sentence: str, control: Control, values: Values | None) -> tuple[str, str]:
    """The sentence and the words for an argument's place in it, with its noun said only once.

    With no list of values, `in slot {slot}` reads `in any slot`, and `the volume of TV to {volume}`
    ends in `any level`.
    """
    words, place = named_values(control, values), f"{{{control.argument}}}"
    if isinstance(values, tuple) or place not in sentence:
        return sentence, words
    is_free = words == named_values(control, None)
    noun = control.label.rpartition(" ")[2]
    lead = re.escape(f"{noun} {place}")
    # Anywhere else the word may be a verb, or have an adjective.
    if before := re.search(rf"(?:\bthe |(?<=\bin )|(?<=\bfrom )|(?<=\bto )){lead}", sentence):
        return sentence.replace(before[0], place), f"any {noun}" + f" {words}" * (not is_free)
    if is_free and f"the {control.label} of " in sentence:
        return sentence, "any level" if control.unit == "%" else "any value"
    return sentence, words


def _point(control: Control, target: Target | None) -> Point | None:
    points = target.points if target else ()
    return next((each for each in points if each.key == control.point), None)


def _scale(control: Control, target: Target | None) -> Scale | None:
    point = _point(control, target)
    return _SCALES.get((control.unit, point.unit or "")) if point else None


def _observed(control: Control, target: Target | None, seen: Observation | None) -> Any:
    point = _point(control, target)
    if point is None or seen is None or point.key not in seen.values:
        return None
    value = seen.values[point.key]
    if control.from_point:
        return control.from_point(value, point)
    scale = _scale(control, target)
    return scale.sent(float(value)) if scale else value


def _number(value: float) -> str:
    return str(value).removesuffix(".0")
