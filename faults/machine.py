"""The box that one gateway runs on: a small disk, a clock and a power supply that can fail.

All of it lies outside the product, in the kernel or in shim.c.
"""

import ctypes
import errno
import mmap
import os
import struct
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_DISK_MB = 64
_UNDO_HEAD = struct.Struct("3q")


class Dials(ctypes.Structure):
    """Memory shared with shim.c, through which faults are set and counted."""

    clock_offset_s: int
    syncs_to_fail: int
    steps_to_live: int
    """A sync is two steps, one before it and one after. At the last, the process is killed."""
    failed_syncs: int
    failed_writes: int
    syncs: int
    sync_delay_us: int
    """A slow disk, for the benchmarks. It keeps no undo log, so it cannot lose power."""

    _fields_ = [(name, ctypes.c_int64) for name in __annotations__]


def build_shim(folder: Path) -> Path:
    """Compile shim.c into `folder`, and return the library to preload."""
    library, source = folder / "shim.so", Path(__file__).with_name("shim.c")
    command = ["gcc", "-shared", "-fPIC", "-O2", "-Wall", "-o", str(library), str(source), "-ldl"]
    subprocess.run(command, check=True)
    return library


@contextmanager
def small_disk(folder: Path) -> Iterator[Path]:
    """Mount a tmpfs at `folder` that is small enough to fill."""
    folder.mkdir()
    options = f"size={_DISK_MB}m,mode=700"
    subprocess.run(["mount", "-t", "tmpfs", "-o", options, "none", folder], check=True)
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


class Machine:
    """Fills the disk, turns the dials and cuts the power of a gateway run in `environment`."""

    def __init__(self, panel: Path, disk: Path, shim: Path) -> None:
        panel.mkdir()
        self.disk = disk
        self.environment = {**os.environ, "LD_PRELOAD": str(shim), "FAULTS_PANEL": str(panel)}
        self.undone_writes = 0
        self.panel = panel
        self._ballast = disk / "ballast"
        with (panel / "dials").open("w+b") as file:
            file.truncate(ctypes.sizeof(Dials))
            self.dials = Dials.from_buffer(mmap.mmap(file.fileno(), 0))

    def fill_disk(self) -> None:
        try:
            with self._ballast.open("ab", buffering=0) as ballast:
                while True:
                    ballast.write(bytes(1 << 20))
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise

    def repair(self) -> None:
        self._ballast.unlink(missing_ok=True)
        self.dials.clock_offset_s = self.dials.syncs_to_fail = self.dials.steps_to_live = 0

    def lose_power(self) -> int:
        """Take back the writes of a dead process that were not synced. Returns how many."""
        before = self.undone_writes
        for log in self.panel.glob("*.undo"):
            for offset, size, old in reversed(list(_undo_records(log.read_bytes()))):
                with (self.disk / log.stem).open("r+b", buffering=0) as file:
                    os.pwrite(file.fileno(), old, offset)
                    file.truncate(size)
                self.undone_writes += 1
            log.unlink()
        return self.undone_writes - before

    def write_back(self) -> None:
        """Let what a dead process wrote reach the disk, as it does in time if the power holds."""
        for log in self.panel.glob("*.undo"):
            log.unlink()


def _undo_records(log: bytes) -> Iterator[tuple[int, int, bytes]]:
    """A record that a kill cut short is left out: its write never began."""
    start = 0
    while (body := start + _UNDO_HEAD.size) <= len(log):
        offset, size, length = _UNDO_HEAD.unpack_from(log, start)
        start = body + length
        if start <= len(log):
            yield offset, size, log[body:start]
