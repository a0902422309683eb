"""Works through one address's queue, so that an address that is down holds up no other.

A notice leaves the queue only once the service has taken it.
"""

import logging
from collections.abc import Callable
from contextlib import suppress

import anyio

from onceward import Host, StorageError
from onceward_plugins.notify import outbox
from onceward_plugins.notify.addresses import Address, Message

_FIRST_PAUSE_S = 2.0
_LONGEST_PAUSE_S = 300.0

log = logging.getLogger("onceward.notify")


class Delivery:
    """One address's sender. `word` gives an owed notice's message, if any, and whether it holds."""

    def __init__(
        self,
        host: Host,
        address: Address,
        word: Callable[[outbox.Owed], tuple[Message | None, bool]],
    ) -> None:
        self.address = address
        self.key = host.digest(["address", address.url])
        self.problem: str | None = None
        """Why the latest try failed, while something is still owed."""
        self.sending = anyio.Lock()
        """Held from a send until its record, which is what a stop waits for."""
        self._host = host
        self._word = word
        self._woken = anyio.Event()
        self._failed: list[bytes] = []

    def wake(self) -> None:
        """Something new is queued, which is worth a try at once."""
        self._woken.set()

    async def run(self) -> None:
        """Deliver until cancelled, with ever longer pauses while the address fails."""
        pause_s = _FIRST_PAUSE_S
        while True:
            self._woken = anyio.Event()
            owed = await self._host.read(lambda tx: outbox.owed(tx, self.key))
            # What has failed goes last, in case the service refuses just that one.
            by_key = {each.key: each for each in owed}
            self._failed = [key for key in self._failed if key in by_key]
            turn = [key for key in by_key if key not in self._failed] + self._failed
            if not turn:
                self.problem, pause_s = None, _FIRST_PAUSE_S
                await self._woken.wait()
            elif not await self._deliver(by_key[turn[0]]):
                self._failed = [key for key in self._failed if key != turn[0]] + turn[:1]
                with anyio.move_on_after(pause_s):
                    await self._woken.wait()
                pause_s = min(2 * pause_s, _LONGEST_PAUSE_S)

    async def _deliver(self, owed: outbox.Owed) -> bool:
        async with self.sending:
            message, holds = self._word(owed)
            if message:
                before, self.problem = self.problem, await self.address.send(message)
                if self.problem and not before:
                    log.warning("A notice did not reach %s. %s", self.address.label, self.problem)
                if self.problem:
                    return False
            record = outbox.settle if holds else outbox.park
            # While the disk is full only the record is tried again, or the notice would repeat.
            while True:
                with suppress(StorageError):
                    await self._host.write(lambda tx: record(tx, self.key, owed.key))
                    return True
                await anyio.sleep(_FIRST_PAUSE_S)
