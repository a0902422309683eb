"""Who is asking the Cloud, by a token or by a browser's session that rests on one.

Both are looked up in the database for each request, so a revocation holds everywhere at once.
"""

import hmac
from collections.abc import Awaitable, Callable
from functools import partial

import anyio
from sqlalchemy import Connection
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from onceward import Refusal
from onceward_cloud import browser_sessions, operators
from onceward_cloud.model import ADMIN, Operator
from onceward_cloud.parts import Parts
from onceward_cloud.worker.metrics import Metrics
from onceward_plugins.http import Call, Credential, Role
from onceward_plugins.http.access import Entrance, Guard, check_same_origin
from onceward_plugins.http.sessions import Session

_FOUND = "onceward.operator"
_FRESH_S = 1
_WRONG = "This token is not valid, or is revoked."


def operator_of(call: Call) -> Operator:
    """Who made a request to a route that has roles."""
    operator: Operator = call.request.scope[_FOUND]
    return operator


class OperatorGuard(Guard):
    """The gateway's HTTP guards, with operators' tokens as the credentials."""

    def __init__(self, parts: Parts, metrics: Metrics) -> None:
        super().__init__("onceward_cloud", metrics.denied)
        self.limit_rate(parts.settings.http.requests_per_s)
        self._database, self._keys = parts.database, parts.keys
        admin_token = parts.settings.http.admin_token_file.text
        self._admin_digest = operators.digest_of(parts.keys, admin_token)

    def before(self, app: ASGIApp) -> ASGIApp:
        """Look each request's sender up first, since `identify` cannot wait for the database."""

        async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
            request = Request(scope)
            if (token := _token(request)) is not None:
                find = partial(self._by_token, token)
            elif digest := self._session_digest(request):
                find = partial(self._look_up, partial(self._by_session, digest=digest))
            else:
                return await app(scope, receive, send)
            scope[_FOUND], found_at_s = await _or_refusal(find), anyio.current_time()

            async def receive_and_check() -> Message:
                message = await receive()
                # A body can be slow to come, and the token may have been revoked meanwhile.
                if not message.get("more_body") and anyio.current_time() - found_at_s > _FRESH_S:
                    scope[_FOUND] = await _or_refusal(find)
                return message

            return await app(scope, receive_and_check, send)

        return guarded

    def identify(self, request: Request) -> tuple[Credential, Session | None] | None:
        found: Operator | Refusal | None = request.scope.get(_FOUND)
        if isinstance(found, Refusal):
            raise found
        has_token = _token(request) is not None
        if found is None:
            if has_token:
                raise self.wrong_guess(request, Entrance.MAIN, _WRONG)
            return None
        role: Role = "admin" if found is ADMIN else "viewer" if found.read_only else "caller"
        session = (
            None if has_token else Session(self._session_digest(request).encode(), b"", role, 0)
        )
        return Credential(id=found.name, caller=f"cloud:{found.name}", role=role), session

    def csrf(self, session: Session) -> str:
        return self._keys.secret("csrf", session.digest.hex())

    async def sign_in(self, request: Request, token: str) -> str:
        """Trade a token for a session, and return the cookie's secret."""
        check_same_origin(request)
        if not (operator := await self._by_token(token)):
            raise self.wrong_guess(request, Entrance.MAIN, _WRONG)
        digest = operators.digest_of(self._keys, token)
        return await self._database.write(
            lambda db: browser_sessions.begin(db, self._keys, digest, operator)
        )

    async def sign_out(self, request: Request) -> None:
        """End the request's session, on every worker."""
        digest = self._session_digest(request)
        await self._database.write(partial(browser_sessions.end, digest=digest))

    def _session_digest(self, request: Request) -> str:
        secret = request.cookies.get(self.cookie)
        return browser_sessions.digest_of(self._keys, secret) if secret else ""

    async def _by_token(self, token: str) -> Operator | None:
        digest = operators.digest_of(self._keys, token)
        if hmac.compare_digest(digest, self._admin_digest):
            return ADMIN
        return await self._look_up(partial(operators.find, digest=digest))

    def _by_session(self, db: Connection, digest: str) -> Operator | None:
        if not (token_digest := browser_sessions.token_of(db, digest)):
            return None
        return ADMIN if token_digest == self._admin_digest else operators.find(db, token_digest)

    async def _look_up(self, find: Callable[[Connection], Operator | None]) -> Operator | None:
        try:
            return await self._database.read(find)
        except Refusal as refusal:
            # Its cause names the database's address, and this client may be a stranger.
            raise Refusal(refusal.code, "The Cloud cannot check tokens just now.") from None


def _token(request: Request) -> str | None:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token if scheme.lower() == "bearer" else None


async def _or_refusal(find: Callable[[], Awaitable[Operator | None]]) -> Operator | Refusal | None:
    """A route for anyone is served even while nobody can be looked up."""
    try:
        return await find()
    except Refusal as refusal:
        return refusal
