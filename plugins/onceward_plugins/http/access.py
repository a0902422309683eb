"""Who is asking, and how often they may.

Nobody is known except by a token, by a session that rests on one, or by a portal's word.
"""

import hmac
import secrets
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from enum import Enum, auto
from typing import Literal

from starlette.requests import Request

from onceward import Host, Transaction
from onceward_plugins.http.addresses import networks_of
from onceward_plugins.http.credentials import ADMIN, Credential, Credentials
from onceward_plugins.http.errors import HttpError
from onceward_plugins.http.limits import Allowance
from onceward_plugins.http.mounts import Portal
from onceward_plugins.http.sessions import Session, Sessions
from onceward_plugins.http.settings import HttpSettings

GUESSES_PER_MINUTE = 10
BURST_S = 10
LINK_LIFE_S = 15 * 60
_MAX_LINKS = 20
VISITOR = "visitor"
"""Where a request's state holds the credential that its portal vouched for."""

VIEWER = Credential(id="read_only_link", caller="api:viewer", role="viewer")
"""Whoever signed in by a read-only link. With its own id, it cannot spend the admin's rate."""


class Entrance(Enum):
    """Where a request came in. An address has allowances at each, so a flood spends only one's."""

    MAIN = auto()
    GUEST_ROUTE = auto()
    """A guests' route on the main listener."""
    GUEST_LISTENER = auto()


class Guard(ABC):
    """What every server asks of a request: who sent it, from which page, and how often.

    The gateway and the Cloud keep their credentials differently, so each has a subclass.
    """

    def __init__(self, cookie: str, audit_refusal: Callable[..., None]) -> None:
        self.cookie = cookie
        self.audit_refusal = audit_refusal
        self._guesses = {
            each: Allowance(GUESSES_PER_MINUTE, GUESSES_PER_MINUTE / 60) for each in Entrance
        }

    @abstractmethod
    def identify(self, request: Request) -> tuple[Credential, Session | None] | None:
        """The request's credential and session, or None if it shows none. A bad token raises."""

    @abstractmethod
    def csrf(self, session: Session) -> str:
        """The secret that this session's own pages send with a form."""

    def portals(self) -> list[Portal]:
        """The sites that may show these pages in a frame."""
        return []

    def limit_rate(self, per_s: int) -> None:
        """Set how many requests each client may make. Call it before the first."""
        self._requests = {each: Allowance(per_s * BURST_S, per_s) for each in Entrance}

    def check_csrf(self, request: Request, session: Session, in_form: object) -> None:
        """Refuse a request with a cookie unless one of this session's own pages sent it."""
        check_same_origin(request)
        given = request.headers.get("x-csrf-token") or str(in_form)
        if not hmac.compare_digest(given.encode(), self.csrf(session).encode()):
            raise HttpError(403, "CSRF_REFUSED", "This page is out of date. Reload it and retry.")

    def check_rate(
        self, request: Request, entrance: Entrance, credential: Credential | None
    ) -> None:
        """Count a request against its credential or else its address, and refuse one too many."""
        if not self._requests[entrance].take(credential.id if credential else _client(request)):
            raise HttpError(429, "RATE_LIMITED", "Too many requests. Wait a moment.")

    def wrong_guess(self, request: Request, entrance: Entrance, detail: str) -> HttpError:
        """Count and audit a wrong secret, and return the error to raise."""
        error = HttpError(401, "UNAUTHENTICATED", detail)
        if not self._guesses[entrance].take(_client(request)):
            error = HttpError(429, "TOO_MANY_GUESSES", "Too many wrong attempts. Wait a minute.")
        self.audit_refusal(error.code)
        return error


