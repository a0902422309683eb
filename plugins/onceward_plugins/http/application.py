"""The ASGI application: find a request's route, check who asks, decode, handle, answer.

No handler runs before its route's checks have passed.
"""

import logging
import traceback
from collections.abc import AsyncIterator
from functools import partial
from urllib.parse import quote, urlencode

import msgspec
from starlette.datastructures import FormData
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from onceward import Refusal
from onceward_plugins.http import headers, inputs
from onceward_plugins.http.access import VISITOR, Entrance, Guard, is_https
from onceward_plugins.http.calls import Call, Page, Redirect, Reply
from onceward_plugins.http.errors import HttpError, failure, not_found, with_status
from onceward_plugins.http.mounts import mount_of
from onceward_plugins.http.repeats import Repeats
from onceward_plugins.http.routes import Route, RouteTable
from onceward_plugins.http.shell import STATIC, PageShell

SIGN_IN = "/sign-in"
_SCRIPTED_FORM = "x-onceward-form"
"""The shell's script sent this form. It shows an error in place, and follows a redirect itself."""

log = logging.getLogger(__name__)


class Application:
    """What one listener serves. With `guests_only`, that is the guests' routes alone."""

    def __init__(
        self, table: RouteTable, access: Guard, shell: PageShell, *, guests_only: bool
    ) -> None:
        self._table = table
        self._access = access
        self._shell = shell
        self._guests_only = guests_only
        self._repeats = Repeats()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        routes = self._table.at(scope["path"], guests_only=self._guests_only)
        route = routes.get("GET" if request.method == "HEAD" else request.method)
        call = Call(request, self._access, self._entrance(route))
        try:
            inputs.check_head(request)
            portals = [] if self._guests_only else self._access.portals()
            call._mount = mount_of(request, portals, is_page=bool(route and route.is_page))
            # The page that turns someone away needs its stylesheet.
            if not (route and route.path == STATIC):
                await self._ask_portal(call)
            if route:
                response = self._response(call, route, await self._handle(call, route))
            else:
                response = self._without_route(call, routes)
        except Refusal as refusal:
            response = self._error(call, route, with_status(refusal))
        except Exception as error:
            # The exception's message is left out: it may quote a secret.
            frames = "".join(traceback.format_tb(error.__traceback__)).rstrip()
            log.error("%s raised %s\n%s", route, type(error).__name__, frames)
            fault = HttpError(500, "PLUGIN_FAILED", "The server failed. Its log says where.")
            response = self._error(call, route, fault)
        headers.add_to(request, route, response, framed=call._mount.portal is not None)
        await response(scope, receive, send)

    def _entrance(self, route: Route | None) -> Entrance:
        if self._guests_only:
            return Entrance.GUEST_LISTENER
        return Entrance.GUEST_ROUTE if route and route.guest else Entrance.MAIN

    async def _ask_portal(self, call: Call) -> None:
        if portal := call._mount.portal:
            call.request.scope["state"][VISITOR] = await portal.identify(call.request)

    async def _handle(self, call: Call, route: Route) -> object:
        request = call.request
        if route.roles != "anyone":
            self._identify(call, route)
            if route.path == "/" and call._session and call.role not in route.roles:
                # Signing in leads here, and so does the logo.
                for _, path, _ in self._shell.menu(call):
                    return Redirect(path)
            self._check_role(call, route)
            self._access.check_rate(request, call._entrance, call.credential)
        body = b""
        if route.method != "GET":
            body = await inputs.read_body(request, route.max_body_bytes)
            if route.is_page:
                call.form = FormData([*inputs.pairs(body)])
            if call.credential:
                # A body can be slow to come, and the credential may have been revoked meanwhile.
                await self._ask_portal(call)
                self._identify(call, route)
                self._check_role(call, route)
            if call._session:
                self._access.check_csrf(request, call._session, call.form.get("csrf"))
        if route.roles == "anyone":
            # Only now, so that unfinished requests spend nothing of a neighbour's allowance.
            self._access.check_rate(request, call._entrance, None)
        act = partial(route.handler, **inputs.arguments(route, call, body))
        return await self._repeats.once(call, body, act)

    def _identify(self, call: Call, route: Route) -> None:
        found = self._access.identify(call.request)
        if found is None:
            is_browser = route.is_page or "x-csrf-token" in call.request.headers
            advice = "Sign in again." if is_browser else "Send `Authorization: Bearer TOKEN`."
            raise HttpError(401, "UNAUTHENTICATED", advice)
        call.credential, call._session = found

    def _check_role(self, call: Call, route: Route) -> None:
        if call.role not in route.roles:
            self._access.audit_refusal("ROLE_DENIED", caller=call.caller, route=str(route))
            needed = " or ".join(route.roles)
            raise HttpError(403, "ROLE_DENIED", f"This needs the role {needed}, not {call.role}.")

    def _without_route(self, call: Call, routes: dict[str, Route]) -> Response:
        if not routes:
            raise not_found()
        if preflight := headers.preflight(call.request, routes):
            return preflight
        allowed = ", ".join(routes)
        error = HttpError(405, "METHOD_NOT_ALLOWED", f"This address takes {allowed}.")
        response = self._error(call, next(iter(routes.values())), error)
        response.headers["allow"] = allowed
        return response

    def _response(self, call: Call, route: Route, result: object) -> Response:
        if result is None:
            return Response(status_code=204)
        if isinstance(result, Redirect):
            return self._redirect(call, result)
        reply = result if isinstance(result, Reply) else Reply(result)
        if isinstance(reply.value, Page):
            return HTMLResponse(self._shell.render(call, reply.value), reply.status)
        return _reply(reply, route.media_type)

    def _redirect(self, call: Call, redirect: Redirect) -> Response:
        request = call.request
        if call._session:
            call._session.notice = redirect.notice
        response = Response(
            status_code=204 if _SCRIPTED_FORM in request.headers else 303,
            headers={"location": quote(call._mount.path(redirect.path), safe="/?&=#%:@+,")},
        )
        if call._cookie:
            response.set_cookie(
                self._access.cookie,
                *call._cookie,
                path=call._mount.prefix or "/",
                httponly=True,
                samesite="strict",
                secure=is_https(request),
            )
        return response

    def _error(self, call: Call, route: Route | None, error: HttpError) -> Response:
        request = call.request
        is_page = route.is_page if route else "text/html" in request.headers.get("accept", "")
        if not is_page or _SCRIPTED_FORM in request.headers:
            return _reply(Reply((route.error if route else failure)(error), error.status), None)
        needs_sign_in = route and route.roles != "anyone" and error.status == 401
        if needs_sign_in and request.method != "POST" and "authorization" not in request.headers:
            query = request.scope["query_string"].decode("latin-1")
            here = quote(request.scope["path"]) + (f"?{query}" if query else "")
            return self._redirect(call, Redirect(f"{SIGN_IN}?{urlencode({'next': here})}"))
        is_guest = call._entrance is not Entrance.MAIN
        page = Page("http/error.html", error=error, is_guest=is_guest)
        return HTMLResponse(self._shell.render(call, page), error.status)


def _reply(reply: Reply[object], declared_type: str | None) -> Response:
    value = reply.value
    media_type = reply.media_type or declared_type or "application/octet-stream"
    response: Response
    if isinstance(value, AsyncIterator):
        response = StreamingResponse(value, reply.status, media_type=media_type)
    elif isinstance(value, bytes):
        response = Response(value, reply.status, media_type=media_type)
    else:
        response = Response(msgspec.json.encode(value), reply.status, media_type="application/json")
    if reply.filename:
        name = quote(reply.filename, safe="")
        response.headers["content-disposition"] = f"attachment; filename*=UTF-8''{name}"
    return response
