"""Where a browser sees the gateway: at the root, under a proxy's prefix, or in a portal's frame.

Handlers, templates and scripts write paths from the gateway's root, and the prefix is added here,
on the way out. A prefix is only ever letters, digits and `/._~-`, so it is safe in any place.
"""

import re
from dataclasses import dataclass

from starlette.requests import Request

from onceward_plugins.http.credentials import Credential
from onceward_plugins.http.errors import HttpError

_PREFIX = re.compile(r"(/(?!\.\.?(/|$))[A-Za-z0-9._~-]+)*")
_MAX_PREFIX = 256
# Templates escape what they are given, so a tag or a quote here is never a user's text.
_TAG = re.compile(r"""<[A-Za-z](?:"[^"]*"|'[^']*'|[^"'<>])*>""")
_ATTRIBUTE = re.compile(r"""(([^\s"'=]+)\s*=\s*)("[^"]*"|'[^']*'|[^\s>]+)""")
_ADDRESSES = frozenset({"href", "src", "action", "formaction", "poster"})
_BEFORE_ROOT = re.compile(r"""^["']?(?=/(?![/\\]))""")
_BEFORE_STATIC = re.compile(rb"""["'`(](?=/static/)""")


class Portal:
    """Another site that shows the console in a frame of its own origin, and signs its people in.

    Offer one with `host.contribute`. A request through it needs no token, and none counts.
    """

    def prefix(self, request: Request, peer: str) -> str | None:
        """The request's prefix if this portal sent it, or else None.

        `peer` is the address at the other end of the socket, which no header can change.
        """
        raise NotImplementedError

    async def identify(self, request: Request) -> Credential:
        """Who sent a request of this portal, with their name as its note; or raise `HttpError`."""
        raise NotImplementedError

    def address(self, *, guest: bool) -> str | None:
        """How other devices reach the main or the guests' listener, if the portal knows."""
        return None

    def is_closed(self, *, guest: bool) -> bool:
        """Whether the portal keeps the home network away from that listener."""
        return False

    def people(self) -> list[Credential]:
        """Those who have come in before, whom the console then offers as callers."""
        return []


@dataclass(frozen=True)
class Mount:
    """The place of one request."""

    prefix: str = ""
    portal: Portal | None = None

    def page(self, html: str) -> str:
        """HTML with the prefix before each address that starts at the root."""

        def attribute(found: re.Match[str]) -> str:
            if found[2].lower() not in _ADDRESSES:
                return found[0]
            return found[1] + _BEFORE_ROOT.sub(rf"\g<0>{self.prefix}", found[3])

        if not self.prefix:
            return html
        return _TAG.sub(lambda tag: _ATTRIBUTE.sub(attribute, tag[0]), html)

    def source(self, text: bytes) -> bytes:
        """A script or stylesheet with the prefix before each static file that it names."""
        return _BEFORE_STATIC.sub(rb"\g<0>" + self.prefix.encode(), text) if self.prefix else text

    def path(self, path: str) -> str:
        """An address with the prefix before it, if it starts at the root."""
        return _BEFORE_ROOT.sub(self.prefix, path)


def checked_prefix(written: str) -> str | None:
    """A prefix with no final slash, or None if it is not one."""
    prefix = written.removesuffix("/")
    return prefix if len(prefix) <= _MAX_PREFIX and _PREFIX.fullmatch(prefix) else None


def mount_of(request: Request, portals: list[Portal], *, is_page: bool) -> Mount:
    """Believe a portal or a trusted proxy, and nobody else. Only a page needs a sound prefix."""
    connection = request.scope["state"]
    claims = ((each, each.prefix(request, connection["peer"])) for each in portals)
    portal, written = next((claim for claim in claims if claim[1] is not None), (None, None))
    if written is None and connection["is_proxy"]:
        written = ",".join(request.headers.getlist("x-forwarded-prefix"))
    prefix = checked_prefix(written or "")
    if prefix is None and is_page:
        raise HttpError(
            400,
            "INVALID_REQUEST",
            "The proxy's `X-Forwarded-Prefix` must be one path like `/onceward`, of at most "
            f"{_MAX_PREFIX} letters, digits and `._~-`.",
        )
    return Mount(prefix or "", portal)
