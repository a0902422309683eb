"""One gateway: the core's pieces, and the adapters and services that it constructs and starts.

A part that fails is named and loses all that it registered, and the rest keep working.
"""

import logging
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from datetime import tzinfo
from pathlib import Path
from typing import Any, Literal, TypeVar

import anyio
import apsw
from anyio.abc import TaskGroup

from onceward.authority import pins
from onceward.authority.grants import Grants
from onceward.authority.tables import GrantTables
from onceward.callbacks import contained, describe_fault, log_fault
from onceward.clock import Clock
from onceward.config.setup import Configured, Setup, policy_failure
from onceward.errors import ConfigError, OncewardError, PluginMistake
from onceward.jobs.consents import Consents
from onceward.jobs.pipeline import Pipeline
from onceward.jobs.registry import Registry
from onceward.model.health import Finding, Health, Status
from onceward.model.provider import Provider
from onceward.plugins.hosts import AdapterHost, Host, PartHost
from onceward.plugins.loading import DEADLINE_S, Plugin
from onceward.plugins.parts import Adapter, Part, Service
from onceward.registered import RegisteredByName, on_withdrawal
from onceward.store.boundary import Boundary
from onceward.store.database import Database
from onceward.store.refusals import RefusalLog

AnyAdapter = TypeVar("AnyAdapter", bound=Adapter[Any])

log = logging.getLogger("onceward")


