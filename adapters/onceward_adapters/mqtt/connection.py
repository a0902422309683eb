"""One connection to a broker, as plugins use it.

It never reconnects, what waits in either direction is bounded, and when it ends every caller
learns why.
"""

import asyncio
import logging
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal, Self, cast

import aiomqtt
import anyio
from msgspec import Struct
from paho.mqtt.client import MQTTMessage
from paho.mqtt.reasoncodes import ReasonCode

from onceward_adapters.mqtt.client import Client
from onceward_adapters.mqtt.errors import BrokerError, Denied, NotSent
from onceward_adapters.mqtt.login import BrokerSettings

MAX_MESSAGE_BYTES = 1 << 20
MAX_INBOX_BYTES = 16 << 20
MAX_INBOX_MESSAGES = 4096
MAX_UNACKNOWLEDGED = 4096
MAX_FILTERS = 8
"""In one SUBSCRIBE. AWS IoT takes no more."""

log = logging.getLogger("onceward")


class Message(Struct, frozen=True):
    """A message received. `retained` means that the broker had it stored, so it may be old."""

    topic: str
    payload: bytes
    retained: bool


class Connection:
    """What `connect` yields. One task iterates over it to receive; any task may send."""

    def __init__(
        self,
        settings: BrokerSettings,
        client_id: str,
        version: Literal["3.1.1", "5"],
        on_drop: Callable[[str], object] | None,
        will_topic: str | None = None,
    ) -> None:
        self.version = version
        """The version of MQTT that is spoken."""
        self.dropped = 0
        """How many incoming messages were too large, or found the inbox full."""
        self._client = Client(
            settings,
            client_id,
            aiomqtt.ProtocolVersion.V5 if version == "5" else aiomqtt.ProtocolVersion.V311,
            on_message=self._on_message,
            on_puback=self._on_puback,
            on_end=self._end,
            will_topic=will_topic,
        )
        self._on_drop = on_drop
        self._ended: BrokerError | None = None
        self._waits: set[anyio.CancelScope] = set()
        self._window = MAX_UNACKNOWLEDGED
        self._unacknowledged = 0
        self._room = asyncio.Event()
        self._inbox: deque[Message] = deque()
        self._inbox_bytes = 0
        self._arrival = asyncio.Event()

    async def subscribe(self, *topics: str) -> None:
        """Subscribe at QoS 1, and wait for the broker's answer."""
        has_wildcards = getattr(self._client.connack, "WildcardSubscriptionAvailable", True)
        if not has_wildcards and any("+" in topic or "#" in topic for topic in topics):
            raise Denied("The broker takes no subscription with a wildcard.")
        for start in range(0, len(topics), MAX_FILTERS):
            some = topics[start : start + MAX_FILTERS]
            self._require_open()
            with self._until_it_ends():
                answer = await self._client.subscribe([(topic, 1) for topic in some])
            for topic, reason in zip(some, cast(list[ReasonCode], answer), strict=False):
                if reason.is_failure:
                    raise Denied(f"The broker denies a subscription to {topic}. Check its ACL.")

    def send(self, topic: str, payload: bytes) -> None:
        """Send at QoS 1, in order and without waiting. Nobody learns the broker's answer."""
        with self._place_in_window(topic, payload, False):
            self._client.publish_nowait(topic, payload)

    async def publish(self, topic: str, payload: bytes, *, retain: bool = False) -> None:
        """Send at QoS 1, and wait for the broker's answer. The caller sets the deadline."""
        while self._unacknowledged >= self._window and not self._ended:
            self._room.clear()
            await self._room.wait()
        with self._place_in_window(topic, payload, retain), self._until_it_ends():
            await self._client.publish(topic, payload, qos=1, retain=retain)

    def close(self, why: str = "The connection to the broker was closed.") -> None:
        """Whoever waits on this connection gets a `BrokerError` that says `why`."""
        self._end(BrokerError(why))
        self._client.hang_up()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Message:
        while not self._inbox:
            if self._ended:
                raise self._ended
            self._arrival.clear()
            await self._arrival.wait()
        message = self._inbox.popleft()
        self._inbox_bytes -= len(message.payload) + len(message.topic)
        return message

    async def _open(self) -> None:
        try:
            with self._until_it_ends():
                await self._client.__aenter__()
        except BaseException:
            self.close()
            raise
        allowed = getattr(self._client.connack, "ReceiveMaximum", self._window)
        self._window = min(self._window, allowed)

    def _objection(self, topic: str, payload: bytes, retain: bool) -> str | None:
        """Why the broker would hang up on this message, by the limits that it stated in MQTT 5."""
        stated = self._client.connack
        if not getattr(stated, "MaximumQoS", 1):
            return "The broker takes only QoS 0, at which it acknowledges nothing."
        if retain and not getattr(stated, "RetainAvailable", True):
            return "The broker takes no retained messages."
        if most := getattr(stated, "MaximumPacketSize", None):
            # The topic's length, the packet's id and no properties; then its type and its length.
            rest = len(topic.encode()) + len(payload) + 5
            if rest + 1 + -(-rest.bit_length() // 7) > most:
                return f"The broker takes packets of at most {most:,} bytes, topic included."
        return None

    def _require_open(self) -> None:
        if self._ended:
            raise NotSent(str(self._ended))

    @contextmanager
    def _until_it_ends(self) -> Iterator[None]:
        """Cut short a wait for the broker's answer when the connection ends."""
        with anyio.CancelScope() as wait:
            self._waits.add(wait)
            try:
                yield
            except aiomqtt.MqttError as error:  # With no timeout, it comes only before a write.
                raise NotSent(f"The MQTT client could not go on: {error}") from None
            finally:
                self._waits.remove(wait)
        if wait.cancelled_caught and self._ended:
            raise type(self._ended)(str(self._ended))

    @contextmanager
    def _place_in_window(self, topic: str, payload: bytes, retain: bool) -> Iterator[None]:
        """Count a message until its PUBACK comes, even if its sender has stopped waiting."""
        self._require_open()
        if why := self._objection(topic, payload, retain):
            raise NotSent(why)
        if self._unacknowledged >= self._window:
            raise NotSent(f"The broker has yet to acknowledge {self._window:,} messages.")
        self._unacknowledged += 1
        try:
            yield
        except (NotSent, TypeError, ValueError):
            self._on_puback()
            raise

    def _on_puback(self) -> None:
        self._unacknowledged -= 1
        self._room.set()

    def _on_message(self, message: MQTTMessage) -> None:
        topic, size = message.topic, len(message.payload)
        full = len(self._inbox) >= MAX_INBOX_MESSAGES or self._inbox_bytes + size > MAX_INBOX_BYTES
        if full or size > MAX_MESSAGE_BYTES:
            self._drop(topic, "too many are waiting" if full else "it is over 1 MiB")
        else:
            self._inbox.append(Message(topic, bytes(message.payload), bool(message.retain)))
            self._inbox_bytes += size + len(topic)
            self._arrival.set()

    def _drop(self, topic: str, why: str) -> None:
        self.dropped += 1
        if self.dropped.bit_count() == 1:  # A flood must not fill the log.
            log.warning("Dropped a message on %.100r: %s (%d so far)", topic, why, self.dropped)
        if self._on_drop:
            asyncio.get_running_loop().call_soon(self._on_drop, topic)

    def _end(self, error: BrokerError) -> None:
        if self._ended:
            return
        self._ended = error
        for wait in self._waits:
            wait.cancel()
        self._room.set()
        self._arrival.set()
