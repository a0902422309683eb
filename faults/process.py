"""Starts and kills one `onceward run` after another on the same data.

A death that the campaign did not cause is an error.
"""

import signal
import subprocess
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import anyio

from faults.machine import Machine
from onceward import OncewardError
from onceward.runtime import control_socket


class Crashed(Exception):
    """The gateway ended, or failed to recover, in a way that no fault explains."""


class Suspended(Exception):
    """The gateway says that it lost commits. No fault loses a synced write, so it never should."""


async def until(condition: Callable[[], object], poll_s: float = 0.01) -> None:
    while not condition():
        await anyio.sleep(poll_s)


class GatewayProcess:
    def __init__(self, program: Sequence[str], config: Path, machine: Machine) -> None:
        self.up = False
        """From when it first could act until its death."""
        self.log = config.with_suffix(".log")
        self._command = [*program, "run", "-c", str(config)]
        self._machine = machine
        self._process: subprocess.Popen[bytes] | None = None

    @property
    def status(self) -> int | None:
        """None while it runs."""
        return self._process.poll() if self._process else 0

    def start(self) -> None:
        with self.log.open("a") as log:
            environment = self._machine.environment
            self._process = subprocess.Popen(self._command, stdout=log, stderr=log, env=environment)

    def kill(self, number: int = signal.SIGKILL) -> None:
        if self._process:
            self._process.send_signal(number)
        self.up = False

    async def ended(self, expected: int = -signal.SIGKILL) -> None:
        await until(lambda: self.status is not None)
        self.up = False
        if self.status != expected:
            raise Crashed(f"the gateway ended with status {self.status}")

    async def stop(self) -> None:
        self.kill(signal.SIGTERM)
        await self.ended(0)

    async def ask(self, control: str) -> Any:
        return await control_socket.call(self._machine.disk, control, {})

    async def ready_or_ended(self) -> bool:
        """Wait until the database, the provider and the Cloud are all in order, or it is dead."""
        while self.status is None:
            with suppress(OncewardError):
                health = await self.ask("health")
                self.up |= health["ready"]
                if health["ready"] and all(part["ready"] for part in health["parts"]):
                    # A suspended gateway is ready too, but gives earlier offers no receipt.
                    why, _ = await self.ask("restore.suspended")
                    if why:
                        raise Suspended(why)
                    return True
            await anyio.sleep(0.05)
        self.up = False
        return False

    async def ready(self) -> None:
        if not await self.ready_or_ended():
            raise Crashed(f"the gateway ended with status {self.status}")
