"""Keeps the broker connection, and one session after another on it.

No message from the Cloud's side, however malformed, can stop either.
"""

import logging
import random
from collections import Counter
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any, NoReturn

import anyio
import anyio.lowlevel

from onceward import Host, Refusal
from onceward_adapters.mqtt import BrokerError, Connection, NotSent, connect
from onceward_plugins.cloudlink.handshake import Handshake
from onceward_plugins.cloudlink.session import Session
from onceward_plugins.cloudlink.settings import CloudSettings, Keyring
from onceward_plugins.cloudlink.status import State
from onceward_plugins.cloudlink.wire.control import CAPABILITY_CONTROL, Offer
from onceward_plugins.cloudlink.wire.fleet import GONE_TOPIC, NOTICE, KeyNotice
from onceward_plugins.cloudlink.wire.messages import KINDS, decode, encode, topic_root
from onceward_plugins.cloudlink.wire.session import (
    Accepted,
    Challenge,
    DurableAck,
    Heartbeat,
    ReplayRequest,
)
from onceward_plugins.cloudlink.wire.signing import Members

STARTING = "starting"
_FIRST_PAUSE_S = 0.5
_LONGEST_PAUSE_S = 30.0
_SUBSCRIBE_S = 10
_MESSAGES_PER_TURN = 64
_SILENCE = (
    "The Cloud does not answer. Check that it runs, and prefix, gateway_id, the credential, the "
    "gateway's key, mode and the broker's ACL."
)

log = logging.getLogger("onceward")


