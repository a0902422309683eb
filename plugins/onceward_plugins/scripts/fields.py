"""Reads one argument of a step, as a literal or as a template.

Its value is what was written, or the script is refused.
"""

import re
from collections.abc import Callable, Iterable
from typing import Any, Literal, get_args, get_origin

import msgspec
from msgspec.structs import FieldInfo

from onceward import Refusal, Traits, canonical_json
from onceward_plugins.scripts.document import Bare, Ineligible

MAX_TEMPLATE = 8192

Convert = Callable[[Any], Any]
"""From a value as a step writes it to the argument's own scale. Raises ValueError."""

_QUOTE = "Put it in quotes, so that leading zeros and words like `on` survive."


def has_template(value: Any) -> bool:
    """Whether Home Assistant would find a template anywhere in this value."""
    if isinstance(value, dict):
        return any(map(has_template, (*value, *value.values())))
    if isinstance(value, list):
        return any(map(has_template, value))
    return isinstance(value, str) and re.search(r"\{[{%#]", value) is not None


def template(written: Any, may_vary: bool, path: str) -> str:
    """A template's source. Raises `Ineligible` if this argument may not be one."""
    if not may_vary:
        raise Ineligible(path, "This is fixed by the approval, so it cannot be a template.")
    if not isinstance(written, str) or len(written) > MAX_TEMPLATE:
        raise Ineligible(path, f"A template is one text of at most {MAX_TEMPLATE:,} characters.")
    return written.strip()  # As Home Assistant does.


def default(argument: FieldInfo, path: str) -> Any:
    """The value of an argument that the step leaves out. Raises `Ineligible` if it has none."""
    if argument.required:
        raise Ineligible(path, "This is required.")
    made = argument.default is msgspec.NODEFAULT
    return msgspec.to_builtins(argument.default_factory() if made else argument.default)


def converter(convert: Callable[[Any, Traits], Any], traits: Traits) -> Convert:
    """One of a spelling's conversions, for one target. It is given only a number."""

    def checked(value: Any) -> Any:
        if type(value) not in (int, float) or not abs(value) < 2**53:
            raise ValueError("This must be a number, without quotes.")
        try:
            return convert(value, traits)
        except Refusal as refusal:
            raise ValueError(refusal.detail) from None

    return checked


def literal(
    written: Any, argument: FieldInfo, free_text: bool, path: str, convert: Convert | None
) -> Any:
    """A fixed argument as its capability takes it. Raises `Ineligible`."""
    try:
        value = _as_text(written) if free_text else _plain(written)
        if get_origin(argument.type) is Literal and isinstance(value, str):
            # Home Assistant's editor writes a choice as text: qos: "1".
            value = next((each for each in get_args(argument.type) if str(each) == value), value)
        return converted(value, argument, convert)
    except ValueError as error:
        raise Ineligible(path, str(error)) from None


def converted(value: Any, argument: FieldInfo, convert: Convert | None) -> Any:
    """The value as the capability takes it. Raises ValueError, which never repeats the value."""
    value = convert(value) if convert else value
    try:
        checked = msgspec.to_builtins(msgspec.convert(value, argument.type))
        canonical_json(checked)
    except (msgspec.ValidationError, ValueError) as error:
        raise ValueError(_complaint(str(error), argument.type)) from None
    return checked


def is_among(written: Any, values: Iterable[Any]) -> bool:
    """Whether what was written is one of these values, and of the same type."""
    value = written.value if isinstance(written, Bare) else written
    # Python would take 0 for false.
    return any(type(value) is type(each) and value == each for each in values)


def _complaint(reason: str, kind: Any) -> str:
    if reason.startswith("Expected `str`, got"):
        return f"This must be text. {_QUOTE}"
    if re.match(r"Expected `(int|float|bool)`, got `str`", reason):
        return (
            f"This must be {'true or false' if '`bool`' in reason else 'a number'}, without quotes."
        )
    if get_origin(kind) is Literal:
        return f"This must be one of {', '.join(map(str, get_args(kind)))}."
    for meta in getattr(kind, "__metadata__", ()):
        if getattr(meta, "description", None):
            return f"This must be {meta.description}."
    # msgspec quotes the input only in messages that start otherwise.
    return f"{reason}." if reason.startswith("Expected") else "This value is not allowed."


def _as_text(written: Any) -> str:
    if isinstance(written, Bare):
        return "" if written.value is None else written.text
    if isinstance(written, bool | dict | list):
        # Home Assistant has already read `on` as true, and what was written is lost.
        raise ValueError(f"This must be text. {_QUOTE}")
    return "" if written is None else str(written)


def _plain(written: Any) -> Any:
    if isinstance(written, dict):
        return {key: _plain(item) for key, item in written.items()}
    if isinstance(written, list):
        return [_plain(item) for item in written]
    if not isinstance(written, Bare):
        return written
    if isinstance(written.value, str):
        raise ValueError(
            "YAML would change this value. Put text in quotes, so that leading zeros survive, "
            "and write a number in plain digits."
        )
    return written.value
