"""The OpenAPI document.

It is derived from the route table, so the two cannot disagree.
"""

import inspect
import re
from collections.abc import Iterable
from importlib.metadata import version
from types import UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

import msgspec

from onceward_plugins.http.calls import Reply
from onceward_plugins.http.routes import Route

_JSON = "application/json"
_BINARY = "application/octet-stream"


def document(routes: Iterable[Route], title: str = "Onceward") -> dict[str, Any]:
    """OpenAPI 3.1 for the routes that are not pages."""
    schemas = _Schemas()
    paths: dict[str, dict[str, Any]] = {}
    for route in routes:
        if not route.is_page:
            paths.setdefault(route.template, {})[route.method.lower()] = _operation(route, schemas)
    return {
        "openapi": "3.1.0",
        "info": {"title": title, "version": version("onceward")},
        "paths": dict(sorted(paths.items())),
        "components": {
            "schemas": schemas.resolve(),
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


class _Schemas:
    """msgspec must see all types at once to name them apart, so each is filled in at the end."""

    def __init__(self) -> None:
        self._wanted: list[tuple[Any, dict[str, Any]]] = []

    def of(self, kind: Any) -> dict[str, Any]:
        if get_origin(kind) in (Union, UnionType):
            # msgspec describes only what it could decode, and two untagged structs it cannot.
            return {"anyOf": [self.of(option) for option in get_args(kind)]}
        schema: dict[str, Any] = {}
        self._wanted.append((kind, schema))
        return schema

    def resolve(self) -> dict[str, Any]:
        found, components = msgspec.json.schema_components(
            [kind for kind, _ in self._wanted], ref_template="#/components/schemas/{name}"
        )
        for (_, schema), content in zip(self._wanted, found, strict=True):
            schema.update(_portable(content))
        return {name: _portable(content) for name, content in components.items()}


def _portable(schema: Any) -> Any:
    """JSON Schema's patterns are ECMAScript's, where `$` means what Python spells `\\Z`."""
    if isinstance(schema, list):
        return [_portable(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    return {
        key: value.replace(r"\Z", "$").replace(r"\A", "^")
        if key == "pattern" and isinstance(value, str)
        else _portable(value)
        for key, value in schema.items()
    }


def _operation(route: Route, schemas: _Schemas) -> dict[str, Any]:
    summary, _, description = (inspect.getdoc(route.handler) or "").partition("\n\n")
    operation: dict[str, Any] = {
        "operationId": "_".join([route.method.lower(), *re.findall(r"\w+", route.template)]),
        "summary": summary,
        "description": description,
        "security": [] if route.roles == "anyone" else [{"token": []}],
        "x-roles": route.roles,
        "parameters": _parameters(route, schemas),
        "responses": _responses(route, schemas),
    }
    if "body" in route.parameters:
        body = route.types["body"]
        fields = msgspec.structs.fields(body) if hasattr(body, "__struct_fields__") else None
        operation["requestBody"] = {
            "required": fields is None or any(field.required for field in fields),
            "content": _content(body, _BINARY, schemas),
        }
    return operation


def _parameters(route: Route, schemas: _Schemas) -> list[dict[str, Any]]:
    found = [(name, "path", True, route.types.get(name, str)) for name in route.path_names]
    if "query" in route.parameters:
        fields = msgspec.structs.fields(route.types["query"])
        found += [(each.encode_name, "query", each.required, _given(each.type)) for each in fields]
    return [
        {"name": name, "in": place, "required": required, "schema": schemas.of(kind)}
        for name, place, required, kind in found
    ]


def _given(kind: Any) -> Any:
    """A query has no null: a parameter is given or left out."""
    options = get_args(kind)
    rest = [option for option in options if option is not type(None)]
    return rest[0] if len(options) == 2 and len(rest) == 1 else kind


def _responses(route: Route, schemas: _Schemas) -> dict[str, Any]:
    answer = route.types.get("return", Any)
    error = get_type_hints(route.error).get("return", Any)
    refused = _content(error, _JSON, schemas)
    if answer is type(None):
        answered: dict[str, Any] = {"204": {"description": "Done."}}
    elif get_origin(answer) is Reply:
        content = _content(get_args(answer)[0], route.media_type or "*/*", schemas)
        answered = {"2XX": {"description": "The answer.", "content": content}}
        if _JSON in content:
            # The handler chooses the status, so its own answer may come with any.
            refused = {
                _JSON: {"schema": {"anyOf": [refused[_JSON]["schema"], content[_JSON]["schema"]]}}
            }
    else:
        content = _content(answer, route.media_type or "*/*", schemas)
        answered = {"200": {"description": "The answer.", "content": content}}
    return {**answered, "default": {"description": "Refused.", "content": refused}}


def _content(kind: Any, binary_type: str, schemas: _Schemas) -> dict[str, Any]:
    if kind is bytes:
        return {binary_type.partition(";")[0]: {"schema": {"type": "string", "format": "binary"}}}
    return {_JSON: {"schema": schemas.of(kind)}}
