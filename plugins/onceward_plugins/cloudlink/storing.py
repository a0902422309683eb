"""A database write that waits out a full disk, for what the link cannot go on without."""

from collections.abc import Callable
from typing import TypeVar

import anyio

from onceward import Host, StorageError, Transaction

T = TypeVar("T")

_PAUSE_S = 1.0


async def write_patiently(host: Host, work: Callable[[Transaction], T]) -> T:
    while True:
        try:
            return await host.write(work)
        except StorageError:
            await anyio.sleep(_PAUSE_S)
