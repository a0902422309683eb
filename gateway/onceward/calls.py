"""Readers and controls: named calls, made by code that cannot import their handlers.

A handler only ever gets a query that fits its annotated parameters.
"""

import inspect
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, get_type_hints

import msgspec

from onceward.errors import Refusal
from onceward.registered import RegisteredByName

Handler = Callable[..., Awaitable[Any]]


class Calls:
    """A handler's annotated parameters are its schema. Queries and answers are plain JSON."""

    def __init__(self, missing: str) -> None:
        self._missing = missing
        self._handlers: RegisteredByName[_Call] = RegisteredByName("call")

    def __contains__(self, name: str) -> bool:
        return name in self._handlers

    def add(self, name: str, handler: Handler) -> None:
        self._handlers.add(name, _Call(handler))

    async def call(self, name: str, query: Mapping[str, Any]) -> Any:
        if name not in self._handlers:
            raise Refusal("NOT_SUPPORTED", self._missing.format(name=name))
        call = self._handlers[name]
        try:
            checked = msgspec.convert(query, call.query_type)
        except msgspec.ValidationError as error:
            raise Refusal("INVALID_REQUEST", f"{name}: {error}") from None
        return msgspec.to_builtins(await call.handler(**msgspec.structs.asdict(checked)))


@dataclass
class _Call:
    handler: Handler

    @cached_property
    def query_type(self) -> type[msgspec.Struct]:
        hints = get_type_hints(self.handler, include_extras=True)
        fields = [
            (name, hints[name], msgspec.NODEFAULT if item.default is item.empty else item.default)
            for name, item in inspect.signature(self.handler).parameters.items()
        ]
        return msgspec.defstruct("Query", fields, kw_only=True, forbid_unknown_fields=True)
