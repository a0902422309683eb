"""The `passes` plugin's entry point. `[plugins.http]` enables it."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from onceward import (
    Capability,
    Finding,
    Host,
    Observation,
    Service,
    Target,
    Transaction,
    hookimpl,
)
from onceward_plugins.passes import findings, notices, store
from onceward_plugins.passes.controls import Controls
from onceward_plugins.passes.first_pass import FirstPass
from onceward_plugins.passes.guest import GuestPage
from onceward_plugins.passes.pages import Pages
from onceward_plugins.passes.parts import Parts
from onceward_plugins.passes.plugin_api import GuestPasses
from onceward_plugins.passes.routes import Routes
from onceward_plugins.passes.settings import PassSettings
from onceward_plugins.passes.wording import PassWording
from onceward_plugins.timeline import SlotHolders

onceward_api = 1


class PassService(Service[PassSettings]):
    """Starts the plugin's parts, and tells them of reloads, restores and returning locks."""

    settings_type = PassSettings
    migrations = store.MIGRATIONS
    reloadable = ("locks", "code_length", "retry_s", "managers")
    needs = ("http",)

    def __init__(self, host: Host, settings: PassSettings) -> None:
        super().__init__(host, settings)
        self._parts = parts = Parts(host, lambda: self.settings)
        parts.web.add_assets("passes", Path(__file__).parent)
        routes = Routes(parts)
        routes.register()
        Pages(parts, routes).register()
        GuestPage(parts).register()
        Controls(parts)
        host.add_policy(parts.locks.keep_others_out)
        host.add_obstacle_check(parts.locks.reader.wrong_kind)
        host.contribute(GuestPasses(parts))
        host.contribute(FirstPass(parts))
        host.contribute(PassWording(host, parts.passes))
        host.contribute(notices.CODES)
        host.contribute(notices.first_uses(host, parts.passes))
        host.contribute(SlotHolders(parts.codes.holder))
        for provider in host.providers.values():
            provider.watch(
                status=self._reconnected,
                topology=parts.scheduler.look_again,
                observation=self._observed,
            )
        self._offline: set[str | None] = set()

    @classmethod
    def check_settings(
        cls,
        settings: PassSettings,
        capabilities: Mapping[str, Capability[Any]],
        adapter_types: Mapping[str, str],
    ) -> None:
        for index, lock in enumerate(settings.locks):
            if (adapter := lock.target.partition("/")[0]) not in adapter_types:
                raise ValueError(f"locks[{index}].target: there is no [adapters.{adapter}].")
        for name, listed in settings.managers.items():
            if not listed.names:
                raise ValueError(f"managers.{name}: list some targets or locks.")

    async def start(self) -> None:
        await self.host.write(self._parts.locks.declare)
        await self.host.write(self._parts.managers.declare)

    async def run(self) -> None:
        await self._parts.scheduler.run()

    async def reloaded(self) -> None:
        await self.host.write(self._parts.managers.declare)
        self._parts.locks.reader.recognise_again()
        await self._parts.locks.resolve()
        self._parts.scheduler.look_again()

    def restored(self, tx: Transaction) -> None:
        # The core has suspended each pass's grant set. What is left is to distrust the slots.
        for code in store.open_codes(tx):
            store.move(tx, code, "restored")

    async def findings(self, *, probe: bool) -> Iterable[Finding]:
        parts, now_ms = self._parts, self.host.clock.now_ms()
        if probe:
            await parts.locks.resolve()
            for lock in parts.locks.reserved:
                await parts.locks.survey(lock, refresh=False)
        passes = await self.host.read(parts.passes.all)
        found = [
            *findings.about_passes(self.host, parts.locks, passes),
            *findings.about_locks(await parts.lock_views()),
        ]
        if (warning := parts.link_warning) and any(not each.is_over(now_ms) for each in passes):
            detail, _, advice = warning.partition(". ")
            found.append(Finding("warning", "Guest links", f"{detail}.", advice))
        return found

    def gauges(self) -> Mapping[str, float]:
        return self._parts.scheduler.figures

    def _reconnected(self) -> None:
        self._parts.locks.reader.recognise_again()
        self._parts.scheduler.look_again()

    def _observed(self, target: Target, seen: Observation) -> None:
        """A lock that is back may have a code to clear, and one that has left cannot be read."""
        if target.traits.kind == "lock" and seen.available == (target.id in self._offline):
            self._offline ^= {target.id}
            self._parts.scheduler.look_again()


@hookimpl
def register_service() -> type[PassService]:
    return PassService
