"""The reading of a job's argument that was typed as text, in a form or a command.

It gets the type that its capability gives it, so the code `007` stays `007`.
"""

from typing import Any

import msgspec
import msgspec.inspect

from onceward import Capability

_SWITCH = {"on": True, "off": False, "true": True, "false": False}


def read_value(capability: Capability[Any] | None, field: str, text: str) -> Any:
    """What cannot be read stays text, so that the job's own validation says what is wrong."""
    fields = msgspec.structs.fields(capability.arguments) if capability else ()
    kind = next((each.type for each in fields if each.encode_name == field), str)
    info = msgspec.inspect.type_info(kind)
    info = info.type if isinstance(info, msgspec.inspect.Metadata) else info
    if capability and isinstance(info, msgspec.inspect.BoolType):
        (own,) = (each for each in capability.inputs() if each.argument == field)
        words = {each.label.lower(): each.value for each in own.choices}
        return (_SWITCH | words).get(text.lower(), text)
    try:
        msgspec.convert(text, kind)
    except msgspec.ValidationError:
        if not isinstance(info, msgspec.inspect.StrType):
            return _as_json(text)
    return text


def _as_json(text: str) -> Any:
    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError, UnicodeError):
        return text