class Access(Guard):
    """Checks tokens, sessions and sign-in links, and limits requests and guesses."""

    def __init__(self, host: Host, credentials: Credentials, settings: HttpSettings) -> None:
        self._host = host
        self._credentials = credentials
        self.sessions = Sessions(host)
        # Cookies ignore the port, and an installer may tunnel to several gateways at once.
        super().__init__(f"onceward_{host.digest('cookie')[:3].hex()}", host.audit_refusal)
        self._links: dict[bytes, tuple[Credential, int]] = {}
        self._admin_digest = b""
        self._admin_seen_at: deque[str] = deque(maxlen=32)
        self.configure(settings)

    def configure(self, settings: HttpSettings) -> None:
        """Take new settings. A new admin token ends every sign-in link."""
        self.limit_rate(settings.requests_per_s)
        digest = self._credentials._digest(settings.admin_token_file.text)
        if digest != self._admin_digest:
            self._admin_digest = digest
            self._admin_seen_at.clear()
            self._links.clear()

    def load(self, tx: Transaction) -> None:
        """Load credentials and sessions, and end the sessions whose token is gone."""
        self._credentials._refresh(tx)
        self.sessions.refresh(tx, self._admin_digest)

    def identify(self, request: Request) -> tuple[Credential, Session | None] | None:
        if visitor := request.scope["state"].get(VISITOR):
            return visitor, self.sessions.of_visitor(visitor)
        if header := request.headers.get("authorization"):
            scheme, _, token = header.partition(" ")
            if scheme.lower() != "bearer":
                return None
            return self._by_token(request, self._credentials._digest(token.strip())), None
        secret = request.cookies.get(self.cookie)
        session = self.sessions.find(secret) if secret else None
        credential = self._behind(session) if session else None
        return (credential, session) if credential else None

    def signed_in(self) -> list[tuple[Session, Credential]]:
        """Each session that still works, with whom it speaks for."""
        return [(each, found) for each in self.sessions.all() if (found := self._behind(each))]

    def portals(self) -> list[Portal]:
        return self._host.contributions(Portal)

    def new_link(self, role: Literal["admin", "viewer"]) -> str:
        """A secret that opens one session. Links live in memory, so a restart ends them."""
        self._host.clock.require_trusted()
        secret = secrets.token_urlsafe(32)
        self._links[self._credentials._digest(secret)] = (
            ADMIN if role == "admin" else VIEWER,
            self._host.clock.now_ms(),
        )
        if len(self._links) > _MAX_LINKS:
            del self._links[next(iter(self._links))]
        return secret

    async def sign_in(self, request: Request, token: str) -> tuple[Credential, str]:
        """Trade a token or a link's secret for a session, and return the cookie's secret."""
        check_same_origin(request)
        digest = self._credentials._digest(token)
        credential, made_at_ms = self._links.pop(digest, (None, 0))
        if credential and 0 <= self._host.clock.now_ms() - made_at_ms < LINK_LIFE_S * 1000:
            self._host.clock.require_trusted()
            digest = self._admin_digest
        else:
            credential = self._by_token(request, digest)
        if credential.role in ("caller", "pass-manager"):
            detail = f"A {credential.role}'s token is for the API, not a browser."
            raise HttpError(403, "ROLE_DENIED", detail)

        def open_session(tx: Transaction) -> str:
            secret = self.sessions.open(tx, digest, credential)
            self.sessions.refresh(tx, self._admin_digest)
            return secret

        return credential, await self._host.write(open_session)

    def csrf(self, session: Session) -> str:
        return self.sessions.csrf(session)

    def _behind(self, session: Session) -> Credential | None:
        if session.token_digest == self._admin_digest:
            return ADMIN if session.role == "admin" else VIEWER
        return self._issued(session.token_digest)

    def _by_token(self, request: Request, digest: bytes) -> Credential:
        # An issued token cannot be guessed, so no stranger at the same address can lock it out.
        # The admin token is the owner's choice and may be weak: a guesser must not learn of a hit.
        if digest == self._admin_digest:
            client = _client(request)
            if client in self._admin_seen_at:
                return ADMIN
            if self._guesses[Entrance.MAIN].left(client) >= 1:
                self._admin_seen_at.append(client)
                return ADMIN
        elif credential := self._issued(digest):
            return credential
        raise self.wrong_guess(
            request, Entrance.MAIN, "This token or link is not valid, or is used or revoked."
        )

    def _issued(self, digest: bytes) -> Credential | None:
        credential = self._credentials._by_digest.get(digest)
        if credential is None or credential.revoked_at_ms is not None:
            return None
        if credential.suspended:
            raise HttpError(
                403,
                "CREDENTIAL_SUSPENDED",
                "This credential is suspended after a restore or lost data. It works again once "
                "the owner has confirmed the restore.",
            )
        return credential


def check_same_origin(request: Request) -> None:
    """Refuse a request that a browser says, in either of two headers, came from another site."""
    site, origin = request.headers.get("sec-fetch-site"), request.headers.get("origin")
    if site is not None:
        same = site in ("same-origin", "none")
    else:
        same = origin is None or origin.partition("://")[2] == request.headers.get("host")
    if not same:
        raise HttpError(
            403, "CSRF_REFUSED", "Another site sent this request, or a proxy changed `Host`."
        )


def is_https(request: Request) -> bool:
    """Whether the client used HTTPS. Behind a proxy, only the browser's word may show it."""
    return request.scope["scheme"] == "https" or request.headers.get("origin", "").startswith(
        "https://"
    )


def _client(request: Request) -> str:
    return networks_of(request.client.host if request.client else "").subscriber
