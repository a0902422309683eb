"""What one argument may be: a range of numbers, or a list of values.

A capability, a device and a grant each set such limits. Putting two together never widens either.
"""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from onceward.canonical import canonical_json


class Range(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The numbers from `min` to `max`, both included. An end that is None is open."""

    min: int | float | None = None
    max: int | float | None = None
    step: int | float | None = None
    """How far a device moves at a time. A control keeps to it, but nothing is refused for it."""


Values = Range | tuple[Any, ...]
Limits = Mapping[str, Values]
"""By argument. One that is left out has no limit."""


def allows(values: Values, value: Any) -> bool:
    if isinstance(values, tuple):
        # Python would take true for 1.
        return canonical_json(value) in map(canonical_json, values)
    return (
        type(value) in (int, float)
        and (values.min is None or value >= values.min)
        and (values.max is None or value <= values.max)
    )


def is_empty(values: Values) -> bool:
    if isinstance(values, tuple):
        return not values
    return values.min is not None and values.max is not None and values.min > values.max


def narrowed(*layers: Limits) -> dict[str, Values]:
    """What all of them allow."""
    found: dict[str, Values] = {}
    for layer in layers:
        for name, values in layer.items():
            found[name] = _both(found[name], values) if name in found else values
    return found


def envelope(choices: list[dict[str, Values]]) -> dict[str, Values]:
    """The tightest limits that allow all that any of them does. They may allow more."""
    found = dict(choices[0])
    for choice in choices[1:]:
        found = {name: _either(found[name], choice[name]) for name in found if name in choice}
    return found


def _both(one: Values, other: Values) -> Values:
    if isinstance(one, tuple):
        return tuple(value for value in one if allows(other, value))
    if isinstance(other, tuple):
        return _both(other, one)
    return Range(
        min=max((end for end in (one.min, other.min) if end is not None), default=None),
        max=min((end for end in (one.max, other.max) if end is not None), default=None),
        step=other.step or one.step,
    )


def _either(one: Values, other: Values) -> Values:
    if isinstance(one, tuple) and isinstance(other, tuple):
        return (*one, *(value for value in other if not allows(one, value)))
    one, other = _spanned(one), _spanned(other)
    return Range(
        min=None if one.min is None or other.min is None else min(one.min, other.min),
        max=None if one.max is None or other.max is None else max(one.max, other.max),
        step=one.step or other.step,
    )


def _spanned(values: Values) -> Range:
    if isinstance(values, Range):
        return values
    numbers = [value for value in values if allows(Range(), value)]
    return Range(min=min(numbers, default=None), max=max(numbers, default=None))
