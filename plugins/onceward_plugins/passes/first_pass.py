"""The overview's way to a first pass. It shows only while the gateway holds none."""

from onceward_plugins.console import Card, Panel
from onceward_plugins.passes import store
from onceward_plugins.passes.parts import Parts
from onceward_plugins.passes.settings_form import known_locks
from onceward_plugins.wording import Words


class FirstPass(Panel):
    name = "passes"

    def __init__(self, parts: Parts) -> None:
        self._parts = parts

    async def show(self, words: Words) -> Card | None:
        host = self._parts.host
        if await host.read(store.names):
            return None
        needs_slots = not self._parts.settings().locks and bool(known_locks(host))
        return Card(
            title="Your first guest",
            text="A pass is a link, and if you like a door code, that stops working by itself.",
            template="passes/first_pass.html",
            data=needs_slots,
        )
