"""A job's arguments, and the values that a grant lists for them.

They are checked without coercion, and a secret one is never repeated or kept in clear.
"""

import re
from collections.abc import Mapping
from functools import cache
from math import isfinite
from typing import Any, cast

import msgspec
from msgspec.structs import replace

from onceward.errors import Refusal
from onceward.model import schema
from onceward.model.capability import A, Capability
from onceward.model.controls import HIDDEN
from onceward.model.grant import Grant
from onceward.model.limits import Range, Values, allows, is_empty
from onceward.store.keys import Keys


def decode(capability: Capability[A], given: Mapping[str, Any]) -> A:
    try:
        return msgspec.convert(given, capability.arguments)
    except msgspec.ValidationError as error:
        raise _invalid(capability, error) from None


def comparable(keys: Keys, capability: Capability[Any], field: str, value: Any) -> Any:
    """The form in which an argument is listed and compared."""
    if field in capability.secret_fields:
        return "keyed:" + keys.digest("argument", value).hex()
    return value


def checked_limits(capability: Capability[Any], grant: Grant) -> Grant:
    """The grant with its values normalised, provided that the capability could take each.

    A table such as `{ min = 17, max = 22 }`, listed alone for a number, becomes a range.
    """
    listed, ranges = {}, {}
    given: list[tuple[str, Values]] = [*grant.arguments.items(), *grant.ranges.items()]
    for name, values in given:
        if name not in capability._fields:
            has = ", ".join(capability._fields) or "none"
            raise Refusal("INVALID_GRANT", f"{capability.id} has no argument {name}. It has {has}.")
        if name in listed:
            raise Refusal("INVALID_GRANT", f"{name}: give a range or a list of values, not both.")
        if isinstance(values, Range):
            ranges[name] = _range(capability, name, msgspec.to_builtins(values))
        elif len(values) == 1 and _is_range(values[0], capability._fields[name]):
            ranges[name] = _range(capability, name, values[0])
        else:
            listed[name] = tuple(_value(capability, name, value) for value in values)
    if missing := [name for name in capability.pinned_fields if not listed.get(name)]:
        raise Refusal(
            "INVALID_GRANT",
            f"A grant of {capability.id} must list the allowed values of {', '.join(missing)}.",
        )
    return replace(grant, arguments=listed, ranges=ranges)


def masked(capability: Capability[Any], values: Mapping[str, Any]) -> dict[str, Any]:
    return {k: HIDDEN if k in capability.secret_fields else v for k, v in values.items()}


def scrubbed(text: str, capability: Capability[Any], values: Mapping[str, Any]) -> str:
    """Take secrets out of someone else's words, even where they are escaped or quoted in part."""
    for field in capability.secret_fields:
        secret = str(values.get(field, ""))
        parts = sorted(set(re.findall(r"\w{3,}", secret)), key=len, reverse=True)
        for part in filter(None, (secret, *parts)):
            # Blanking `on` inside every word would garble the text, and so give the secret away.
            edge = r"\b" if re.fullmatch(r"\w\w?", part) else ""
            text = re.sub(edge + re.escape(part) + edge, "\0", text)
    return text.replace("\0", HIDDEN)


def _is_range(value: Any, field: schema.Schema) -> bool:
    """Only where a table cannot be one of the argument's own values."""
    plain = ("integer", "number", "string", "boolean")
    return isinstance(value, dict) and field.get("type") in plain


def _range(capability: Capability[Any], name: str, ends: Mapping[str, Any]) -> Range:
    if name in capability.secret_fields or not schema.is_number(capability._fields[name]):
        raise Refusal("INVALID_GRANT", f"{name} takes no range. List its values instead.")
    if not ends or ends.keys() - {"min", "max"}:
        raise Refusal("INVALID_GRANT", f"{name}: a range has a min, a max or both, and no more.")
    found = Range(**{end: _value(capability, name, value) for end, value in ends.items()})
    if not all(allows(Range(), end) and isfinite(end) for end in ends.values()):
        raise Refusal("INVALID_GRANT", f"{name}: a range's min and max are numbers.")
    if is_empty(found):
        raise Refusal("INVALID_GRANT", f"{name}: the range's min is above its max.")
    return found


def _value(capability: Capability[Any], name: str, value: Any) -> Any:
    kind = _field_types(cast(type, capability.arguments))[name]
    try:
        return msgspec.to_builtins(msgspec.convert(value, kind))
    except msgspec.ValidationError as error:
        raise Refusal("INVALID_GRANT", f"{name}: {_invalid(capability, error)}") from None


@cache
def _field_types(arguments: type) -> dict[str, Any]:
    return {item.encode_name: item.type for item in msgspec.structs.fields(arguments)}


def _invalid(capability: Capability[Any], error: msgspec.ValidationError) -> Refusal:
    reason = str(error)
    # msgspec quotes the input only in messages that start otherwise.
    if capability.secret_fields and not reason.startswith(("Expected", "Object missing")):
        reason = "a field is unknown, or has a value that is not allowed"
    if reason.startswith("Expected `str`, got"):
        reason += ". Put text in quotes, so that leading zeros and words like `on` survive"
    return Refusal("INVALID_ARGUMENTS", f"Invalid arguments for {capability.id}: {reason}.")
