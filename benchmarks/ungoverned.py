"""The two paths that check and store nothing: the bridge, and a Home Assistant automation."""

import sys
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

import anyio
import msgspec

from benchmarks import bridge
from benchmarks.load import Job, Route
from benchmarks.peers import BROKER_URL, HOME_URL, PATIENCE_S, Home
from benchmarks.processes import Meter, spawned
from onceward_adapters.mqtt import BrokerSettings, Connection, connect


class _Plain(Route):
    def __init__(self, home: Home, meter: Meter, connection: Connection, root: str) -> None:
        super().__init__(home, meter)
        self._connection = connection
        self._root = root

    def prepare(self, switch: str, on: bool) -> Job:
        job = bridge.Job(str(uuid.uuid4()), "turn_on" if on else "turn_off", switch)
        payload = msgspec.json.encode(job)
        return job.job_id, partial(self._connection.send, f"{self._root}/job", payload)

    async def listen(self) -> None:
        async for reply in self._connection:
            self._connection.send(f"{self._root}/ack", reply.payload)
            self.on_reply(reply.payload.decode())


@asynccontextmanager
async def _route(home: Home, meter: Meter, root: str) -> AsyncIterator[Route]:
    async with connect(BrokerSettings(url=BROKER_URL)) as link, anyio.create_task_group() as tasks:
        await link.subscribe(f"{root}/reply")
        route = _Plain(home, meter, link, root)
        tasks.start_soon(route.listen)
        yield route
        tasks.cancel_scope.cancel()


@asynccontextmanager
async def by_automation(home: Home) -> AsyncIterator[Route]:
    async with _route(home, home.meter, "bench/automation") as route:
        yield route


@asynccontextmanager
async def by_bridge(home: Home, folder: Path) -> AsyncIterator[Route]:
    token, log = folder / "bridge.token", folder / "bridge.log"
    token.write_text(home.token)
    command = (sys.executable, "-m", bridge.__name__, BROKER_URL, HOME_URL, token)
    async with spawned(command, log) as meter:
        with anyio.fail_after(PATIENCE_S):
            while "ready" not in log.read_text():
                await anyio.sleep(0.02)
        async with _route(home, meter, bridge.ROOT) as route:
            yield route
