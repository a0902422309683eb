"""The Cloud of the fleet campaign: two workers, PostgreSQL, and a Mosquitto that gives out logins.

Each is a real program in a process of its own. The campaign's namespace makes their ports free.
"""

import itertools
import os
import signal
import subprocess
import sys
from collections import Counter
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import anyio
import httpx
import msgspec
import psycopg
from anyio.to_thread import run_sync

from onceward_cloud import Cloud, open_cloud
from onceward_cloud.founding import found
from onceward_cloud.model import Job
from tests.support.listening import ListeningProgram
from tests.support.mosquitto import Mosquitto

_DATABASE = "postgresql://postgres@127.0.0.1/postgres"
_PEER = Path(__file__).parents[1] / "tests/lab/peers/postgresql.sh"
_PORTS = 8480, 8481
_QUICK = "takeover_s = 1\nreceipt_wait_s = 0.5\nshards = 4\n"
_ASK_AGAIN_S = 0.3


class Failed(Exception):
    """The fleet or its Cloud broke a promise, or a step did not finish."""


@dataclass
class Deployment:
    """The programs, and a caller who asks the two workers in turn as a load balancer would."""

    cloud: Cloud
    broker: Any
    database: Any
    workers: list[Any]
    web: httpx.AsyncClient
    quick: bool
    delays: Counter[str] = field(default_factory=Counter)
    """The answers that were no receipt, by kind."""

    def __post_init__(self) -> None:
        self._ports = itertools.cycle(_PORTS)

    async def receipt(self, name: str, order: Mapping[str, object]) -> Job:
        """Ask with the same job id until its receipt comes."""
        while True:
            url = f"http://127.0.0.1:{next(self._ports)}/v1/gateways/{name}/jobs"
            try:
                answer = await self.web.post(url, json=order)
            except httpx.TransportError:
                self.delays["no answer"] += 1
                continue
            if answer.status_code == 200:
                return msgspec.json.decode(answer.content, type=Job)
            code = answer.json()["failure_code"] or "unknown"
            if answer.status_code not in (202, 503) and code != "GATEWAY_OFFLINE":
                raise Failed(f"{name}: {answer.text}")
            self.delays[code] += 1
            await anyio.sleep(_ASK_AGAIN_S)

    async def shared_out(self) -> None:
        """Wait until both workers are ready, and hold equally many shards."""
        while True:
            held = []
            for url in (f"http://127.0.0.1:{port}" for port in _PORTS):
                if (await self.web.get(f"{url}/readyz")).is_success:
                    lines = (await self.web.get(f"{url}/metrics")).text.splitlines()
                    held += [each for each in lines if each.startswith("onceward_cloud_shards ")]
            if len(held) == len(_PORTS) and len(set(held)) == 1:
                return
            await anyio.sleep(0.1)

    async def crash_database(self) -> None:
        """It writes nothing more, and must recover from its log. It is away for two leases."""
        os.kill(self.database.pid, signal.SIGQUIT)
        await anyio.sleep(2 if self.quick else 10)
        await run_sync(self.database.stop)
        await run_sync(_start_database, self.database)


@asynccontextmanager
async def deployed(folder: Path, *, quick: bool, without: str | None) -> AsyncIterator[Deployment]:
    """Unless `quick`, every timer is the default. `without` names a safeguard to remove."""
    async with AsyncExitStack() as stack:
        database = _database(folder)
        _start_database(database)
        stack.callback(database.stop)
        broker = stack.enter_context(_broker(folder, confines=without != "acl"))
        config = found(
            folder / "cloud",
            listen=f"127.0.0.1:{_PORTS[0]}",
            public_url=None,
            broker=broker.url.replace("//", "//cloud:secret@"),
            database=_DATABASE,
            dynamic_security=True,
        )
        config.write_text(_QUICK * quick + config.read_text())
        cloud = await stack.enter_async_context(open_cloud(config))
        if without == "wal":
            with psycopg.connect(_DATABASE) as link:
                link.execute("ALTER TABLE jobs SET UNLOGGED")
        run = [sys.executable, "-m", "onceward", "cloud", "run", "-c", config, "--listen"]
        workers = [
            stack.enter_context(
                ListeningProgram([*run, f"127.0.0.1:{port}"], port, folder / f"cloud-{port}.log")
            )
            for port in _PORTS
        ]
        token = config.with_name("admin.token").read_text().strip()
        headers = {"authorization": f"Bearer {token}", "connection": "close"}
        web = httpx.AsyncClient(headers=headers, trust_env=False, timeout=90)
        yield Deployment(
            cloud, broker, database, workers, await stack.enter_async_context(web), quick
        )
        if any("Traceback" in each.log for each in workers):
            raise Failed("a worker of the Cloud logged a fault")


def _database(folder: Path) -> Any:
    """The lab's peer writes the script that runs it."""
    write = ["bash", "-c", 'spawn() { :; }; source "$0"; start_peer', str(_PEER)]
    subprocess.run(write, env={**os.environ, "RUN": str(folder)}, check=True)
    return ListeningProgram([folder / "postgresql"], 5432, folder / "postgresql.log")


def _start_database(database: Any) -> None:
    database.start()
    subprocess.run(["bash", "-c", 'source "$0"; await_peer', _PEER], check=True)


def _broker(folder: Path, *, confines: bool) -> Any:
    logins = folder / "logins.json"
    first = ["mosquitto_ctrl", "dynsec", "init", str(logins), "cloud", "secret"]
    subprocess.run(first, check=True, capture_output=True)
    held = msgspec.json.decode(logins.read_bytes())
    held["defaultACLAccess"]["publishClientSend"] = not confines
    logins.write_bytes(msgspec.json.encode(held))
    (plugin,) = Path("/usr/lib").glob("*/mosquitto_dynamic_security.so")
    extra = f"allow_anonymous false\nplugin {plugin}\nplugin_opt_config_file {logins}"
    return Mosquitto(folder / "broker", extra=f"{extra}\nmax_inflight_messages 256")
