"""Who is asking the Cloud's API.

A token is looked up in the database for each request, so a revocation holds everywhere at once.
"""

import hmac
from functools import partial

import anyio
from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from onceward import Refusal
from onceward_cloud import operators
from onceward_cloud.model import ADMIN, Operator
from onceward_cloud.parts import Parts
from onceward_cloud.worker.metrics import Metrics
from onceward_plugins.http import Call, Credential, Role
from onceward_plugins.http.access import Entrance, Guard
from onceward_plugins.http.sessions import Session

_FOUND = "onceward.operator"
_FRESH_S = 1


def operator_of(call: Call) -> Operator:
    """Who made a request to a route that has roles."""
    operator: Operator = call.request.scope[_FOUND]
    return operator


class OperatorGuard(Guard):
    """The gateway's HTTP guards, with operators' tokens as the credentials."""

    def __init__(self, parts: Parts, metrics: Metrics) -> None:
        super().__init__("onceward_cloud", metrics.denied)
        self.limit_rate(parts.settings.http.requests_per_s)
        self._parts = parts

    def before(self, app: ASGIApp) -> ASGIApp:
        """Look each request's token up first, since `identify` cannot wait for the database."""

        async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
            scheme, _, token = Headers(scope=scope).get("authorization", "").partition(" ")
            if scheme.lower() != "bearer":
                return await app(scope, receive, send)
            scope[_FOUND], found_at_s = await self._find(token.strip()), anyio.current_time()

            async def receive_and_check() -> Message:
                message = await receive()
                # A body can be slow to come, and the token may have been revoked meanwhile.
                if not message.get("more_body") and anyio.current_time() - found_at_s > _FRESH_S:
                    scope[_FOUND] = await self._find(token.strip())
                return message

            return await app(scope, receive_and_check, send)

        return guarded

    def identify(self, request: Request) -> tuple[Credential, Session | None] | None:
        if _FOUND not in request.scope:
            return None
        found: Operator | Refusal | None = request.scope[_FOUND]
        if isinstance(found, Refusal):
            raise found
        if found is None:
            raise self.wrong_guess(
                request, Entrance.MAIN, "This token is not valid, or is revoked."
            )
        role: Role = "admin" if found is ADMIN else "viewer" if found.read_only else "caller"
        return Credential(id=found.name, caller=f"cloud:{found.name}", role=role), None

    def csrf(self, session: Session) -> str:
        return self._parts.keys.secret("csrf", session.digest.hex())

    async def _find(self, token: str) -> Operator | Refusal | None:
        parts = self._parts
        if hmac.compare_digest(token.encode(), parts.settings.http.admin_token_file.text.encode()):
            return ADMIN
        try:
            return await parts.database.read(partial(operators.find, keys=parts.keys, token=token))
        except Refusal as refusal:
            # Its cause names the database's address, and this client may be a stranger.
            return Refusal(refusal.code, "The Cloud cannot check tokens just now.")
