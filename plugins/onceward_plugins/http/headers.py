"""The headers that every answer carries, and those for other origins (CORS).

A browser is told to load nothing from outside, keep nothing and share nothing. Only a portal may
put a page in a frame.
"""

from collections.abc import Mapping
from email.utils import formatdate

from starlette.requests import Request
from starlette.responses import Response

from onceward_plugins.http.routes import Route

_POLICY = (
    b"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data: blob:; "
    b"connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors "
)
_ALWAYS = (
    (b"cache-control", b"no-store"),
    (b"x-content-type-options", b"nosniff"),
    # With `no-referrer`, a form's `Origin` would read null.
    (b"referrer-policy", b"same-origin"),
)


def add_to(request: Request, route: Route | None, response: Response, *, framed: bool) -> None:
    """Add the headers that every answer carries, and those that its status or route needs."""
    policy = (b"content-security-policy", _POLICY + (b"'self'" if framed else b"'none'"))
    response.raw_headers.extend((*_ALWAYS, policy, (b"date", formatdate(usegmt=True).encode())))
    if response.status_code == 401:
        response.headers["www-authenticate"] = "Bearer"
    elif response.status_code in (429, 503):
        response.headers["retry-after"] = "6"
    if route:
        _allow_origin(request, route, response)


def preflight(request: Request, routes: Mapping[str, Route]) -> Response | None:
    """The answer to a browser that asks for another origin, which can only use a bearer token."""
    route = routes.get(request.headers.get("access-control-request-method", ""))
    if request.method != "OPTIONS" or route is None:
        return None
    response = Response(status_code=204)
    if _allow_origin(request, route, response):
        response.headers["access-control-allow-methods"] = route.method
        response.headers["access-control-allow-headers"] = "authorization, content-type"
        response.headers["access-control-max-age"] = "600"
    return response


def _allow_origin(request: Request, route: Route, response: Response) -> bool:
    origin = request.headers.get("origin")
    if origin is None or origin not in route.origins():
        return False
    response.headers["access-control-allow-origin"] = origin
    response.headers["vary"] = "origin"
    return True
