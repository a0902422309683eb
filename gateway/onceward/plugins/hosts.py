"""The hosts: what an adapter or a service is handed, as its only way into the gateway.

No adapter's `invoke` is among it, and every transaction is held to the plugin's own tables.
"""

import logging
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping
from datetime import tzinfo
from pathlib import Path
from typing import Any, Protocol, TypeVar

import msgspec

from onceward.authority.grants import Grants
from onceward.authority.targets import find, resolve
from onceward.callbacks import notify
from onceward.calls import Handler
from onceward.clock import Clock
from onceward.errors import ConfigError, PluginMistake, Refusal
from onceward.jobs.allowance import Allowance, allowance
from onceward.jobs.consents import Consents
from onceward.jobs.fit import check_fit
from onceward.jobs.history import History
from onceward.jobs.obstacles import obstacles
from onceward.jobs.pipeline import Pipeline
from onceward.jobs.preview import preview
from onceward.jobs.registry import (
    GrantCheck,
    ObstacleCheck,
    OnFinal,
    Policy,
    ReceiptListener,
    Registry,
    Sender,
)
from onceward.jobs.source import Source
from onceward.jobs.unusable import unusable
from onceward.model.capability import Capability
from onceward.model.grant import StoredGrantSet
from onceward.model.health import Finding, Health
from onceward.model.job import Preview, Receipt, Request
from onceward.model.provider import Located, Provider
from onceward.model.target import Observation, Target
from onceward.registered import Registrant
from onceward.store.boundary import Boundary
from onceward.store.database import Database
from onceward.store.transaction import Transaction

T = TypeVar("T")
AnyAdapter = TypeVar("AnyAdapter", bound=Sender)

log = logging.getLogger("onceward")


class _NotRunning(PluginMistake, LookupError):
    pass


class Runtime(Protocol):
    """What a host needs of the running gateway, which is built in the layer above."""

    boundary: Boundary
    clock: Clock
    consents: Consents
    database: Database
    grants: Grants
    pipeline: Pipeline
    registry: Registry
    serving: bool

    @property
    def services(self) -> Mapping[str, object]: ...

    @property
    def time_zone(self) -> tzinfo: ...

    @property
    def data_dir(self) -> Path: ...

    @property
    def config_path(self) -> Path: ...

    def may_add_policy(self, name: str) -> bool: ...

    def add_adapter(
        self, name: str, type: str, kind: str, build: Callable[["AdapterHost"], Any]
    ) -> Any: ...

    def note_link(self, kind: str, **details: Any) -> None: ...

    def health(self) -> Health: ...

    async def findings(self, *, probe: bool) -> list[Finding]: ...

    def gauges(self) -> dict[str, float]: ...


class PartHost:
    """What adapters and services both get."""

    def __init__(self, gateway: Runtime, name: str, plugin: str) -> None:
        self.name = name
        self._plugin = plugin
        self.clock = gateway.clock
        self._gateway = gateway
        self._ready = False
        self._detail = "starting"
        self._registrant = Registrant()

    def write(self, work: Callable[[Transaction], T]) -> Awaitable[T]:
        """Run `work` in the next commit, awaited or not. Awaiting may raise `StorageError`.

        It runs on the event loop, so keep it short, and change memory only in `tx.after_commit`.
        """
        return self._gateway.database.write(self._own(work))

    def write_later(self, work: Callable[[Transaction], object]) -> None:
        """Let `work` ride on a commit within the next second. A crash or full disk loses it."""
        self._gateway.database.write_later(self._own(work))

    async def read(self, work: Callable[[Transaction], T]) -> T:
        """Run `work` in a thread, on a read-only snapshot."""
        return await self._gateway.database.read(self._own(work))

    def audit_refusal(self, code: str, /, **details: Any) -> None:
        """Audit something turned away before it became a job. A flood is only counted."""
        self._gateway.registry.refused(code, **details, by=self.name)

    def add_control(self, name: str, handler: Handler) -> None:
        """Answer the owner's commands, which call `onceward.ask`. Parameters need annotations."""
        self._gateway.registry.controls.add(name, handler)

    def contribute(self, offered: object) -> None:
        """Offer an object, such as a `Panel`, to whichever plugins ask for its type."""
        self._gateway.registry.contributions.add(offered)

    def set_status(self, ready: bool, detail: str = "") -> None:
        """Say whether this part is working and, if not, why and what to do."""
        if (ready, detail) != (self._ready, self._detail):
            level = logging.INFO if ready or detail == "starting" else logging.WARNING
            log.log(level, "%s: %s", self.name, detail or ("ready" if ready else "not ready"))
        self._ready, self._detail = ready, detail

    def _own(self, work: Callable[[Transaction], T]) -> Callable[[Transaction], T]:
        """The work, made to run as this part: it can change no other's tables."""

        def run(tx: Transaction) -> T:
            with self._registrant.registering():
                return self._gateway.boundary.run(self._plugin, tx, work)

        return run


