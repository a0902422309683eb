"""What one client may take: places on a listener, and allowances that refill with time.

However many clients there are, the memory for them is bounded.
"""

import time
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass

MAX_CLIENTS = 4096
MAX_HEAD_BYTES = 16_384


@dataclass(frozen=True, kw_only=True)
class ConnectionLimits:
    """How many connections a listener holds, and how long it waits for each client."""

    places: int = 256
    head_s: float = 10
    """For a request's address and headers. A silent client is dropped within twice this."""
    stall_s: float = 30
    """For a TLS handshake, and for a client to read more of its answer."""


class Allowance:
    """A token bucket for each client."""

    def __init__(
        self, burst: float, per_s: float, now_s: Callable[[], float] = time.monotonic
    ) -> None:
        self._burst = burst
        self._per_s = per_s
        self._now_s = now_s
        self._buckets: OrderedDict[str, tuple[float, float]] = OrderedDict()

    def left(self, client: str) -> float:
        """How many the client could use now."""
        now_s = self._now_s()
        had, at_s = self._buckets.get(client, (self._burst, now_s))
        return min(self._burst, had + (now_s - at_s) * self._per_s)

    def take(self, client: str) -> bool:
        """Use one, if there is one."""
        left = self.left(client)
        allowed = left >= 1
        self._buckets[client] = (left - allowed, self._now_s())
        self._buckets.move_to_end(client)
        if len(self._buckets) > MAX_CLIENTS:
            self._buckets.popitem(last=False)
        return allowed
