"""`AdapterKit`, which checks an adapter in a real gateway, over a link that it breaks.

Effects are counted at the author's stand-in for the provider, never in the gateway.
"""

import tempfile
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager
from itertools import count
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Protocol

import anyio
from msgspec.structs import replace

from onceward import (
    Adapter,
    Grant,
    GrantSet,
    Host,
    Operation,
    Receipt,
    Refusal,
    Request,
    Stage,
    open_gateway,
)
from onceward_conformance.kit import Kit, require
from onceward_conformance.kit.proxy import Proxy

_PATIENCE_S = 30
_CALLER = "kit:caller"


class Peer(Protocol):
    """A stand-in for the provider, listening on 127.0.0.1."""

    @property
    def port(self) -> int: ...

    def count(self) -> int:
        """How many commands have reached it."""


class AdapterKit(Kit):
    """Checks the adapter of a plugin module.

    `peer()` starts a stand-in with a `port` and a `count()`. `settings(peer, port, folder)` gives
    the keys of the adapter's table, as TOML, for reaching it through `port`. Jobs go to `target`,
    which is a name without the adapter's. `type` is the plugin's entry point name.
    """

    def __init__(
        self,
        plugin: Any,
        *,
        peer: Callable[[], AbstractAsyncContextManager[Peer]],
        settings: Callable[[Any, int, Path], str],
        target: str,
        type: str,
        capability: str = "device.power.set.v1",
        arguments: Mapping[str, Any] = {"value": True},
    ) -> None:
        self._plugin = plugin
        self._peer = peer
        self._settings = settings
        self._type = type
        self._request = Request(
            job_id="kit:preview",
            caller=_CALLER,
            capability=capability,
            target=f"tried/{target}",
            arguments=arguments,
        )

    @property
    def checks(self) -> Mapping[str, Callable[[], None]]:
        """By name. Each opens a gateway and a peer of its own, and raises AssertionError."""

        def run(check: Callable[[_Trial], Awaitable[None]]) -> Callable[[], None]:
            return lambda: anyio.run(self._run, check)

        checks = (once, unknown_operation, lost_reply, cancelled, unreachable)
        return {check.__name__: run(check) for check in checks}

    async def _run(self, check: Callable[["_Trial"], Awaitable[None]]) -> None:
        adapters: list[Adapter[Any]] = []
        fault = None
        with tempfile.TemporaryDirectory() as folder:
            async with self._peer() as peer, Proxy(peer.port) as link:
                config = Path(folder, "gateway.toml")
                keys = self._settings(peer, link.port, config.parent)
                config.write_text(f'[adapters.tried]\ntype = "{self._type}"\n{keys}\n')
                plugins = {self._type: self._watched(adapters)}
                async with open_gateway(config, plugins=plugins) as host:
                    try:
                        require(adapters, f"It did not start: {host.health().parts[-1].detail}")
                        trial = _Trial(host, adapters[0], peer, link, self._request)
                        await trial.grant()
                        await check(trial)
                    except AssertionError as error:
                        fault = error  # Raised below, so that no task group wraps it.
        if fault:
            raise fault

    def _watched(self, adapters: list[Adapter[Any]]) -> object:
        """The plugin as it is, but that its adapter can be found once it is built."""
        register = self._plugin.register_adapter
        original = register()

        async def start(adapter: Adapter[Any]) -> None:
            await original.start(adapter)
            adapters.append(adapter)

        def register_adapter() -> type:
            return type(original.__name__, (original,), {"start": start})

        vars(register_adapter).update(vars(register))
        return SimpleNamespace(**vars(self._plugin) | {"register_adapter": register_adapter})


