"""What a handler is given, and what it may return.

A handler never builds a response, so every answer gets the same headers and escaping.
"""

from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from starlette.datastructures import FormData
from starlette.requests import Request

from onceward_plugins.http.access import Entrance, Guard, is_https
from onceward_plugins.http.credentials import Credential, Role
from onceward_plugins.http.errors import HttpError
from onceward_plugins.http.mounts import Mount
from onceward_plugins.http.sessions import Session

T = TypeVar("T")


class Call:
    """One request, after its route's checks."""

    def __init__(self, request: Request, access: Guard, entrance: Entrance) -> None:
        self.request = request
        self.credential: Credential | None = None
        """None on a route for `anyone`."""
        self.form = FormData()
        """Every field of a posted form, as sent."""
        self._access = access
        self._entrance = entrance
        self._mount = Mount()
        self._session: Session | None = None
        self._cookie: tuple[str, int] | None = None
        """The session cookie to set, with its life in seconds."""

    @property
    def caller(self) -> str:
        """Such as `api:admin`. Empty on a route for `anyone`."""
        return self.credential.caller if self.credential else ""

    @property
    def role(self) -> Role | None:
        """The role of the credential that made the request, or None without one."""
        return self.credential.role if self.credential else None

    @property
    def origin(self) -> str:
        """The scheme, host and port by which the client reached the gateway."""
        scheme = "https" if is_https(self.request) else "http"
        return f"{scheme}://{self.request.headers.get('host', '')}"

    def link(self, path: str) -> str:
        """A page's absolute address, for another device that comes the way this client came."""
        portal = self._mount.portal
        # Only a browser that is signed in to a portal can pass through it.
        outside = portal.address(guest=False) if portal else None
        return (outside or self.origin + self._mount.prefix) + path

    def wrong_guess(self, detail: str) -> HttpError:
        """Count and audit a wrong secret. Raise the result: 401 at first, and then 429."""
        return self._access.wrong_guess(self.request, self._entrance, detail)


@dataclass(frozen=True)
class Reply(Generic[T]):
    """An answer with its own status or type. It holds a `Page`, bytes, or what goes as JSON."""

    value: T | AsyncIterator[bytes]
    status: int = 200
    media_type: str | None = None
    filename: str | None = None
    """Makes it a download."""


class Page:
    """A template to render, such as `passes/list.html`, and its variables."""

    def __init__(self, template: str, /, **context: Any) -> None:
        self.template = template
        self.context = context


@dataclass(frozen=True)
class Redirect:
    """Go to another of the gateway's pages, which shows the notice once."""

    path: str
    notice: str = ""
