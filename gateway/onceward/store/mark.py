"""The commit mark: a small file beside the database that says how far the database had come.

It is written after a commit is durable, so it is never ahead of a database that has lost nothing.
It needs no sync: a power cut can only leave it behind, torn or empty, and none of those is an
alarm.
"""

import os
import zlib
from pathlib import Path
from typing import NamedTuple

from onceward.errors import OncewardError

MARK_FILE = "last-commit"
COMMITS = "onceward.commits"
"""The fact in which the database counts its own commits."""


class Mark(NamedTuple):
    """What the database is known to have held. All zeros claim nothing."""

    commits: int = 0
    merged: int = 0
    """How many of those commits had moved from the write-ahead log into the database's own file."""
    at_ms: int = 0
    """The gateway's time at the last of them."""

    def encode(self) -> bytes:
        """One line, always of the same length, so that each overwrites the last in place."""
        numbers = b"%020d %020d %020d" % self
        return b"%b %08x\n" % (numbers, zlib.crc32(numbers))


def read_mark(folder: Path) -> Mark:
    """The folder's mark. One that is absent, as in a 0.1 folder, or not whole claims nothing."""
    try:
        with (folder / MARK_FILE).open("rb") as file:
            line = file.read(len(Mark().encode()))
        mark = Mark(*map(int, line.split()[:3]))
    except (FileNotFoundError, ValueError):
        return Mark()
    except OSError as error:
        raise OncewardError(f"{folder / MARK_FILE} cannot be read: {error.strerror}.") from None
    return mark if mark.encode() == line else Mark()


def write_mark(folder: Path, mark: Mark) -> None:
    """Overwrite the mark without truncating it, so that a kill leaves the old one or the new."""
    descriptor = os.open(folder / MARK_FILE, os.O_WRONLY | os.O_CREAT, 0o600)
    try:
        os.write(descriptor, mark.encode())
    finally:
        os.close(descriptor)
