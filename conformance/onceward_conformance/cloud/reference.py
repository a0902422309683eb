"""The reference Cloud itself: one broker connection for any number of gateways."""

import secrets
import uuid
from collections import deque
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from typing import Self

import anyio
from anyio.abc import TaskStatus

from onceward import Refusal
from onceward_adapters.mqtt import BrokerError, BrokerSettings, Connection, NotSent, connect
from onceward_cloud.rules import Records
from onceward_conformance.cloud.enrolled import Enrolled
from onceward_conformance.cloud.terms import Terms
from onceward_plugins.cloudlink.wire import Members, decode, encode, topic_root

Relay = Callable[[str, bytes, Callable[[], None]], object]

_RECONNECT_S = 0.1


class ReferenceCloud:
    """A Cloud to use as `async with ReferenceCloud(broker_url) as cloud`.

    It keeps everything in memory. The same `seed` gives the same keys, and a `requests_per_minute`
    of None lifts the limits on handshakes.
    """

    def __init__(
        self,
        broker: str | BrokerSettings,
        *,
        prefix: str = "aether",
        heartbeat_interval_ms: int = 30_000,
        requests_per_minute: int | None = 4,
        trusted_connector: bool = False,
        seed: bytes | None = None,
    ) -> None:
        self._broker = BrokerSettings(url=broker) if isinstance(broker, str) else broker
        self._terms = Terms(
            url=self._broker.url,
            prefix=prefix,
            heartbeat_interval_ms=heartbeat_interval_ms,
            requests_per_minute=requests_per_minute,
            trusted_connector=trusted_connector,
            seed=seed or secrets.token_bytes(32),
        )
        self._gateways: dict[str, Enrolled] = {}
        self.refusals: deque[tuple[str, str]] = deque(maxlen=1000)
        """The gateway id and failure code of the latest uplinks that it met with silence."""
        self.relay: Relay = lambda _topic, _payload, carry: carry()
        """Sees each message, either way. Replace it to record, drop, repeat or delay them."""
        self._connection: Connection | None = None
        self._stack = AsyncExitStack()

    async def __aenter__(self) -> Self:
        tasks = await self._stack.enter_async_context(anyio.create_task_group())
        self._stack.callback(tasks.cancel_scope.cancel)
        try:
            await tasks.start(self._run)
        except BaseException:
            await self._stack.aclose()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()

    def enrol(self, gateway_id: str | None = None) -> Enrolled:
        """Register a gateway and make its key. Without an id, it gets a random one."""
        gateway_id = gateway_id or str(uuid.uuid4())
        root = topic_root(self._terms.prefix, gateway_id)

        def publish(message: Members) -> None:
            topic, payload = encode(message, root)
            self.relay(topic, payload, lambda: self._publish(topic, payload))

        gateway = self._gateways[gateway_id] = Enrolled(self._terms, gateway_id, publish)
        return gateway

    def _publish(self, topic: str, payload: bytes) -> None:
        """Send any bytes. While the broker is away they are lost."""
        if self._connection:
            with suppress(NotSent):
                self._connection.send(topic, payload)

    def _restart(self) -> None:
        """Lose what AetherCloud keeps only in memory: sessions and manifests."""
        for gateway in self._gateways.values():
            gateway._handshake.lose()
            gateway._records.lose_manifest()

    def _forget(self) -> None:
        """Lose everything but the enrolments."""
        for gateway in self._gateways.values():
            gateway._handshake.lose()
            gateway._records = Records()

    async def _run(self, task_status: TaskStatus[None]) -> None:
        started = False
        while True:
            try:
                async with connect(self._broker) as connection:
                    await connection.subscribe(topic_root(self._terms.prefix, "+") + "up/#")
                    self._connection = connection
                    if not started:
                        started = True
                        task_status.started()
                    async for message in connection:
                        if not message.retained:
                            self._hear(message.topic, message.payload)
            except BrokerError:
                if not started:
                    raise
            self._connection = None
            await anyio.sleep(_RECONNECT_S)

    def _hear(self, topic: str, payload: bytes) -> None:
        root = f"{self._terms.prefix}/v1/gateways/"
        gateway_id, _, rest = topic.removeprefix(root).partition("/")

        def carry() -> None:
            try:
                if gateway_id not in self._gateways:
                    raise Refusal("AUTHENTICATION_INVALID", "No such gateway is enrolled.")
                self._gateways[gateway_id]._receive(*decode(payload, rest))
            except Refusal as refusal:
                self.refusals.append((gateway_id, refusal.code))

        self.relay(topic, payload, carry)