class Link:
    """Reconnects, shakes hands, and hands each incoming message to the session or to `on_offer`."""

    def __init__(
        self,
        host: Host,
        settings: CloudSettings,
        *,
        serve: Callable[[Session], Coroutine[Any, Any, None]],
        on_offer: Callable[[Offer, Members, Session | None], object],
        on_notice: Callable[[KeyNotice, Members, Session | None], object],
        on_state: Callable[[], object],
    ) -> None:
        self.handshake = Handshake(host)
        self.session: Session | None = None
        self.state: State = "stopped"
        self.detail = "The gateway is not running."
        self.refused: Counter[str] = Counter()
        """Downlinks turned away, by failure code."""
        self._host = host
        self._serve = serve
        self._on_offer = on_offer
        self._on_notice = on_notice
        self._on_state = on_state
        self._connection: Connection | None = None
        self._asking = anyio.CancelScope()
        self._trouble = ""
        self._pause_s = _FIRST_PAUSE_S
        self._adopt(settings)

    def reload(self, settings: CloudSettings) -> None:
        """Keys take effect at once. A session whose key is gone ends."""
        identity, keys = self._identity, self._session_keys.valid_at(self._host.clock.now_ms())
        self._adopt(settings)
        key_id, kept = self.handshake.key_id, self._session_keys.valid_at(self._host.clock.now_ms())
        if self._connection and identity != self._identity:
            self._connection.close("The settings have changed. Connecting again.")
        elif self.session and key_id and kept.get(key_id) != keys.get(key_id):
            self.session.end("The key that opened the session was withdrawn.")
        elif self.session:
            self.session.signer = self.signer

    def report(self, state: State, detail: str = "") -> None:
        self.state, self.detail = state, detail
        self._on_state()

    async def run(self) -> NoReturn:
        self.report("connecting", STARTING)
        while True:
            try:
                await self._connect()
            except* BrokerError as errors:
                self.report("connecting", str(errors.exceptions[0]))
            # The jitter keeps a fleet from coming back all at once.
            await anyio.sleep(self._pause_s * random.uniform(0.25, 1))
            self._pause_s = min(self._pause_s * 2, _LONGEST_PAUSE_S)

    def _adopt(self, settings: CloudSettings) -> None:
        self._settings = settings
        self._identity = settings.identity
        self.signer = settings.signer()
        self._session_keys = Keyring(settings.session_keys)
        self._root = topic_root(settings.prefix, settings.gateway_id)

    async def _connect(self) -> None:
        settings, identity = self._settings, self._identity
        topics = {kind.topic for kind in KINDS.values() if kind.topic.startswith("down/")}
        if not settings.offer_capabilities:
            topics.remove(KINDS[CAPABILITY_CONTROL.offer_kind].topic)
        if not settings.fleet:
            topics.remove(KINDS[NOTICE].topic)
        async with connect(
            settings,
            client_id=f"onceward-{settings.gateway_id}",
            on_drop=lambda _: self._refuse("FIELD_BOUND"),
            will_topic=self._root + GONE_TOPIC if settings.fleet else None,
        ) as connection:
            if identity != self._identity:
                return
            self._connection = connection
            try:
                with anyio.move_on_after(_SUBSCRIBE_S) as waiting:
                    await connection.subscribe(*(self._root + topic for topic in sorted(topics)))
                if waiting.cancelled_caught:
                    raise BrokerError("The broker does not answer a subscription.")
                async with anyio.create_task_group() as tasks:
                    tasks.start_soon(self._hold_sessions)
                    await self._listen(connection)
            finally:
                self._connection = self.session = None

    async def _hold_sessions(self) -> NoReturn:
        why = STARTING if self.detail == STARTING else "Waiting for the Cloud to answer."
        while True:
            self._trouble = ""
            self.report("handshaking", why)
            with anyio.CancelScope() as self._asking:
                await self.handshake.ask(
                    self._settings,
                    self._publish,
                    lambda: self.report("handshaking", self._trouble or _SILENCE),
                )
            assert self.session
            self._pause_s = _FIRST_PAUSE_S
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self._serve, self.session)
                why = await self.session.keep()
                self.session = None
                tasks.cancel_scope.cancel()

    async def _listen(self, connection: Connection) -> None:
        count = 0
        async for message in connection:
            if not message.retained:
                try:
                    self._receive(message.topic.removeprefix(self._root), message.payload)
                except Refusal as refusal:
                    self._refuse(refusal.code)
            count += 1
            if count % _MESSAGES_PER_TURN == 0:
                await anyio.lowlevel.checkpoint()

    def _receive(self, topic: str, raw: bytes) -> None:
        message, members = decode(raw, topic)
        if isinstance(message, Offer):
            self._on_offer(message, members, self.session)
        elif isinstance(message, KeyNotice):
            self._on_notice(message, members, self.session)
        elif isinstance(message, DurableAck | Heartbeat | ReplayRequest):
            # Answers to an earlier session are ordinary after a reconnection.
            if self.session and message.binding == self.session.binding:
                self.session.receive(message)
        elif isinstance(message, Challenge | Accepted) and not self.session:
            try:
                self._shake_hands(message, members)
            except Refusal as refusal:
                self._trouble = refusal.detail
                self.report("handshaking", refusal.detail)
                raise

    def _shake_hands(self, message: Challenge | Accepted, members: Members) -> None:
        if isinstance(message, Accepted):
            if self.handshake.takes(message):
                # At once, since an offer may be next in line.
                resend_s = self._settings.resend_s
                self.session = Session(message, self.signer, self._publish, resend_s)
                self._asking.cancel()
        elif self.signer:
            keys = self._session_keys.valid_at(self._host.clock.now_ms())
            if hello := self.handshake.answer(message, members, keys, self.signer):
                self._publish(hello)

    def _publish(self, message: Members) -> None:
        if self._connection:
            with suppress(NotSent):  # To the protocol this is one more loss, and it resends.
                self._connection.send(*encode(message, self._root))

    def _refuse(self, code: str) -> None:
        self.refused[code] += 1
        if self.refused[code].bit_count() == 1:  # A flood must not fill the log.
            log.warning("cloudlink: refused a message: %s (%d so far)", code, self.refused[code])
        self._host.audit_refusal(code)