class Gateway:
    """What is behind every host. `lifecycle` calls `migrate`, `construct` and `start` in turn."""

    def __init__(
        self,
        setup: Setup,
        database: Database,
        clock: Clock,
        jobs: TaskGroup,
        diagnose: Callable[["Gateway", bool], Awaitable[list[Finding]]],
        *,
        serving: bool,
    ) -> None:
        self.setup = setup
        self.database = database
        self.clock = clock
        self.serving = serving
        """False while it is open only to answer one command."""
        parts = {name: each.parts for name, each in setup.catalogue.loaded.items() if each.parts}
        self.boundary = Boundary(database._connection, database.keys, parts)
        self.refusals = RefusalLog(database)
        bindings = {
            (binding.capability, binding.adapter): binding
            for plugin in setup.catalogue.working
            for binding in plugin.bindings
        }
        self.registry = Registry(setup.capabilities, bindings, self.refusals.add)
        self.grant_tables = GrantTables(
            database.keys, setup.capabilities, self.registry.providers, setup.catalogue.claims
        )
        self.grants = Grants(self.grant_tables, clock)
        self.consents = Consents(self.registry, database, clock)
        self.pipeline = Pipeline(self.registry, database, clock, jobs)
        self.hosts: dict[Part[Any], PartHost] = {}
        """Every working part, in starting order."""
        self.services: RegisteredByName[Service[Any]] = RegisteredByName("service")
        self.faults: list[Status] = []
        self.restart: anyio.Event | None = None
        """Set it for a restart. It is None unless something waits to do one."""
        self.undone = ""
        """What to tell the owner, if their last change kept the gateway from starting."""
        self._diagnose = diagnose

    @property
    def time_zone(self) -> tzinfo:
        return self.setup.time_zone

    @property
    def data_dir(self) -> Path:
        return self.setup.data_dir

    @property
    def config_path(self) -> Path:
        return self.setup.path

    def may_add_policy(self, name: str) -> bool:
        plugin = self.setup.catalogue.loaded.get(name)
        return not plugin or plugin.is_policy

    def migrate(self) -> None:
        for plugin in self.setup.catalogue.working:
            for part, owner in ((plugin.adapter, "adapter"), (plugin.service, "plugin")):
                if part and part.migrations:
                    try:
                        self.boundary.migrate(
                            plugin.name, f"{owner} {plugin.name}", part.migrations
                        )
                    except (apsw.SQLError, apsw.ConstraintError, PluginMistake) as error:
                        plugin.fault = f"its migration failed: {error}"

    def construct(self) -> None:
        for name, configured in self.setup.adapters.items():
            self._construct_adapter(name, configured)
        for name, configured in self.setup.services.items():
            self._construct_service(name, configured)

    async def start(self) -> None:
        for part, host in list(self.hosts.items()):
            if host._registrant.withdrawn:
                continue
            with self._starting(host):
                if isinstance(part, Service):
                    self._check_needs(part.needs)
                with anyio.move_on_after(self._plugin_of(host).deadline_s) as scope:
                    await part.start()
                if scope.cancelled_caught:
                    raise PluginMistake(f"it did not start within {DEADLINE_S:g} s")

    def add_adapter(
        self, name: str, type: str, kind: str, build: Callable[[AdapterHost], AnyAdapter]
    ) -> AnyAdapter:
        if name in self.registry.adapters:
            raise ConfigError(
                f"The plugin {name} needs its name for itself. Rename [adapters.{name}]."
            )
        host = self._adapter_host(name, type, kind)
        # A service's own adapter goes down with the service.
        on_withdrawal(host._registrant.withdraw)
        return self._install_adapter(host, build)

    def note_link(self, kind: str, **details: Any) -> None:
        """Audit when the gateway began or ceased to watch."""
        if self.serving:
            self.database.write(lambda tx: tx._append("links", kind, details))

    def health(self) -> Health:
        parts = [
            Status(
                name=host.name,
                role="adapter" if isinstance(host, AdapterHost) else "service",
                type=host.provider.type if isinstance(host, AdapterHost) else host.name,
                ready=host._ready,
                detail=host._detail,
            )
            for host in self.hosts.values()
            if not isinstance(host, AdapterHost) or host.name in self.setup.adapters
        ]
        detail = ""
        if self.database.failure:
            detail = self.database.failure.detail
        elif not any(part.ready for part in parts if part.role == "adapter"):
            detail = "No adapter is connected."
        return Health(
            ready=not detail,
            detail=detail,
            clock_in_doubt=self.clock.in_doubt,
            parts=(*parts, *self.faults),
        )

    async def findings(self, *, probe: bool) -> list[Finding]:
        return await self._diagnose(self, probe)

    def gauges(self) -> dict[str, float]:
        return {
            f"{name}_{gauge}": value
            for name, service in self.services.items()
            for gauge, value in service.gauges().items()
        }

    def _adapter_host(self, name: str, type: str, kind: str) -> AdapterHost:
        providers = self.registry.providers
        provider = providers[name] = Provider(name, type, kind or type)
        provider.watch(topology=lambda: self.database.write(lambda tx: pins.settle(tx, providers)))
        return AdapterHost(self, provider)

    def _install_adapter(
        self, host: AdapterHost, build: Callable[[AdapterHost], AnyAdapter]
    ) -> AnyAdapter:
        with host._registrant.registering():
            on_withdrawal(host.provider._forget)
            adapter = build(host)
            self.registry.adapters.add(host.name, adapter)
            self._enlist(adapter, host)
        return adapter

    def _enlist(self, part: Part[Any], host: PartHost) -> None:
        self.hosts[part] = host
        on_withdrawal(lambda: self.hosts.pop(part))

    def _construct_adapter(self, name: str, configured: Configured) -> None:
        plugin, kind = configured.plugin, configured.plugin.adapter
        # If it fails, services that name it still find a provider, which is never ready.
        host = self._adapter_host(name, plugin.name, kind.kind if kind else "")
        if plugin.fault or not kind:
            self._fail(host, str(plugin.fault))
            return
        with self._starting(host):
            self._install_adapter(host, lambda host: kind(host, configured.settings))

    def _construct_service(self, name: str, configured: Configured) -> None:
        plugin, host = configured.plugin, Host(self, name, name)
        if plugin.fault:
            self._fail(host, plugin.fault)
        elif plugin.service:
            with self._starting(host):
                self._check_needs(plugin.service.needs)
                service = plugin.service(host, configured.settings)
                self.services.add(name, service)
                self._enlist(service, host)

    def _check_needs(self, needs: tuple[str, ...]) -> None:
        for needed in needs:
            if self.setup.services[needed].plugin.fault:
                raise PluginMistake(f"it needs {needed}, which failed")

    def _plugin_of(self, host: PartHost) -> Plugin:
        own = isinstance(host, AdapterHost) and host.name in self.setup.adapters
        return (self.setup.adapters if own else self.setup.services)[host.name].plugin

    @contextmanager
    def _starting(self, host: PartHost) -> Iterator[None]:
        """Run a part's constructor or `start`. Only an `OncewardError` stops the whole gateway."""
        try:
            with host._registrant.registering(), contained():
                yield
        except OncewardError:
            raise
        except Exception as error:
            if not isinstance(error, PluginMistake):
                log_fault(host.name, error)
            self._fail(host, describe_fault("starting it", error))

    def _fail(self, host: PartHost, fault: str) -> None:
        name, plugin = host.name, self._plugin_of(host)
        if isinstance(host, Host):
            plugin.fault = fault
            if plugin.is_policy:
                problem = policy_failure(plugin)
                raise ConfigError(f"{self.setup.path}: plugins.{name}: {problem}") from None
        host._registrant.withdraw()
        log.error("%s is not running: %s", name, fault)
        role: Literal["service", "adapter"] = "service" if isinstance(host, Host) else "adapter"
        self.faults.append(
            Status(name=name, role=role, type=plugin.name, ready=False, detail=fault)
        )
