"""Every route of every built-in plugin, tried by everyone. The route table drives it."""

import re

import pytest

from tests.http.everything import everything
from tests.http.samples import sign_in
from tests.support.web import ADMIN_TOKEN

pytestmark = pytest.mark.anyio

ROLES = ("admin", "viewer", "kiosk", "caller", "pass-manager")
PUBLIC = {"GET /healthz", "GET /readyz", "GET /openapi.json", "GET /sign-in", "POST /sign-in"}
GUEST = {
    "GET /guest",
    "POST /guest/pass",
    "POST /guest/presses",
    "POST /guest/jobs",
    "POST /guest/consent",
    "GET /static/{plugin}/{name}",
}
CALLER = {
    "POST /v1/jobs",
    "GET /v1/jobs/{job_id:path}",
    "POST /v1/dry-runs",
    "GET /v1/me/targets",
    "GET /v1/consents",
    "GET /v1/consents/{consent_id}",
    "POST /mcp",
    "POST /v1/scripts/{name}/runs",
    "POST /sign-out",
}
KIOSK = {
    "GET /devices",
    "GET /identity/chore-assignments",
    "GET /identity/dashboard.html",
    "GET /identity/device-access",
    "GET /identity/people/{person_id}/chore-assignments",
    "GET /identity/people/{person_id}/photo",
    "GET /identity/presence",
    "GET /identity/register.html",
    "GET /identity/register/preview",
    "GET /identity/resolve",
    "GET /identity/weather",
    "POST /identity/presence/manual",
    "POST /identity/register",
    "POST /identity/register/guest",
    "POST /identity/register/photo",
}


def address(route):
    return re.sub(r"\{\w+\}", "1", route.template)


async def ask(client, route):
    # With this header, a page reports its refusal as JSON instead of leading to the sign-in.
    return await client.request(route.method, address(route), headers={"x-onceward-form": "1"})


async def test_each_route_admits_its_roles_and_nobody_else(tmp_path):
    async with everything(tmp_path) as site:
        bearers = {role: await site.client(role) for role in ROLES}
        revoked = await site.client("admin", "gone")
        await site.host.ask("tokens.revoke", object, name="gone")
        routes = [route for route in site.web._table if route.roles != "anyone"]
        assert len(routes) > 60
        for route in routes:
            assert (await ask(site.anonymous, route)).status_code == 401, route
            assert (await ask(revoked, route)).status_code in (401, 429), route
            for role, client in bearers.items():
                answer = await ask(client, route)
                if role in route.roles:
                    assert answer.status_code not in (401, 403, 405, 500), (route, role)
                else:
                    assert answer.status_code == 403, (route, role)


async def test_no_route_takes_a_change_on_a_cookie_alone(tmp_path):
    async with everything(tmp_path) as site:
        browser = await sign_in(site, ADMIN_TOKEN)
        for route in site.web._table:
            if route.method != "GET" and route.roles != "anyone":
                assert (await ask(browser, route)).status_code == 403, route


async def test_the_guest_listener_serves_no_other_route_even_to_the_admin(tmp_path):
    async with everything(tmp_path) as site:
        admin = site.connect(ADMIN_TOKEN, site.web._listeners["guest_listen"].url)
        for route in site.web._table:
            if not route.guest:
                assert (await ask(admin, route)).status_code == 404, route


async def test_whatever_is_open_to_more_than_the_owner_is_listed_here(tmp_path):
    """The other tests trust each route's own declaration. This one reviews the declarations."""
    async with everything(tmp_path) as site:
        routes = list(site.web._table)

    def open_to(role):
        return {str(route) for route in routes if route.roles != "anyone" and role in route.roles}

    def changes(names):
        return {name for name in names if not name.startswith("GET ")}

    assert {str(route) for route in routes if route.guest} == GUEST
    assert {str(route) for route in routes if route.roles == "anyone"} == GUEST | PUBLIC
    assert open_to("caller") == CALLER
    assert open_to("kiosk") == CALLER | KIOSK
    of_passes = {str(route) for route in routes if route.path.startswith("/v1/passes")}
    assert open_to("pass-manager") == of_passes - {"POST /v1/passes/{pass_id}/dismissal"}
    assert changes(open_to("viewer")) == {"POST /sign-out"}
