"""Starts the demo's broker, virtual home, reference Cloud and gateway.

The gateway is a process of its own, so that its crash is a real one.
"""

import json
import secrets
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import anyio
from anyio.abc import Process

from onceward import OncewardError
from onceward_conformance import Broker, ReferenceCloud, VirtualHome

LAMP, PLUG, FAN = "home/light.lamp", "home/switch.plug", "home/fan.fan"
LOCK = "home/lock.front_door"

_TABLES = f"""
[plugins.passes]
locks = [{{ target = "{LOCK}", slots = [8, 9, 10] }}]

[plugins.scripts]
adapter = "home"

[[grants]]
name = "cloud"
who = "cloud:user-homeowner"
capability = "device.power.set.v1"
targets = ["{LAMP}", "{FAN}"]

[[grants]]
name = "admin"
who = "api:admin"
capability = "device.power.set.v1"
targets = ["{LAMP}", "{PLUG}", "{FAN}"]
"""


class RunningDemo:
    """The running parts, and the means to kill the gateway and start it again."""

    def __init__(self, folder: Path, home: VirtualHome, cloud: ReferenceCloud, listen: str) -> None:
        self.home = home
        self.cloud = cloud.enrol()
        self.config = folder / "gateway.toml"
        self.admin_token = secrets.token_urlsafe(32)
        self._log = folder / "gateway.log"
        self._process: Process | None = None
        self._listen = listen
        home.rename("lock.node_2", "lock.front_door")  # As the manual's examples call it.
        self.write_secret("admin.token", self.admin_token)
        self.config.write_text(
            home.adapter_table(folder)
            + self.cloud.table(folder, expose=[LAMP, PLUG, FAN])
            + f'[plugins.http]\nlisten = {json.dumps(listen)}\nadmin_token_file = "admin.token"\n'
            + _TABLES
        )

    def write_secret(self, name: str, text: str) -> None:
        path = self.config.with_name(name)
        path.touch(0o600)
        path.write_text(text)

    async def restart_gateway(self, free_port: int, more_tables: str) -> None:
        """Stop it in good order, and start it with more in its file, on a port that stays."""
        if self._process:
            self._process.terminate()
            await self._process.wait()
        host, _, port = self._listen.rpartition(":")
        listen = f"{host}:{int(port) or free_port}"
        text = self.config.read_text().replace(json.dumps(self._listen), json.dumps(listen))
        self.config.write_text(text + more_tables)
        await self.start_gateway()

    async def start_gateway(self) -> None:
        async def exited(process: Process) -> None:
            await process.wait()
            waiting.cancel_scope.cancel()

        sessions = self.cloud.sessions
        with self._log.open("a") as log:
            command = [sys.executable, "-m", "onceward", "run", "-c", str(self.config)]
            self._process = await anyio.open_process(command, stdout=log, stderr=log)
        async with anyio.create_task_group() as waiting:
            waiting.start_soon(exited, self._process)
            await self.cloud.ready(LAMP, PLUG, FAN, after=sessions)
            waiting.cancel_scope.cancel()
        if self._process.returncode is not None:
            raise OncewardError(f"The gateway did not start:\n{self._log.read_text().strip()}")

    async def kill_gateway(self) -> None:
        if self._process and self._process.returncode is None:
            self._process.kill()
            await self._process.wait()


@asynccontextmanager
async def running_demo(folder: Path, listen: str) -> AsyncIterator[RunningDemo]:
    fault = None
    async with Broker() as broker, VirtualHome() as home, ReferenceCloud(broker.url) as cloud:
        demo = RunningDemo(folder, home, cloud, listen)
        try:
            await demo.start_gateway()
            yield demo
        except OncewardError as error:
            fault = error  # Raised below, so that no task group wraps it.
        finally:
            with anyio.CancelScope(shield=True):
                await demo.kill_gateway()
    if fault:
        raise fault
