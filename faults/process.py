"""Starts and kills one `onceward run` after another on the same data.

A death that the campaign did not cause is an error.
"""

import os
import signal
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import TYPE_CHECKING, Any

import anyio

from faults.machine import Machine
from onceward import OncewardError
from onceward.runtime import control_socket

if TYPE_CHECKING:
    from faults.launch import Launcher


class Crashed(Exception):
    """The gateway ended, or failed to recover, in a way that no fault explains."""


class Suspended(Exception):
    """The gateway says that it lost commits, though no fault has taken a synced write."""


async def until(condition: Callable[[], object], poll_s: float = 0.01) -> None:
    while not condition():
        await anyio.sleep(poll_s)


class GatewayProcess:
    def __init__(self, launcher: "Launcher", config: Path, machine: Machine) -> None:
        self.up = False
        """From when all its adapters first could act, until its death."""
        self.may_be_suspended = False
        """From a loss of data until the owner has confirmed it."""
        self.log = config.with_suffix(".log")
        self._launcher = launcher
        self._config = config
        self._machine = machine
        self._process: BaseProcess | None = None

    @property
    def status(self) -> int | None:
        """None while it runs."""
        return self._process.exitcode if self._process else 0

    def start(self) -> None:
        self._process = self._launch("run", bent=True)

    def kill(self, number: int = signal.SIGKILL) -> None:
        if self._process and self._process.pid and self.status is None:
            with suppress(ProcessLookupError):
                os.kill(self._process.pid, number)
        self.up = False

    async def command(self, *arguments: object, bent: bool = False) -> int | None:
        """Run another `onceward` command to its end. A `bent` one meets the machine's faults."""
        process = self._launch(*arguments, bent=bent)
        await until(lambda: process.exitcode is not None)
        return process.exitcode

    async def must(self, *arguments: object) -> None:
        if await self.command(*arguments):
            raise Crashed(f"`onceward {arguments[0]}` failed: see {self.log}")

    def _launch(self, *arguments: object, bent: bool) -> BaseProcess:
        panel = self._machine.panel if bent else None
        return self._launcher.start([*arguments, "-c", self._config], self.log, panel)

    async def ended(self, expected: int = -signal.SIGKILL) -> None:
        await until(lambda: self.status is not None)
        self.up = False
        if self.status != expected:
            raise Crashed(f"the gateway ended with status {self.status}")

    async def stop(self) -> None:
        self.kill(signal.SIGTERM)
        await self.ended(0)

    async def ask(self, control: str, **arguments: object) -> Any:
        return await control_socket.call(self._machine.disk, control, arguments)

    async def ready_or_ended(self) -> bool:
        """Wait until the database, the provider and the Cloud are all in order, or it is dead."""
        while self.status is None:
            with suppress(OncewardError):
                health = await self.ask("health")
                adapters = [part for part in health["parts"] if part["role"] == "adapter"]
                self.up |= health["ready"] and all(part["ready"] for part in adapters)
                if health["ready"] and all(part["ready"] for part in health["parts"]):
                    # A suspended gateway is ready too, but gives earlier offers no receipt.
                    why, _ = await self.ask("restore.suspended")
                    if why and not self.may_be_suspended:
                        raise Suspended(why)
                    return True
            await anyio.sleep(0.05)
        self.up = False
        return False

    async def ready(self) -> None:
        if not await self.ready_or_ended():
            raise Crashed(f"the gateway ended with status {self.status}")
