"""The household's pause of Cloud control.

It begins as soon as it is asked for, and ends only once that is stored.
"""

from functools import partial

from msgspec import Struct

from onceward import Host, Transaction

_FACT = "cloudlink.pause"


class Paused(Struct, frozen=True):
    """Who paused Cloud control, and when."""

    by: str
    at_ms: int


class Pause:
    """The switch. While `current` is set, every offer is refused."""

    def __init__(self, host: Host) -> None:
        self.current: Paused | None = None
        self._host = host
        self._asked = 0

    def load(self, tx: Transaction) -> None:
        self.current = tx.recall(_FACT, Paused)

    async def set(self, paused: bool, by: str) -> None:
        self._asked += 1
        if paused and not self.current:
            self.current = Paused(by, self._host.clock.now_ms())
        wanted = self.current if paused else None

        def store(tx: Transaction) -> None:
            if tx.recall(_FACT, Paused) != wanted:
                tx.remember(_FACT, wanted)
                tx.audit("cloudlink.paused" if paused else "cloudlink.resumed", by=by)
            tx.after_commit(settle)

        settle = partial(self._settle, self._asked, wanted)
        await self._host.write(store)

    def _settle(self, asked: int, wanted: Paused | None) -> None:
        if asked == self._asked:  # A slow resumption must not undo a later pause.
            self.current = wanted
