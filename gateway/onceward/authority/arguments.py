"""A job's arguments, and the values that a grant lists for them.

They are checked without coercion, and a secret one is never repeated or kept in clear.
"""

import re
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any, cast

import msgspec

from onceward.canonical import canonical_json
from onceward.errors import Refusal
from onceward.model.capability import A, Capability
from onceward.model.grant import Grant
from onceward.store.keys import Keys

HIDDEN = "(secret)"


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


def is_listed(value: Any, listed: Iterable[Any]) -> bool:
    # Python would take true for 1.
    return canonical_json(value) in map(canonical_json, listed)


def checked_values(capability: Capability[Any], grant: Grant) -> dict[str, tuple[Any, ...]]:
    """The grant's listed values, provided that the capability could take each of them."""
    if missing := [name for name in capability.pinned_fields if not grant.arguments.get(name)]:
        raise Refusal(
            "INVALID_GRANT",
            f"A grant of {capability.id} must list the allowed values of {', '.join(missing)}.",
        )
    listed = {}
    for name, values in grant.arguments.items():
        types = _field_types(cast(type, capability.arguments))
        if name not in types:
            raise Refusal(
                "INVALID_GRANT",
                f"{capability.id} has no argument {name}. It has {', '.join(types) or 'none'}.",
            )
        try:
            listed[name] = tuple(
                msgspec.to_builtins(msgspec.convert(value, types[name])) for value in values
            )
        except msgspec.ValidationError as error:
            raise Refusal("INVALID_GRANT", f"{name}: {_invalid(capability, error)}") from None
    return listed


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
