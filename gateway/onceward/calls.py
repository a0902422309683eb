"""Named, typed calls across a boundary that no import crosses: readers and controls."""

import inspect
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, get_type_hints

import msgspec

from onceward.errors import Refusal

Handler = Callable[..., Awaitable[Any]]


class Calls:
    """A handler's annotated parameters are its schema. Queries and answers are plain JSON."""

    def __init__(self, missing: str) -> None:
        self._missing = missing
        self._handlers: dict[str, Handler] = {}
        self._queries: dict[str, type[msgspec.Struct]] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._handlers

    def add(self, name: str, handler: Handler) -> None:
        if name in self._handlers:
            raise ValueError(f"{name} is already registered")
        self._handlers[name] = handler

    def remove(self, name: str) -> None:
        del self._handlers[name]

    async def call(self, name: str, query: Mapping[str, Any]) -> Any:
        if name not in self._handlers:
            raise Refusal("NOT_SUPPORTED", self._missing.format(name=name))
        if name not in self._queries:
            self._queries[name] = _query_type(self._handlers[name])
        try:
            checked = msgspec.convert(query, self._queries[name])
        except msgspec.ValidationError as error:
            raise Refusal("INVALID_REQUEST", f"{name}: {error}") from None
        return msgspec.to_builtins(await self._handlers[name](**msgspec.structs.asdict(checked)))


def _query_type(handler: Handler) -> type[msgspec.Struct]:
    hints = get_type_hints(handler, include_extras=True)
    fields = [
        (name, hints[name], msgspec.NODEFAULT if item.default is item.empty else item.default)
        for name, item in inspect.signature(handler).parameters.items()
    ]
    return msgspec.defstruct("Query", fields, kw_only=True, forbid_unknown_fields=True)
