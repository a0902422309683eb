"""The order of a start and of a stop. No source runs before the last run's jobs are ended."""

import logging
import random
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, asynccontextmanager, contextmanager
from pathlib import Path
from typing import Any

import anyio
from anyio.abc import TaskGroup

from onceward.authority import claims, file_grants
from onceward.callbacks import contained, log_fault
from onceward.clock import Clock, system_time_ms
from onceward.config import setup as config_setup
from onceward.jobs.outcomes import latest_job, recover
from onceward.plugins.hosts import Host, PartHost
from onceward.plugins.parts import Adapter, Part
from onceward.runtime import control_socket, diagnosis, housekeeping
from onceward.runtime.controls import Controls
from onceward.runtime.gateway import Gateway
from onceward.runtime.restores import catch_up_on_restores, notice_lost_commits
from onceward.store import folder
from onceward.store.boundary import EMBEDDER
from onceward.store.database import Database
from onceward.store.transaction import Transaction

DRAIN_S = 7.0
"""How long a stop waits for jobs. With `_STOP_S` it is below a container's usual 10 s."""
_STOP_S = 2.0
_HOLD_WAIT_S = 30

log = logging.getLogger("onceward")


@asynccontextmanager
async def open_gateway(
    config: Path,
    *,
    plugins: Mapping[str, object] | None = None,
    wall_ms: Callable[[], int] = system_time_ms,
) -> AsyncIterator[Host]:
    """Run a gateway inside a program or a test, which gets a service's view of it.

    `plugins` maps names to plugin modules that count as installed. One that adds a policy sets
    `onceward_policy = True`. Adapters connect in the background: see `Host.health`.
    """
    async with running(config, plugins, wall_ms, serving=True) as gateway:
        yield Host(gateway, "embedder", EMBEDDER)


@asynccontextmanager
async def running(
    config: Path,
    plugins: Mapping[str, object] | None = None,
    wall_ms: Callable[[], int] = system_time_ms,
    *,
    serving: bool,
    restart: anyio.Event | None = None,
) -> AsyncIterator[Gateway]:
    """Without `serving`, adapters run but services do not, so that no job can arrive."""
    setup = config_setup.load(config, plugins)
    clock = Clock(wall_ms)
    clock._move_to(setup.time_zone)
    with (
        await _hold(setup.data_dir),
        folder.opened(setup.data_dir) as (connection, keys),
        _ungrouped(),
    ):
        notice_lost_commits(connection, keys, wall_ms())
        database = Database(connection, keys, clock)
        async with (
            anyio.create_task_group() as writer,
            anyio.create_task_group() as parts,
            anyio.create_task_group() as jobs,
        ):
            gateway = Gateway(setup, database, clock, jobs, diagnosis.findings, serving=serving)
            gateway.restart = restart
            gateway.migrate()
            Controls(gateway, plugins).register()
            writer.start_soon(database.run)
            try:
                await _start(gateway, parts)
                try:
                    yield gateway
                finally:
                    with anyio.CancelScope(shield=True):
                        await _stop(gateway)
            finally:
                jobs.cancel_scope.cancel()
                parts.cancel_scope.cancel()
                database.close()


async def _hold(data_dir: Path) -> AbstractContextManager[object]:
    """Lock the folder. A command that has it open is waited for, and a running gateway is not."""
    held, deadline = ExitStack(), anyio.current_time() + _HOLD_WAIT_S
    while True:
        try:
            held.enter_context(folder.locked(data_dir))
        except folder.FolderBusy:
            if await control_socket.is_served(data_dir) or anyio.current_time() > deadline:
                raise
            await anyio.sleep(0.05)
        else:
            return held


async def _start(gateway: Gateway, tasks: TaskGroup) -> None:
    def prepare(tx: Transaction) -> None:
        claims.settle(tx, gateway.grant_tables.claims)
        file_grants.declare(tx, gateway.grant_tables, gateway.setup.grant_sets)
        catch_up_on_restores(tx, gateway.hosts)

    latest = await gateway.database.write(latest_job)
    gateway.construct()
    gateway.note_link("gateway.started", last_seen_ms=gateway.database.last_seen_ms)
    await gateway.database.write(prepare)
    await gateway.start()
    await gateway.database.write(lambda tx: recover(tx, gateway.registry, latest))
    for part, host in gateway.hosts.items():
        if gateway.serving or isinstance(part, Adapter):
            tasks.start_soon(_supervise, part, host)
    if gateway.serving:
        await tasks.start(control_socket.serve, gateway.setup.data_dir, gateway.registry.controls)
        tasks.start_soon(housekeeping.run, gateway)


async def _stop(gateway: Gateway) -> None:
    with anyio.move_on_after(DRAIN_S):
        await gateway.pipeline.drain()
    if gateway.serving:
        with anyio.move_on_after(_STOP_S):
            async with anyio.create_task_group() as stopping:
                for name in gateway.services:
                    stopping.start_soon(_stop_service, gateway, name)
    gateway.refusals.tick(final=True)
    gateway.note_link("gateway.stopped")
    gateway.serving = False


async def _stop_service(gateway: Gateway, name: str) -> None:
    try:
        with contained():
            await gateway.services[name].stop()
    except Exception as error:
        log_fault(name, error)


async def _supervise(part: Part[Any], host: PartHost) -> None:
    pause_s = 1.0
    while True:
        started = anyio.current_time()
        try:
            with contained():
                return await part.run()
        except Exception as error:
            log_fault(host.name, error)
            host.set_status(False, "It crashed and will be run again. The log says where.")
        pause_s = 1.0 if anyio.current_time() - started > 60 else min(pause_s * 2, 60)
        await anyio.sleep(pause_s * random.uniform(0.5, 1))
        if not isinstance(part, Adapter):
            host.set_status(True)


@contextmanager
def _ungrouped() -> Iterator[None]:
    """Task groups wrap even a lone exception. Callers should get the exception itself."""
    try:
        yield
    except BaseExceptionGroup as group:
        error: BaseException = group
        while isinstance(error, BaseExceptionGroup) and len(error.exceptions) == 1:
            error = error.exceptions[0]
        raise error from error.__cause__
