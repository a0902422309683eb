"""The controls through which `onceward scripts` reaches the gateway."""

from typing import Any

from onceward import Host, Receipt, Refusal
from onceward_plugins.scripts.read_back import ReadBack, read_back
from onceward_plugins.scripts.runs import Name, Run, RunId, Runner
from onceward_plugins.scripts.typed_terms import TypedTerms
from onceward_plugins.scripts.views import Script

_OWNER = "command"
_ADMIN = "api:admin"


class Controls:
    """Registers one control for each subcommand."""

    def __init__(self, host: Host, runner: Runner) -> None:
        self._host = host
        self._runner = runner
        self._library = runner.library
        host.add_control("scripts.list", self._library.all)
        host.add_control("scripts.show", self._library.show)
        host.add_control("scripts.approve", self.approve)
        host.add_control("scripts.revoke", self.revoke)
        host.add_control("scripts.run", self.run)
        host.add_control("scripts.read_back", self.read_back)

    async def approve(self, name: str, typed: TypedTerms) -> Script:
        terms = typed.terms(await self._library.show(name), self._host.time_zone)
        return await self._library.approve(name, terms, _OWNER)

    async def revoke(self, name: str) -> None:
        await self._library.revoke(name, _OWNER)

    async def run(self, name: Name, run_id: RunId) -> Run:
        async def send(**job: Any) -> Receipt:
            return await self._host.ask("send", Receipt, job=job)

        if not self._host.has_control("send"):
            raise Refusal("NOT_SUPPORTED", f"A command runs as {_ADMIN}. Add [plugins.http].")
        return await self._runner.run_as(_ADMIN, name, run_id, send)

    async def read_back(self, name: str) -> list[ReadBack]:
        return await read_back(self._library, name)
