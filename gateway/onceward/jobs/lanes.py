"""Lanes: one queue of jobs for each target.

Jobs keep their order per target and run side by side across targets. A full lane refuses.
"""

from asyncio import Event
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

MAX_PER_TARGET = 64


class Lanes:
    def __init__(self) -> None:
        self._lanes: dict[str, deque[Event]] = {}

    @contextmanager
    def join(self, identity: str) -> Iterator[Event | None]:
        """Take the last place. The event is set on its turn; there is none if the lane is full."""
        lane = self._lanes.setdefault(identity, deque())
        if len(lane) >= MAX_PER_TARGET:
            yield None
            return
        turn = Event()
        lane.append(turn)
        lane[0].set()
        try:
            yield turn
        finally:
            lane.remove(turn)
            if lane:
                lane[0].set()
            else:
                del self._lanes[identity]
