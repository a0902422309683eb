"""Allow-lists: for each template in a script, the only values that it may give.

Only a listed value ever becomes an argument, whatever the template renders. Lists are kept as keyed
digests. Types count, so `true` never passes for `1`.
"""

import ast
import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import msgspec

from onceward import Refusal, canonical_json
from onceward_plugins.scripts import fields
from onceward_plugins.scripts.document import quoted
from onceward_plugins.scripts.snapshot import Conceal
from onceward_plugins.scripts.steps import ScriptStep

MAX_VALUES = 32
MAX_DEPTH = 8
MAX_BYTES = 2048
MAX_TEXT = 256

Lists = dict[str, list[Any]]
"""For each templated argument of one step, the values that may be sent."""

_UNREADABLE = (msgspec.DecodeError, ValueError, TypeError, SyntaxError, RecursionError, MemoryError)


def key_of(index: int, step: ScriptStep, name: str) -> str:
    """The `STEP.FIELD` under which a template's list is given, such as `0.usercode`.

    The field is named as in the script, since the list holds what the template gives.
    """
    return f"{index}.{step.data_key(name)}"


def checked(steps: Sequence[ScriptStep], allowed: Mapping[str, Sequence[Any]]) -> list[Lists]:
    """Each step's lists. Raises `Refusal` unless every template has one, and nothing else does."""
    keys = [
        key_of(index, step, name) for index, step in enumerate(steps) for name in step.templates
    ]
    for key in allowed:
        if key not in keys:
            templates = ", ".join(keys) or "none"
            raise _invalid(quoted(key), f"There is no such template. The script has {templates}.")
    return [
        {
            name: _arguments(step, name, key_of(index, step, name), allowed)
            for name in step.templates
        }
        for index, step in enumerate(steps)
    ]


def argument(step: ScriptStep, name: str, listed: Any) -> Any:
    """A listed value as it is sent. Raises ValueError."""
    if name in step.spelling.free_text and not isinstance(listed, str):
        listed = canonical_json(listed).decode()
    return fields.converted(listed, step.argument(name), step.converts.get(name))


def chosen(rendered: str, digests: Collection[str], conceal: Conceal, key: str) -> Any:
    """The listed value that a rendering stands for. Raises `Refusal`."""
    for value in readings(rendered):
        if conceal(value) in digests:
            return value
    raise Refusal("ARGUMENT_DENIED", f"The template {key} gave a value that is not on its list.")


def readings(text: str) -> Iterator[Any]:
    """The text itself, then the number, Boolean, list or mapping that it spells, if any."""
    yield text
    if len(text) > 4 * MAX_BYTES:
        return
    # A template prints a value as Python does, unless it ends in `to_json`.
    for read in (msgspec.json.decode, _python_literal):
        with suppress(*_UNREADABLE):
            value = read(text)
            canonical_json(value)
            if not isinstance(value, str):
                yield value
                return


def _arguments(
    step: ScriptStep, name: str, key: str, allowed: Mapping[str, Sequence[Any]]
) -> list[Any]:
    values, arguments = allowed.get(key, ()), []
    if not 1 <= len(values) <= MAX_VALUES:
        raise _invalid(key, f"List the 1 to {MAX_VALUES} values that this template may give.")
    for number, value in enumerate(values, 1):
        try:
            _check_size(value)
            arguments.append(argument(step, name, value))
        except ValueError as error:
            raise _invalid(f"{key}, value {number}", str(error)) from None
    if len(set(map(canonical_json, values))) < len(values):
        raise _invalid(key, "A value is listed twice.")
    return arguments


def _python_literal(text: str) -> Any:
    with warnings.catch_warnings(action="ignore"):  # A warning may quote the text.
        value = ast.literal_eval(text)
    if repr(value) != text:
        raise ValueError("such as 0x10, which no value prints as")
    return value


def _check_size(value: Any) -> None:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        if any(isinstance(each, str) and len(each) > MAX_TEXT for each in level):
            raise ValueError(f"A text has at most {MAX_TEXT} characters.")
        level = [
            inner
            for each in level
            if isinstance(each, dict | list)
            for inner in (each.values() if isinstance(each, dict) else each)
        ]
    if level:
        raise ValueError(f"It is nested more than {MAX_DEPTH} levels deep.")
    try:
        size = len(canonical_json(value))
    except ValueError:
        raise ValueError("It is not plain, finite JSON. Put a long number in quotes.") from None
    if size > MAX_BYTES:
        raise ValueError(f"It is longer than {MAX_BYTES:,} bytes as JSON.")


def _invalid(place: str, reason: str) -> Refusal:
    return Refusal("INVALID_GRANT", f"Allow-list {place}: {reason}")