class _Trial:
    """One check's gateway, adapter, peer and breakable link."""

    def __init__(
        self, host: Host, adapter: Adapter[Any], peer: Peer, link: Proxy, request: Request
    ) -> None:
        self.host, self.adapter, self.peer, self.link = host, adapter, peer, link
        self.request = request
        self._source = host.add_source("kit")
        self._numbers = count()

    async def grant(self) -> None:
        request = self.request
        only = Grant(
            who=_CALLER,
            capability=request.capability,
            targets=(request.target,),
            arguments={name: (value,) for name, value in request.arguments.items()},
        )
        grant_set = GrantSet(id="kit:grant", grants=(only,))
        await self.host.write(lambda tx: self.host.grants.put(tx, grant_set, by="kit"))
        await self.ready()

    async def ready(self) -> None:
        with anyio.move_on_after(_PATIENCE_S):
            while not (preview := await self.host.dry_run(self.request)).allowed:
                await anyio.sleep(0.02)
        require(preview.allowed, f"No job can be sent: {preview.detail}")

    def send(self) -> Awaitable[Receipt]:
        job_id = f"kit:{next(self._numbers)}"
        return self._source.submit(replace(self.request, job_id=job_id))

    async def arrived(self, effects: int) -> None:
        with anyio.move_on_after(_PATIENCE_S):
            while self.peer.count() < effects:
                await anyio.sleep(0.01)
        require(self.peer.count() >= effects, "A command that was sent never reached the peer.")

    async def recovers(self, effects: int, fault: str) -> None:
        """The next job works, and by its end the peer has had it and nothing else."""
        await anyio.sleep(0.3)  # Room for a resend to show.
        await self.ready()
        receipt = await self.send()
        require(receipt.stage is Stage.PROVIDER_ACCEPTED, f"The next job ended {_told(receipt)}")
        await self.arrived(effects + 1)
        await anyio.sleep(0.3)
        require(self.peer.count() == effects + 1, fault)


def _told(receipt: Receipt) -> str:
    return f"{receipt.stage}: {receipt.detail}"


async def once(trial: _Trial) -> None:
    """One job reaches the peer exactly once."""
    await trial.recovers(0, "One job reached the peer more than once.")


async def unknown_operation(trial: _Trial) -> None:
    """The adapter refuses an operation that it does not know."""
    target = trial.host.providers["tried"].targets[trial.request.target.partition("/")[2]]
    try:
        trial.adapter.check(target, Operation("no_such.operation"))
    except Refusal:
        return
    require(False, "`check` must raise Refusal for an operation that it does not know.")


async def lost_reply(trial: _Trial) -> None:
    """The peer acts, and the link drops before its answer."""
    await trial.recovers(0, "One job reached the peer more than once.")
    trial.link.freeze(replies_only=True)
    job = trial.send()
    await trial.arrived(2)
    trial.link.cut()
    trial.link.thaw()
    receipt = await job
    require(trial.peer.count() == 2, "It sent the command again. Never retry an effect.")
    require(receipt.stage is Stage.UNKNOWN, f"With no answer it is unknown, not {_told(receipt)}")
    await trial.recovers(2, "It sent the command again on reconnecting. Never retry an effect.")


async def cancelled(trial: _Trial) -> None:
    """The answer is late, so the gateway cancels the call."""
    await trial.recovers(0, "One job reached the peer more than once.")
    usual_s, trial.adapter.timeout_s = trial.adapter.timeout_s, 1
    trial.link.freeze(replies_only=True)
    receipt = None
    with anyio.move_on_after(6):
        receipt = await trial.send()
    trial.adapter.timeout_s = usual_s
    trial.link.thaw()
    if receipt is None:
        raise AssertionError("`invoke` went on after it was cancelled.")
    require(receipt.stage is Stage.UNKNOWN, f"With no answer it is unknown, not {_told(receipt)}")
    await trial.arrived(2)
    await trial.recovers(2, "It sent the command again after a cancellation.")


async def unreachable(trial: _Trial) -> None:
    """A job that could not be sent is not kept and sent later."""
    trial.link.refusing = True
    trial.link.cut()
    receipt = await trial.send()
    require(
        receipt.stage in (Stage.EDGE_REJECTED, Stage.UNKNOWN),
        f"The peer heard nothing, yet the job ended {_told(receipt)}",
    )
    trial.link.refusing = False
    await trial.recovers(0, "It kept a command and sent it later. Never queue an effect.")
