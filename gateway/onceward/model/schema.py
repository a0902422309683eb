"""A capability's arguments as JSON Schema, with no `$ref`, so that any client can read it."""

import copy
from collections.abc import Mapping
from functools import cache
from typing import Any

import msgspec

from onceward.model.limits import Limits, Range, Values, allows

Schema = dict[str, Any]


@cache
def declared(arguments: type) -> Schema:
    """What the type itself takes. Do not change the answer: it is shared."""
    (root,), named = msgspec.json.schema_components([arguments], ref_template="{name}")
    schema: Schema = _inlined(root, named, ())
    return schema


def narrowed(arguments: type, limits: Limits) -> Schema:
    """The same within limits, which must already lie inside the type's own."""
    schema = copy.deepcopy(declared(arguments))
    for name, values in limits.items():
        field = schema["properties"][name]
        if values != own_values(unless_null(field)):
            field |= keywords(values)
        if field.get("default") is not None and not allows(values, field["default"]):
            del field["default"]
            schema["required"].append(name)
    return schema


def keywords(values: Values) -> Schema:
    if isinstance(values, Range):
        ends = {"minimum": values.min, "maximum": values.max}
        return {key: end for key, end in ends.items() if end is not None}
    is_numeric = values and all(allows(Range(), value) for value in values)
    return {"enum": list(values)} | (
        {"minimum": min(values), "maximum": max(values)} if is_numeric else {}
    )


def own_values(field: Schema) -> Values | None:
    """What a field's type allows, if that is a range or a list."""
    if "enum" in field:
        return tuple(field["enum"])
    if field.get("type") == "boolean":
        return (True, False)
    if is_number(field):
        return Range(min=field.get("minimum"), max=field.get("maximum"))
    return None


def is_number(field: Schema) -> bool:
    return field.get("type") in ("integer", "number")


def unless_null(field: Schema) -> Schema:
    """The schema of an optional field's value when it has one."""
    choices = [each for each in field.get("anyOf", ()) if each != {"type": "null"}]
    return choices[0] if len(choices) == 1 else field


def _inlined(part: Any, named: Mapping[str, Schema], inside: tuple[str, ...]) -> Any:
    if isinstance(part, list):
        return [_inlined(each, named, inside) for each in part]
    if not isinstance(part, dict):
        return part
    found = {key: _inlined(value, named, inside) for key, value in part.items()}
    if isinstance(found.get("pattern"), str):
        found["pattern"] = found["pattern"].replace(r"\A", "^").replace(r"\Z", "$")
    if not isinstance(name := found.get("$ref"), str):
        return found
    del found["$ref"]
    if name in inside:  # A type that holds itself cannot be written out.
        return found
    meant = {key: value for key, value in named[name].items() if key != "title"}
    return _inlined(meant, named, (*inside, name)) | found
