"""The controls through which `onceward scripts` reaches the gateway."""

from onceward import Host, Refusal
from onceward_plugins.http import Web
from onceward_plugins.scripts.read_back import ReadBack, read_back
from onceward_plugins.scripts.runs import Name, Run, RunId, Runner
from onceward_plugins.scripts.typed_terms import TypedTerms
from onceward_plugins.scripts.views import Script

_OWNER = "command"
_ADMIN = "api:admin"


class Controls:
    """Registers one control for each subcommand."""

    def __init__(self, host: Host, runner: Runner, web: Web | None) -> None:
        self._web = web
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
        if self._web is None:
            raise Refusal("NOT_SUPPORTED", f"A command runs as {_ADMIN}. Add [plugins.http].")
        return await self._runner.run_as(_ADMIN, name, run_id, self._web.submit_as_admin)

    async def read_back(self, name: str) -> list[ReadBack]:
        return await read_back(self._host, self._library, name)
