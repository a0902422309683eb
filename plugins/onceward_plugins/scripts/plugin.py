"""The `scripts` plugin's entry point.

It watches approved scripts, so that a change pauses them before anyone asks for a run.
"""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import count
from typing import Any

import anyio

from onceward import (
    Binding,
    Capability,
    Finding,
    Host,
    Observation,
    Service,
    StorageError,
    Target,
    hookimpl,
)
from onceward_plugins.console import GrantedElsewhere
from onceward_plugins.http import Web
from onceward_plugins.scripts import sources
from onceward_plugins.scripts.approvals import MIGRATIONS
from onceward_plugins.scripts.controls import Controls
from onceward_plugins.scripts.findings import PAUSED, findings
from onceward_plugins.scripts.pages import Pages
from onceward_plugins.scripts.routes import Routes
from onceward_plugins.scripts.runs import RUN_BINDING, RUN_SCRIPT, Runner
from onceward_plugins.scripts.settings import ScriptSettings
from onceward_plugins.scripts.wording import ScriptWording

onceward_api = 1

_WATCH_S = 1.0
_ENTITY_ROUNDS = 30
"""Home Assistant is asked this seldom, unless it hints at a change."""


class Scripts(Service[ScriptSettings]):
    """Registers the runner, routes and pages, and reads the approved scripts again and again."""

    settings_type = ScriptSettings
    migrations = MIGRATIONS
    reloadable = ("folder",)
    after = ("http",)

    def __init__(self, host: Host, settings: ScriptSettings) -> None:
        super().__init__(host, settings)
        runner = host.add_adapter(lambda own: Runner(own, host, settings))
        self._library = runner.library
        self._hinted = True
        self._counts = {"approvals": 0.0, "paused_approvals": 0.0}
        self._library.provider.watch(status=self._hint, topology=self._hint, observation=self._seen)
        web = host.find(Web)
        Controls(host, runner, web)
        host.contribute(ScriptWording())
        host.contribute(PAUSED)
        # Only an approval lets a script run, so any other grant would look valid and do nothing.
        advice = "To let someone run a script, approve it on its own page."
        host.contribute(GrantedElsewhere(RUN_SCRIPT.id, advice, runner.why_not_in_pass))
        if web:
            Routes(host, web, runner)
            Pages(host, web, self._library)

    async def start(self) -> None:
        await self._library.approvals.load()
        await self._library.refresh()

    async def run(self) -> None:
        for number in count():
            ask_provider, self._hinted = self._hinted or number % _ENTITY_ROUNDS == 0, False
            with suppress(StorageError):  # Nothing runs meanwhile, and the next round tries again.
                await self._look(ask_provider)
            await anyio.sleep(_WATCH_S)

    async def reloaded(self) -> None:
        self._library.settings = self.settings
        await self._look(ask_provider=False)

    async def findings(self, *, probe: bool) -> Iterable[Finding]:
        return await findings(self._library, probe=probe)

    def gauges(self) -> Mapping[str, float]:
        return self._counts

    def _hint(self) -> None:
        self._hinted = True

    def _seen(self, target: Target, _: Observation) -> None:
        if target.name in self._library.approvals.current:
            self._hint()

    async def _look(self, ask_provider: bool) -> None:
        library = self._library
        await library.refresh()
        standing = await library.approvals.standing()
        for approval in standing:
            in_reach = ask_provider or not sources.is_entity(approval.name)
            if in_reach:
                await library.read(approval.name)
        paused = sum(each.paused_at_ms is not None for each in standing)
        self._counts = {"approvals": len(standing), "paused_approvals": paused}


@hookimpl
def register_capabilities() -> list[Capability[Any]]:
    return [RUN_SCRIPT]


@hookimpl
def register_bindings() -> list[Binding[Any]]:
    return [RUN_BINDING]


@hookimpl
def register_service() -> type[Scripts]:
    return Scripts
