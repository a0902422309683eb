"""A plugin that knows nothing of prefixes, and writes every kind of address from the root."""

from pathlib import Path

from onceward import Service, hookimpl
from onceward_plugins.http import Page, Redirect, Web

onceward_api = 1
TYPED = """<a href="/typed"> src=/typed action='/typed'"""


class Rooted(Service):
    needs = ("http",)

    def __init__(self, host, settings):
        super().__init__(host, settings)
        web = host.need(Web)
        web.add_assets("rooted", Path(__file__).parent)
        web.add_page("GET", "/rooted", self.show, roles=("admin",))
        web.add_page("POST", "/rooted", self.change, roles=("admin",))

    async def show(self) -> Page:
        return Page("rooted/page.html", typed=TYPED)

    async def change(self) -> Redirect:
        return Redirect("/rooted?done#end", "Changed.")


@hookimpl
def register_service():
    return Rooted
