"""The route table.

Nothing is served that is not in it, and nothing is in it without its roles.
"""

import inspect
from collections.abc import Awaitable, Callable, Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, get_type_hints

from starlette.routing import compile_path

from onceward import PluginMistake, RegisteredByName
from onceward_plugins.http.credentials import ROLES, Role
from onceward_plugins.http.errors import HttpError, failure

Method = Literal["GET", "POST", "PUT", "PATCH", "DELETE"]
Roles = tuple[Role, ...] | Literal["anyone"]
Handler = Callable[..., Awaitable[Any]]

MAX_BODY_BYTES = 65_536


@dataclass(kw_only=True)
class Route:
    """One method and path, with its handler and who may call it."""

    method: Method
    path: str
    handler: Handler
    roles: Roles
    is_page: bool = False
    """It is for browsers, so it is left out of the OpenAPI document and its errors are pages."""
    guest: bool = False
    max_body_bytes: int = MAX_BODY_BYTES
    error: Callable[[HttpError], Any] = failure
    origins: Callable[[], Collection[str]] = tuple
    media_type: str | None = None

    def __post_init__(self) -> None:
        self.pattern, self.template, converters = compile_path(self.path)
        self.path_names = tuple(converters)
        self.parameters = tuple(inspect.signature(self.handler).parameters)
        known = {"call", "query", "form" if self.is_page else "body", *self.path_names}
        if unknown := set(self.parameters) - known:
            raise PluginMistake(f"{self}: nothing supplies the parameter {min(unknown)}")
        if self.roles != "anyone" and not (self.roles and set(self.roles) <= set(ROLES)):
            raise PluginMistake(f'{self}: roles must be "anyone" or a tuple of {", ".join(ROLES)}')
        if self.roles != "anyone" and self.guest:
            raise PluginMistake(f'{self}: a guest route authenticates itself, with roles="anyone"')

    def __str__(self) -> str:
        return f"{self.method} {self.path}"

    @cached_property
    def types(self) -> dict[str, Any]:
        """The handler's annotations, which say how its arguments are decoded."""
        return get_type_hints(self.handler, include_extras=True)


class RouteTable:
    """Every plugin's routes."""

    def __init__(self) -> None:
        self._routes: RegisteredByName[Route] = RegisteredByName("route")

    def __iter__(self) -> Iterator[Route]:
        return iter(self._routes.values())

    def add(self, route: Route) -> None:
        """Add a route. A method and path can be taken only once."""
        self._routes.add(str(route), route)

    def at(self, path: str, *, guests_only: bool = False) -> dict[str, Route]:
        """A path's routes by method. A literal segment wins over a parameter."""
        matching = [
            route
            for route in self
            if (route.guest or not guests_only) and route.pattern.fullmatch(path)
        ]
        fewest = min((len(route.path_names) for route in matching), default=0)
        found: dict[str, Route] = {}
        for route in matching:
            if len(route.path_names) == fewest:
                found.setdefault(route.method, route)
        return found