class AdapterHost(PartHost):
    """An adapter's view of the gateway, through which it reports its targets and their states."""

    def __init__(self, gateway: Runtime, provider: Provider) -> None:
        super().__init__(gateway, provider.name, provider.type)
        self.provider = provider
        """What this adapter has reported so far."""

    def set_status(self, ready: bool, detail: str = "") -> None:
        """While it is not ready, its jobs are refused. Report the topology before readiness."""
        if self._registrant.withdrawn:
            return
        super().set_status(ready, detail)
        if ready != self.provider.ready:
            self.provider.ready = ready
            self._gateway.note_link("adapter.up" if ready else "adapter.down", adapter=self.name)
            notify(self.provider._on_status)

    def set_topology(
        self, targets: Iterable[Target], observations: Mapping[str, Observation] | None = None
    ) -> None:
        """Replace every target at once, never with a partial list. Observations go by name."""
        self.provider._replace(targets, observations or {})

    def observe(self, name: str, observation: Observation) -> None:
        """Report what the provider said of one target, by name. An unknown name is ignored."""
        self.provider._observe(name, observation)

    def add_reader(self, name: str, handler: Handler) -> None:
        """Answer `Provider.read`. A reader causes no effect. Parameters need annotations."""
        self.provider._readers.add(name, handler)

    @property
    def subscriptions(self) -> Collection[str]:
        """The event names that services listen to. It is complete by the time of `run`."""
        return self.provider._subscribers.keys()

    def emit(self, name: str, data: Any) -> None:
        """Pass an event, as plain data, to its subscribers."""
        notify(self.provider._subscribers.get(name, ()), data)


