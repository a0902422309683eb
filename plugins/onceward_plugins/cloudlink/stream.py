"""Sends the deliveries of one epoch of one stream, again and again until acknowledged.

Nothing leaves the stream but by an acknowledgement that matches it exactly.

The Cloud meets a refusal with silence, and a loss or a backlog looks the same. So a stream counts
as blocked only when its oldest delivery is unanswered and heartbeats sent after it are answered.
"""

from collections import deque
from collections.abc import Callable
from itertools import islice

from onceward_plugins.cloudlink.wire.envelope import Delivery
from onceward_plugins.cloudlink.wire.session import DurableAck

WINDOW = 128
_FIRST_TELLING_TRY = 4
_LONGEST_PAUSE = 32
_LONGEST_PATIENT_PAUSE = 2048


class Stream:
    """A stream with no `on_blocked` is patient: it never gives up, and tries ever more rarely."""

    def __init__(
        self,
        send: Callable[[Delivery], object],
        resend_s: float,
        on_settled: Callable[[Delivery], object],
        on_blocked: Callable[[], object] | None = None,
    ) -> None:
        self.pending: deque[Delivery] = deque()
        self.on_blocked = on_blocked
        self._send = send
        self._resend_s = resend_s
        self._on_settled = on_settled
        self._due_s: float | None = None
        self._tries = 1
        self._ignored = 0
        """How many late tries the Cloud has passed over."""
        self._telling_s: float | None = None
        """When the late try was made that the Cloud has yet to reach."""

    def push(self, delivery: Delivery) -> None:
        self.pending.append(delivery)
        if len(self.pending) <= WINDOW:
            self._send(delivery)

    def acknowledge(self, ack: DurableAck) -> None:
        """Settle everything up to the acknowledged position. An older one changes nothing."""
        pending = self.pending
        if not (count := ack.settles(pending, WINDOW)):
            return
        for _ in range(count):
            self._on_settled(pending.popleft())
        self._restart()
        for delivery in islice(pending, WINDOW - count, WINDOW):
            self._send(delivery)

    def resend(self, from_position: int = 0) -> None:
        for delivery in tuple(islice(self.pending, WINDOW)):
            if delivery.position >= from_position:
                self._send(delivery)

    def tick(self, now_s: float, reached_s: float) -> None:
        """The Cloud has dealt with whatever was sent before `reached_s`, unless it was lost."""
        if not self.pending:
            return
        if self._due_s is None:
            self._due_s = now_s + self._resend_s
        if now_s < self._due_s:
            return
        if self._telling_s is not None and self._telling_s < reached_s:
            self._ignored += 1
            self._telling_s = None
        # Twice, so that one try was made after an answer and before the next.
        if self.on_blocked and self._ignored >= 2:
            self._restart()
            self.on_blocked()
            return
        longest = _LONGEST_PAUSE if self.on_blocked else _LONGEST_PATIENT_PAUSE
        self._due_s = now_s + self._resend_s * min(2**self._tries, longest)
        self._tries = min(self._tries + 1, 16)
        if self._tries >= _FIRST_TELLING_TRY and self._telling_s is None:
            self._telling_s = now_s
        self.resend()

    def _restart(self) -> None:
        self._due_s, self._tries, self._ignored, self._telling_s = None, 1, 0, None
