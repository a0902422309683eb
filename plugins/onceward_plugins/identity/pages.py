"""The registration, dashboard and admin pages.

They are clients of the routes, so a page can do no more than its credential.
"""

from pathlib import Path

from onceward_plugins.http import Page, Web
from onceward_plugins.identity.api.routes import ADMIN, PANEL


def register(web: Web) -> None:
    web.add_assets("identity", Path(__file__).parent)
    web.add_page("GET", "/identity/register.html", _register, roles=PANEL)
    web.add_page("GET", "/identity/dashboard.html", _dashboard, roles=PANEL)
    web.add_page("GET", "/identity/admin.html", _admin, roles=ADMIN)
    web.add_navigation("People", "/identity/admin.html", order=50)


async def _register() -> Page:
    return Page("identity/register.html")


async def _dashboard() -> Page:
    return Page("identity/dashboard.html")


async def _admin() -> Page:
    return Page("identity/admin.html")
