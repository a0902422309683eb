"""Reads one argument of a step, as a literal or as a template.

Its value is what Home Assistant would take it for, or the script is refused. Nothing is cut to fit.
"""

import re
from collections.abc import Callable, Iterable
from typing import Any, Literal, get_args, get_origin

import msgspec
from msgspec.inspect import BoolType, FloatType, IntType, LiteralType, Metadata, StrType, Type
from msgspec.structs import FieldInfo

from onceward import Refusal, Traits, canonical_json
from onceward_plugins.scripts.document import Bare, Ineligible

MAX_TEMPLATE = 8192

Convert = Callable[[Any], Any]
"""From a value as a step writes it to the argument's own scale. Raises ValueError."""

_QUOTE = "Put it in quotes, so that leading zeros and words like `on` survive."
_BOOLEANS = {
    **dict.fromkeys(("1", "true", "yes", "on", "enable"), True),
    **dict.fromkeys(("0", "false", "no", "off", "disable"), False),
}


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
            raise ValueError("This must be a number.")
        try:
            return convert(value, traits)
        except Refusal as refusal:
            raise ValueError(refusal.detail) from None

    return checked


def kind_of(argument: FieldInfo) -> Type:
    kind = msgspec.inspect.type_info(argument.type)
    return kind.type if isinstance(kind, Metadata) else kind


def coerced(written: Any, argument: FieldInfo, *, secret: bool) -> Any:
    """A fixed value in its argument's type, as in `code_slot: "6"`. Raises ValueError."""
    value = _plain(written)
    match kind_of(argument):
        case BoolType():
            return as_boolean(value)
        case IntType() | FloatType():
            return _as_number(value)
        case LiteralType(values=values):
            return value if isinstance(value, str) and value in values else _as_number(value)
        # A code that was taken for a number may have lost its leading zeros.
        case StrType() if type(value) in (int, float) and not secret:
            return str(value)
    return value


def as_boolean(written: Any) -> Any:
    """True or false for each of Home Assistant's words for them. Anything else stays as it is."""
    value = written.value if isinstance(written, Bare) else written
    return _BOOLEANS.get(str(value).strip().lower(), value)


def as_text(written: Any) -> str:
    """Free text, exactly as it was written. Raises ValueError."""
    if isinstance(written, Bare):
        return "" if written.value is None else written.text
    if isinstance(written, bool | dict | list):
        # Home Assistant has already read `on` as true, and what was written is lost.
        raise ValueError(f"This must be text. {_QUOTE}")
    return "" if written is None else str(written)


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
    """Whether what was written means one of these values."""
    value = written.value if isinstance(written, Bare) else written
    return any(
        as_boolean(value) is each if isinstance(each, bool) else value == each for each in values
    )


def _complaint(reason: str, kind: Any) -> str:
    if reason.startswith("Expected `str`, got"):
        return f"This must be text. {_QUOTE}"
    if expected := re.match(r"Expected `(int|float|bool)`, got", reason):
        words = {"int": "a whole number", "float": "a number", "bool": "true or false"}
        return f"This must be {words[expected[1]]}."
    if get_origin(kind) is Literal:
        return f"This must be one of {', '.join(map(str, get_args(kind)))}."
    for meta in getattr(kind, "__metadata__", ()):
        if getattr(meta, "description", None):
            return f"This must be {meta.description}."
    # msgspec quotes the input only in messages that start otherwise.
    return f"{reason}." if reason.startswith("Expected") else "This value is not allowed."


def _as_number(value: Any) -> Any:
    if isinstance(value, str) and re.fullmatch(r" *[-+]?[0-9]{0,15}\.?[0-9]{1,15} *", value):
        value = float(value)
    return int(value) if isinstance(value, float) and value.is_integer() else value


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
