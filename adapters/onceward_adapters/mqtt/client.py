"""aiomqtt's client, with the facts that it keeps to itself brought out.

aiomqtt 2 drops a PUBACK's reason, so a denied publish looks accepted. It also drops the CONNACK's
limits, and leaves callers waiting when the connection ends. Every use of its private names is in
this file. A client connects once, so no message is ever sent a second time.
"""

import asyncio
import logging
import math
import socket
import ssl
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import aiomqtt
from paho.mqtt.client import MQTTMessage
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from onceward_adapters.mqtt.errors import BrokerError, NoMqtt5, NotSent, PublishDenied
from onceward_adapters.mqtt.login import BrokerSettings, address, tls_context

KEEPALIVE_S = 15
_UNSUPPORTED_VERSION = 132
# Each failure reaches the caller as an error, so the library need not log it too.
_SILENT = logging.Logger("aiomqtt", logging.CRITICAL)


class Client(aiomqtt.Client):
    """One clean session. The callbacks run on the event loop, and must not call `hang_up`."""

    def __init__(
        self,
        settings: BrokerSettings,
        client_id: str,
        protocol: aiomqtt.ProtocolVersion,
        *,
        on_message: Callable[[MQTTMessage], None],
        on_puback: Callable[[], None],
        on_end: Callable[[BrokerError], None],
        will_topic: str | None = None,
    ) -> None:
        host, port, _ = address(settings.url)
        super().__init__(
            host,
            port,
            username=settings.username,
            password=settings.password_file.text if settings.password_file else None,
            identifier=client_id,
            protocol=protocol,
            will=aiomqtt.Will(will_topic, b"{}", qos=1) if will_topic else None,
            keepalive=KEEPALIVE_S,
            timeout=math.inf,  # The caller sets each deadline.
            max_inflight_messages=0,  # Otherwise messages would be queued for later.
            socket_options=[(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)],
            logger=_SILENT,
        )
        self.connack: Properties | None = None
        """What an MQTT 5 broker said of itself, such as `ReceiveMaximum`."""
        self._settings = settings
        self._has_will = bool(will_topic)
        self._version = "5" if protocol == aiomqtt.ProtocolVersion.V5 else "3.1.1"
        self._tell_message, self._tell_puback, self._tell_end = on_message, on_puback, on_end
        self._denials: dict[int, ReasonCode] = {}
        self._dialled = self._hung_up = False
        self._disconnected.add_done_callback(self._on_unreadable)

    def publish_nowait(self, topic: str, payload: bytes) -> None:
        """Like `publish` at QoS 1, but it neither waits for the answer nor needs a task."""
        if failure := self._client.publish(topic, payload, qos=1).rc:
            raise NotSent(f"The MQTT client could not go on: {aiomqtt.MqttCodeError(failure)}")

    def certificate(self) -> bytes | None:
        """The broker's certificate in DER, if the connection is TLS."""
        link = self._client.socket()
        return link.getpeercert(binary_form=True) if isinstance(link, ssl.SSLSocket) else None

    def hang_up(self) -> None:
        """Leave at once, where `__aexit__` would wait for a broker that has stopped reading."""
        self._hung_up = True
        if self._dialled and self._client.socket():
            if self._client.is_connected():
                if not self._has_will:  # A goodbye would cancel it.
                    self._client.disconnect()
                self._client.loop_write()
            self._client._sock_close()  # What could not be written just now never leaves.

    def _client_connect(self) -> None:
        """It runs in a thread, which goes on when the caller gives up."""
        url = self._settings.url
        try:
            if context := tls_context(self._settings):
                self._client.tls_set_context(context)
            super()._client_connect()
        except ssl.SSLCertVerificationError as error:
            raise BrokerError(
                f"The certificate of {url} is not trusted: {error.verify_message.rstrip('.')}. "
                "Check ca_file, the host's name and the clock."
            ) from None
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", None) or error
            raise BrokerError(
                f"Cannot connect to {url}: {cause}. Check the url, and that the broker runs."
            ) from None
        self._loop.call_soon_threadsafe(self._on_dialled)

    def _on_dialled(self) -> None:
        self._dialled = True
        if self._hung_up:
            self.hang_up()

    def _on_socket_register_write(self, client: Any, userdata: Any, sock: Any) -> None:
        # aiomqtt would watch the descriptor even if it has closed since, and is now another's.
        # It would also wait for a turn of the loop to learn of room that is nearly always there.
        def write() -> None:
            if client.socket() and not self._hung_up:
                client.loop_write()
            if client.socket() and not self._hung_up and client.want_write():
                self._loop.add_writer(sock.fileno(), client.loop_write)

        if self._dialled:
            self._loop.call_soon(write)
        else:
            self._loop.call_soon_threadsafe(write)

    def _on_connect(
        self,
        client: Any,
        userdata: Any,
        flags: Any,
        reason_code: ReasonCode,
        properties: Properties | None = None,
    ) -> None:
        if reason_code == _UNSUPPORTED_VERSION:
            self._tell_end(NoMqtt5(f"The broker does not speak MQTT {self._version}."))
        elif reason_code.is_failure:
            advice = "Check username, password_file and the broker's list of users."
            self._tell_end(
                BrokerError(f"The broker refused the connection: {reason_code}. {advice}")
            )
        else:
            self.connack = properties
            super()._on_connect(client, userdata, flags, reason_code, properties)

    def _on_disconnect(
        self,
        client: Any,
        userdata: Any,
        flags: Any,
        reason_code: ReasonCode,
        properties: Any = None,
    ) -> None:
        if not self._connected.done():
            advice = "Check whether it needs mqtts:// or a client certificate."
            self._tell_end(NoMqtt5(f"The broker hung up without an answer. {advice}"))
        elif flags.is_disconnect_packet_from_server:
            self._tell_end(BrokerError(f"The broker ended the connection: {reason_code}."))
        else:
            self._tell_end(BrokerError("The connection to the broker was lost."))

    def _on_unreadable(self, failure: asyncio.Future[None]) -> None:
        kind = type(failure.exception()).__name__
        self._tell_end(BrokerError(f"The peer does not speak MQTT ({kind})."))
        self.hang_up()

    def _on_message(self, client: Any, userdata: Any, message: MQTTMessage) -> None:
        self._tell_message(message)  # aiomqtt's own queue has no bound in bytes.

    def _on_publish(
        self, client: Any, userdata: Any, mid: int, reason_code: ReasonCode, properties: Properties
    ) -> None:
        if reason_code.is_failure and mid in self._pending_publishes:
            self._denials[mid] = reason_code
        super()._on_publish(client, userdata, mid, reason_code, properties)
        self._tell_puback()

    @contextmanager
    def _pending_call(self, mid: int, value: Any, pending_dict: dict[int, Any]) -> Iterator[None]:
        """`publish` waits within this, and nothing else tells it the message's id."""
        try:
            with super()._pending_call(mid, value, pending_dict):
                yield
        finally:
            denial = self._denials.pop(mid, None)
        if denial is not None:
            raise PublishDenied(f"The broker refused the message: {denial}.")