class Host(PartHost):
    """A service's view of the gateway."""

    def __init__(self, gateway: Runtime, name: str, plugin: str) -> None:
        super().__init__(gateway, name, plugin)
        self._ready, self._detail = True, ""
        self.grants: Grants = gateway.grants
        self.consents: Consents = gateway.consents
        self.history = History(gateway.database)
        self.capabilities: Mapping[str, Capability[Any]] = gateway.registry.capabilities
        self.providers: Mapping[str, Provider] = gateway.registry.providers

    @property
    def serving(self) -> bool:
        """False while the gateway is open only to answer one command, when `run` is not called."""
        return self._gateway.serving

    @property
    def time_zone(self) -> tzinfo:
        """The household's."""
        return self._gateway.time_zone

    @property
    def storage_fault(self) -> str | None:
        """Why the latest write failed, as on a full disk. No job is sent while writes fail."""
        failure = self._gateway.database.failure
        return failure.detail if failure else None

    @property
    def data_dir(self) -> Path:
        """Files kept here go into backups."""
        return self._gateway.data_dir

    @property
    def config_path(self) -> Path:
        """The configuration file, for `edit_config`. Ask the control `reload` after an edit."""
        return self._gateway.config_path

    def add_source(self, prefix: str, on_final: OnFinal | None = None) -> Source:
        """Claim a prefix, such as `api`, for callers and job ids.

        `on_final(tx, receipt, context)` runs once for each job that has a context, in the commit
        that records its outcome, even if that is after a restart. It is the place for an outbox.
        """

        def guarded(tx: Transaction, receipt: Receipt, context: bytes) -> None:
            if on_final:
                self._own(lambda own: on_final(own, receipt, context))(tx)

        self._gateway.registry.sources.add(prefix, guarded if on_final else None)
        return Source(prefix, self._gateway.pipeline.submit)

    def add_grant_check(self, prefix: str, why_unusable: GrantCheck) -> None:
        """Say which of the owner's grants a source could never use. It refuses nothing.

        `why_unusable(grant)` gives the sentence that `doctor` shows, or None for a usable one.
        """
        self._gateway.registry.grant_checks.add(prefix, why_unusable)

    def add_obstacle_check(self, check: ObstacleCheck) -> None:
        """Say what would stop a job just now, although a grant allows it. It refuses nothing.

        `await check(who, capability, target, probe)` gives a sentence for each obstacle, and is
        asked about every caller. It may ask a provider only with `probe`, as in a dry run.
        """
        self._gateway.registry.obstacle_checks.add(check)

    def add_policy(self, policy: Policy) -> None:
        """Add a check on every job. It raises `Refusal` or returns None; any exception refuses."""
        if not self._gateway.may_add_policy(self.name):
            raise ConfigError(
                f"The plugin {self.name} adds a policy, so its package must also list it in the "
                "entry point group onceward.policies."
            )
        self._gateway.registry.policies.add(policy)

    def add_adapter(self, build: Callable[[AdapterHost], AnyAdapter]) -> AnyAdapter:
        """Offer targets of the service's own. The adapter's name and type are the plugin's name."""
        adapter: AnyAdapter = self._gateway.add_adapter(self.name, self.name, "", build)
        return adapter

    def watch_receipts(self, listener: ReceiptListener) -> None:
        """Hear of each new final receipt, with the seconds that each of its steps took."""
        self._gateway.registry.receipt_listeners.add(listener)

    def contributions(self, kind: type[T]) -> list[T]:
        """What plugins have contributed of this type. Ask at each use: it may still change."""
        return [each for each in self._gateway.registry.contributions if isinstance(each, kind)]

    def find_target(self, written: str) -> Located | None:
        """The target that `adapter/name` or `adapter/#id` means now, even if it takes no job."""
        return find(self.providers, written)

    def check_fit(self, capability: str, target: str) -> Located:
        """Find a target, or raise the `Refusal` that every job of this capability on it would get.

        It looks at no grant and no argument. `dry_run` does.
        """
        if capability not in self.capabilities:
            raise Refusal("CAPABILITY_UNKNOWN", "No loaded plugin provides this capability.")
        resolved = resolve(self.providers, target)
        check_fit(self._gateway.registry, self.capabilities[capability], resolved)
        return Located(resolved.provider, resolved.target)

    async def allowance(self, who: str) -> list[Allowance]:
        """The targets that a caller holds a grant in force on: their states, and what it may send.

        A policy or a rate can still refuse a job.
        """
        return await allowance(self._gateway.registry, self._gateway.database, self.clock, who)

    def unusable(self, stored: StoredGrantSet) -> list[Finding]:
        """Why nobody could ever use some part of a set that the owner has written, if so."""
        return list(unusable(self._gateway.registry, stored, self.clock.now_ms(), self.time_zone))

    async def obstacles(self, who: str, capability: str, target: str) -> tuple[str, ...]:
        """A dry run's `warnings`, as far as they are known without asking a provider."""
        return await obstacles(self._gateway.registry, who, capability, target, probe=False)

    async def dry_run(self, request: Request) -> Preview:
        """What would become of a request by any caller. Its job id is not looked up or claimed."""
        gateway = self._gateway
        return await preview(gateway.registry, gateway.database, self.clock, request)

    async def erase(self, work: Callable[[Transaction], T]) -> T:
        """Like `write`, but what it deletes also leaves the database's files."""
        return await self._gateway.database.erase(self._own(work))

    def digest(self, value: Any) -> bytes:
        """32 bytes that only this gateway and plugin can derive from this JSON value."""
        return self._gateway.database.keys.digest(f"plugin {self.name}", value)

    def find(self, service: type[T]) -> T | None:
        """A running service that this one lists in `after`."""
        found = self._gateway.services.values()
        return next((each for each in found if isinstance(each, service)), None)

    def need(self, service: type[T]) -> T:
        """A service that this one lists in `needs`."""
        if found := self.find(service):
            return found
        raise _NotRunning(f"{service.__name__} is not running; list its plugin in `needs`")

    def has_control(self, name: str) -> bool:
        """Whether the core or a running plugin answers this control."""
        return name in self._gateway.registry.controls

    async def ask(self, control: str, answer: type[T], /, **query: Any) -> T:
        """Use a control as a command would. That is the owner's authority: check who asks."""
        return msgspec.convert(await self._gateway.registry.controls.call(control, query), answer)

    def health(self) -> Health:
        """How the gateway and each of its adapters and services are doing now."""
        return self._gateway.health()

    async def findings(self) -> list[Finding]:
        """What needs the owner's attention, from every part. It uses no network."""
        found = await self._gateway.findings(probe=False)
        return [finding for finding in found if finding.level != "ok"]

    def gauges(self) -> dict[str, float]:
        """Every service's figures, each named `PLUGIN_NAME`."""
        return self._gateway.gauges()
