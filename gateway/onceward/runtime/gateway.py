"""The parts of one gateway, put together. A part that fails is named, and the rest keep working."""

import logging
from collections.abc import Awaitable, Callable
from datetime import tzinfo
from pathlib import Path
from typing import Any, TypeVar

import anyio
import apsw
from anyio.abc import TaskGroup

from onceward.authority import pins
from onceward.authority.grants import Grants
from onceward.callbacks import contained, log_fault
from onceward.clock import Clock
from onceward.config.setup import Configured, Setup, policy_failure
from onceward.errors import ConfigError, OncewardError
from onceward.jobs.pipeline import Pipeline
from onceward.jobs.registry import Registry
from onceward.model.health import Finding, Health, Status
from onceward.model.provider import Provider
from onceward.plugins.hosts import AdapterHost, Host, PartHost
from onceward.plugins.loading import DEADLINE_S, Plugin
from onceward.plugins.parts import Adapter, Part, Service
from onceward.store.database import Database
from onceward.store.migrations import migrate
from onceward.store.refusals import RefusalLog

AnyAdapter = TypeVar("AnyAdapter", bound=Adapter[Any])

log = logging.getLogger("onceward")


class Gateway:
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
        self.refusals = RefusalLog(database)
        bindings = {
            (binding.capability, binding.adapter): binding
            for plugin in setup.catalogue.working
            for binding in plugin.bindings
        }
        self.registry = Registry(setup.capabilities, bindings, self.refusals.add)
        self.grants = Grants(database.keys, clock, setup.capabilities, self.registry.providers)
        self.pipeline = Pipeline(self.registry, database, clock, jobs)
        self.hosts: dict[Part[Any], PartHost] = {}
        """Every working part, in starting order."""
        self.services: dict[str, Service[Any]] = {}
        self.faults: list[Status] = []
        self._diagnose = diagnose

    @property
    def time_zone(self) -> tzinfo:
        return self.setup.time_zone

    @property
    def data_dir(self) -> Path:
        return self.setup.data_dir

    def may_add_policy(self, name: str) -> bool:
        plugin = self.setup.catalogue.loaded.get(name)
        return not plugin or plugin.is_policy

    def migrate(self, connection: apsw.Connection) -> None:
        for plugin in self.setup.catalogue.working:
            for part, owner in ((plugin.adapter, "adapter"), (plugin.service, "plugin")):
                if part and part.migrations:
                    try:
                        migrate(connection, f"{owner} {plugin.name}", part.migrations)
                    except (apsw.SQLError, apsw.ConstraintError) as error:
                        plugin.fault = f"its migration failed: {error}"

    def construct(self) -> None:
        for name, configured in self.setup.adapters.items():
            self._construct_adapter(name, configured)
        for name, configured in self.setup.services.items():
            self._construct_service(name, configured)

    async def start(self) -> None:
        for part, host in list(self.hosts.items()):
            is_adapter = isinstance(part, Adapter)
            try:
                if not is_adapter:
                    self._check_needs(self.setup.services[host.name])
                with (
                    anyio.fail_after(self._plugin_of(host.name, is_adapter).deadline_s),
                    contained(),
                ):
                    await part.start()
            except OncewardError:
                raise
            except Exception as error:
                late = isinstance(error, TimeoutError)
                self._fail(
                    host.name,
                    is_adapter,
                    f"it did not start within {DEADLINE_S:g} s"
                    if late
                    else _raised(host.name, error),
                )

    def add_adapter(
        self, name: str, type: str, kind: str, build: Callable[[AdapterHost], AnyAdapter]
    ) -> AnyAdapter:
        if name in self.registry.adapters:
            raise ConfigError(
                f"The plugin {name} needs its name for itself. Rename [adapters.{name}]."
            )
        host = self._adapter_host(name, type, kind)
        adapter = self.registry.adapters[name] = build(host)
        self.hosts[adapter] = host
        return adapter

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

    def _construct_adapter(self, name: str, configured: Configured) -> None:
        plugin, kind = configured.plugin, configured.plugin.adapter
        if plugin.fault or not kind:
            # Services that name it still find a provider, which is never ready.
            self._adapter_host(name, plugin.name, "")
            self._fail(name, True, str(plugin.fault))
            return
        try:
            self.add_adapter(
                name, plugin.name, kind.kind, lambda host: kind(host, configured.settings)
            )
        except OncewardError:
            raise
        except Exception as error:
            self._fail(name, True, _raised(name, error))

    def _construct_service(self, name: str, configured: Configured) -> None:
        plugin = configured.plugin
        if plugin.fault:
            self._fail(name, False, plugin.fault)
        elif plugin.service:
            host = Host(self, name)
            try:
                self._check_needs(configured)
                service = plugin.service(host, configured.settings)
            except OncewardError:
                raise
            except Exception as error:
                host._withdraw()
                self._fail(name, False, _raised(name, error))
            else:
                self.services[name] = service
                self.hosts[service] = host

    def _check_needs(self, configured: Configured) -> None:
        service = configured.plugin.service
        for needed in service.needs if service else ():
            if self.setup.services[needed].plugin.fault:
                raise LookupError(f"it needs {needed}, which failed")

    def _plugin_of(self, name: str, is_adapter: bool) -> Plugin:
        own = is_adapter and name in self.setup.adapters
        return (self.setup.adapters if own else self.setup.services)[name].plugin

    def _withdraw(self, name: str, is_adapter: bool) -> None:
        """Take back what a part had registered, so that no job or command reaches it."""
        registry = self.registry
        # A service may be an adapter under its own name.
        owns_adapter = is_adapter or name not in self.setup.adapters
        for part, host in list(self.hosts.items()):
            if host.name == name and (
                owns_adapter if isinstance(part, Adapter) else not is_adapter
            ):
                del self.hosts[part]
                host._withdraw()
        if not is_adapter:
            self.services.pop(name, None)
        if owns_adapter and (provider := registry.providers.get(name)):
            registry.adapters.pop(name, None)
            provider.ready = False
            provider._replace((), {})
            provider.loaded = False

    def _fail(self, name: str, is_adapter: bool, fault: str) -> None:
        plugin = self._plugin_of(name, is_adapter)
        if not is_adapter:
            plugin.fault = fault
            if plugin.is_policy:
                raise ConfigError(f"{self.setup.path}: plugins.{name}: {policy_failure(plugin)}")
        self._withdraw(name, is_adapter)
        log.error("%s is not running: %s", name, fault)
        self.faults.append(
            Status(
                name=name,
                role="adapter" if is_adapter else "service",
                type=plugin.name,
                ready=False,
                detail=fault,
            )
        )


def _raised(name: str, error: Exception) -> str:
    log_fault(name, error)
    return f"starting it raised {type(error).__name__}: {error}"
