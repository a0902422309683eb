"""Runs a measured program in a process of its own, and reads from the kernel what it used."""

import os
import subprocess
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

import anyio


@dataclass(frozen=True)
class Meter:
    """One process's processor time, disk writes and memory so far."""

    pid: int

    @property
    def cpu_s(self) -> float:
        user, system = self._read("stat").rpartition(")")[2].split()[11:13]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")

    @property
    def written_bytes(self) -> int:
        """What it has sent to the disk, without the file system's own journal."""
        return self._field("io", "write_bytes")

    @property
    def resident_mb(self) -> float:
        return self._field("status", "VmRSS") * 1024 / 1e6

    @property
    def peak_mb(self) -> float:
        return self._field("status", "VmHWM") * 1024 / 1e6

    def _field(self, file: str, name: str) -> int:
        return int(self._read(file).partition(f"\n{name}:")[2].split()[0])

    def _read(self, file: str) -> str:
        return Path(f"/proc/{self.pid}/{file}").read_text()


@asynccontextmanager
async def spawned(
    command: Sequence[object], log: Path, environment: Mapping[str, str] | None = None
) -> AsyncIterator[Meter]:
    """Whatever goes wrong meanwhile is reported with the end of the program's log."""
    with log.open("w") as output:
        process = subprocess.Popen(
            [str(word) for word in command], stdout=output, stderr=output, env=environment
        )
    try:
        yield Meter(process.pid)
    except Exception as error:
        error.add_note(f"{log.name} ends:\n{log.read_text()[-2000:]}")
        raise
    finally:
        process.terminate()
        # The loop must go on meanwhile: a gateway waits for its last acknowledgements.
        with anyio.move_on_after(15, shield=True):
            while process.poll() is None:
                await anyio.sleep(0.01)
        process.kill()
        process.wait()
