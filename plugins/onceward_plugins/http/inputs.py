"""The decoding of a request's bytes into a handler's typed arguments.

Whatever is unclear, or past a limit, is refused.
"""

import codecs
import json
import re
from collections.abc import Iterable
from functools import cache
from typing import Any
from urllib.parse import parse_qsl

import anyio
import msgspec
import msgspec.inspect
from starlette.requests import ClientDisconnect, Request

from onceward_plugins.http.calls import Call
from onceward_plugins.http.errors import HttpError, invalid, not_found
from onceward_plugins.http.limits import MAX_HEAD_BYTES
from onceward_plugins.http.repeats import KEY_FIELD
from onceward_plugins.http.routes import Route

BODY_TIMEOUT_S = 30
MAX_DEPTH = 32
MAX_FIELDS = 2000
_SHELL_FIELDS = ("csrf", KEY_FIELD)
_MAX_INTEGER = 2**63 - 1  # SQLite takes no larger one.


def check_head(request: Request) -> None:
    """Refuse a large head. The server's own limit applies only to one that arrives in pieces."""
    scope = request.scope
    size = sum(len(name) + len(value) for name, value in scope["headers"])
    if size + len(scope["path"]) + len(scope["query_string"]) > MAX_HEAD_BYTES:
        detail = f"The address and headers may be at most {MAX_HEAD_BYTES:,} bytes."
        raise HttpError(431, "INVALID_REQUEST", detail)


async def read_body(request: Request, max_bytes: int) -> bytes:
    """The whole body, unless it is too large or too slow."""

    def check(size: int) -> None:
        if size > max_bytes:
            raise HttpError(413, "BODY_TOO_LARGE", f"The body may be at most {max_bytes:,} bytes.")

    check(int(request.headers.get("content-length", 0)))
    body = bytearray()
    with anyio.move_on_after(BODY_TIMEOUT_S):
        try:
            async for chunk in request.stream():
                body += chunk
                check(len(body))
        except ClientDisconnect:
            raise invalid("The request was cut short.") from None
        return bytes(body)
    raise HttpError(408, "INVALID_REQUEST", f"The body did not arrive in {BODY_TIMEOUT_S} s.")


def arguments(route: Route, call: Call, body: bytes) -> dict[str, Any]:
    """The keyword arguments that the route's handler asks for."""
    match = route.pattern.fullmatch(call.request.scope["path"])
    found: dict[str, Any] = {}
    for name in route.parameters:
        if name == "call":
            found[name] = call
        elif match and name in route.path_names:
            found[name] = _path_value(match[name], route.types[name])
        elif name == "query":
            found[name] = from_fields(pairs(call.request.scope["query_string"]), route.types[name])
        elif name == "form":
            fields = [(k, str(v)) for k, v in call.form.multi_items() if k not in _SHELL_FIELDS]
            found[name] = from_fields(fields, route.types[name])
        else:
            found[name] = body if route.types[name] is bytes else from_json(body, route.types[name])
    return found


def pairs(encoded: bytes) -> list[tuple[str, str]]:
    """The fields of a query or a form."""
    try:
        return parse_qsl(
            encoded.decode(), keep_blank_values=True, errors="strict", max_num_fields=MAX_FIELDS
        )
    except ValueError:
        raise invalid(f"Send at most {MAX_FIELDS} fields, in UTF-8.") from None


def from_fields(fields: Iterable[tuple[str, str]], kind: Any) -> Any:
    """A form or query as a struct. Values are stripped, and an empty one counts as left out."""
    values: dict[str, Any] = {}
    lists, texts = _field_kinds(kind)
    for name, written in fields:
        if not (value := written.strip()):
            continue
        if name in lists:
            values.setdefault(name, []).append(value)
        elif values.setdefault(name, value) != value:
            raise invalid(f"`{name[:64]}` is given twice.")
        elif value.lower() == "null" and name not in texts:
            # msgspec would take it for None, and a mistyped limit must not become no limit.
            raise invalid(f"`{name[:64]}` cannot be null. Leave it out.")
    try:
        result = msgspec.convert(values, kind, strict=False)
    except msgspec.ValidationError as error:
        raise invalid(_in_plain_words(str(error))) from None
    _check_bounds(msgspec.to_builtins(result))
    return result


def from_json(body: bytes, kind: Any) -> Any:
    """A JSON body as `kind`. An empty body is an empty object."""
    body = body.removeprefix(codecs.BOM_UTF8).strip() or b"{}"
    try:
        result = msgspec.json.decode(body, type=kind)
        # msgspec lets the last of two members win, but only the sender knows which was meant.
        _check_bounds(json.loads(body, object_pairs_hook=_without_repeats))
    except msgspec.ValidationError as error:
        raise invalid(f"{str(error)[:300]}.") from None
    except RecursionError:
        raise _too_deep() from None
    except (msgspec.DecodeError, ValueError):
        raise invalid("The body is not valid JSON in UTF-8.") from None
    return result


def _path_value(written: str, kind: Any) -> Any:
    try:
        value = msgspec.convert(written, kind, strict=False)
        _check_bounds(value)
    except (msgspec.ValidationError, HttpError):
        raise not_found() from None
    return value


@cache
def _field_kinds(kind: Any) -> tuple[set[str], set[str]]:
    """The names of a struct's fields that take several values, and of those that take text."""
    lists, texts = set(), set()
    for field in getattr(msgspec.inspect.type_info(kind), "fields", ()):
        inner = getattr(field.type, "type", field.type)
        for option in getattr(inner, "types", (inner,)):
            if isinstance(option, msgspec.inspect.CollectionType):
                lists.add(field.encode_name)
            elif isinstance(option, msgspec.inspect.StrType):
                texts.add(field.encode_name)
    return lists, texts


def _in_plain_words(error: str) -> str:
    if match := re.fullmatch(r"Object missing required field `(\w+)`", error):
        return f"`{match[1]}` is required."
    problem, _, field = error[:300].partition(" - at `$.")
    return f"`{field} is not valid. {problem}." if field else f"{problem.rstrip('.')}."


def _without_repeats(members: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(members)
    if len(found) != len(members):
        raise invalid("The body gives one member of an object twice.")
    return found


def _check_bounds(value: Any, depth: int = 1) -> None:
    if isinstance(value, int) and abs(value) > _MAX_INTEGER:
        raise invalid("A whole number must fit in 64 bits.")
    if isinstance(value, dict | list | tuple):
        if depth > MAX_DEPTH:
            raise _too_deep()
        for item in value.values() if isinstance(value, dict) else value:
            _check_bounds(item, depth + 1)


def _too_deep() -> HttpError:
    return invalid(f"The body may nest at most {MAX_DEPTH} levels deep.")
