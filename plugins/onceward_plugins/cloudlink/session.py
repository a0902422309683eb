"""One session with the Cloud: its clock, its heartbeat and its open streams.

It ends when the Cloud stops answering heartbeats, and is never resumed.
"""

import math
from collections import deque
from collections.abc import Callable

import anyio

from onceward_plugins.cloudlink.stream import Stream
from onceward_plugins.cloudlink.wire.envelope import Delivery
from onceward_plugins.cloudlink.wire.session import (
    Accepted,
    DurableAck,
    Heartbeat,
    ReplayRequest,
)
from onceward_plugins.cloudlink.wire.signing import Members, Signer, signed_uplink

MISSED_HEARTBEATS = 2
LATEST_TIME_MS = 2**48
_HEARTBEAT_RANGE_MS = (50, 300_000)
_OLDEST_HEARTBEAT_INTERVALS = 3


class Session:
    """Signs and sends messages under one binding, and passes acknowledgements to their streams."""

    def __init__(
        self,
        accepted: Accepted,
        signer: Signer | None,
        publish: Callable[[Members], object],
        resend_s: float,
    ) -> None:
        self.accepted = accepted
        self.binding = accepted.binding
        self.streams: dict[tuple[str, int], Stream] = {}
        self.heard_ms = int(accepted.server_time_ms)
        """The latest time that the Cloud has stated. It is never ahead of the Cloud."""
        self._heard_at_s = anyio.current_time()
        self.signer = signer
        self._publish = publish
        self._resend_s = resend_s
        shortest_ms, longest_ms = _HEARTBEAT_RANGE_MS
        self._interval_ms = min(max(accepted.heartbeat_interval_ms, shortest_ms), longest_ms)
        self._heartbeats: deque[tuple[int, float]] = deque()
        """Those that may yet be answered: the time that each states, and when it was sent."""
        self._reached_s = -math.inf
        self._last_heartbeat_ms = 0
        self._last_stamp = 0
        self._answered = False
        self._unanswered = 0
        self._ended = anyio.Event()
        self._why = ""

    def now_ms(self) -> int:
        """The Cloud's time. It is unsigned, so it may shorten authority but never extend it."""
        return self.heard_ms + int((anyio.current_time() - self._heard_at_s) * 1000)

    def stamp(self) -> int:
        """A number for an epoch or generation that not even a lost disk would bring up again."""
        self._last_stamp = max(self._last_stamp + 1, self.now_ms())
        return self._last_stamp

    def send(self, delivery: Delivery) -> None:
        self._sign_and_publish(delivery.envelope(self.binding))

    def send_signed_whole(self, message: Members) -> None:
        assert self.signer
        self._publish({**message, "message_authentication": self.signer.sign(message)})

    def open(
        self,
        key: tuple[str, int],
        on_settled: Callable[[Delivery], object],
        on_blocked: Callable[[], object] | None,
    ) -> Stream:
        stream = self.streams[key] = Stream(self.send, self._resend_s, on_settled, on_blocked)
        return stream

    async def deliver(self, delivery: Delivery) -> bool:
        """Send until it is acknowledged. False if its stream is blocked."""
        key, over = (delivery.stream_id, delivery.epoch), anyio.Event()
        stream = self.open(key, lambda _: over.set(), over.set)
        try:
            stream.push(delivery)
            await over.wait()
            return not stream.pending
        finally:
            del self.streams[key]

    def receive(self, message: Heartbeat | DurableAck | ReplayRequest) -> None:
        message.check_session(self.binding)
        if isinstance(message, Heartbeat):
            message.check_cursors()
            # A repeat of an old answer says nothing about the present.
            if self.heard_ms + self._answered <= message.observed_at_ms < LATEST_TIME_MS:
                self._hear(int(message.observed_at_ms))
        elif stream := self.streams.get((message.stream_id, message.stream_epoch)):
            if isinstance(message, DurableAck):
                stream.acknowledge(message)
            else:
                stream.resend(message.from_position)

    def end(self, why: str) -> None:
        self._why = self._why or why
        self._ended.set()

    async def keep(self) -> str:
        """Beat and resend until the session is over, and say why it is."""
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._beat)
            tasks.start_soon(self._resend)
            await self._ended.wait()
            tasks.cancel_scope.cancel()
        return self._why

    def _hear(self, cloud_ms: int) -> None:
        """An answer names no heartbeat, so it counts for the oldest that the Cloud would take."""
        self.heard_ms, self._heard_at_s = cloud_ms, anyio.current_time()
        self._answered, self._unanswered = True, 0
        while self._heartbeats:
            stated_ms, self._reached_s = self._heartbeats.popleft()
            if cloud_ms - stated_ms < _OLDEST_HEARTBEAT_INTERVALS * self._interval_ms:
                break

    async def _beat(self) -> None:
        while self._unanswered < MISSED_HEARTBEATS:
            self._unanswered += 1
            self._last_heartbeat_ms = max(self._last_heartbeat_ms + 1, self.now_ms())
            self._heartbeats.append((self._last_heartbeat_ms, anyio.current_time()))
            at_ms = str(self._last_heartbeat_ms)
            self._sign_and_publish(
                self.binding.message("heartbeat", observed_at_ms=at_ms, cursors=[])
            )
            await anyio.sleep(self._interval_ms / 1000)
        self.end(f"The Cloud left {MISSED_HEARTBEATS} heartbeats unanswered.")

    async def _resend(self) -> None:
        while True:
            await anyio.sleep(self._resend_s / 2)
            for stream in tuple(self.streams.values()):
                stream.tick(anyio.current_time(), self._reached_s)

    def _sign_and_publish(self, uplink: Members) -> None:
        if self.signer:
            uplink["message_authentication"] = self.signer.sign(signed_uplink(uplink))
        self._publish(uplink)
