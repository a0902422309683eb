"""Stops a flood of events before they become jobs.

A job costs a write even when its grant refuses it, so only a few past a route's rate get one.
"""

import time
from collections import deque

from onceward import Rate, Refusal

SPARE_JOBS = 5
"""Beyond the route's rate. They leave receipts that say why the device was turned away."""


class FloodGate:
    """One for each route, so that a flood of one event starves no other."""

    def __init__(self) -> None:
        self._times_s: deque[float] = deque()

    def admit(self, rate: Rate) -> None:
        now_s = time.monotonic()
        while self._times_s and self._times_s[0] <= now_s - rate.per_s:
            self._times_s.popleft()
        if len(self._times_s) >= rate.uses + SPARE_JOBS:
            raise Refusal("EVENT_FLOOD", f"Its route allows {rate.uses} in {rate.per_s} s.")
        self._times_s.append(now_s)
