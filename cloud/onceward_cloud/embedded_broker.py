"""An MQTT broker inside the process, for a trial Cloud, the demo and tests.

It listens only on loopback, and speaks only MQTT 3.1.1.
"""

import asyncio
import logging
from contextlib import suppress
from typing import Any, Self
from weakref import WeakSet

import anyio

from onceward import OncewardError

_CONFIG = {
    # The sockets are this module's, so that a stop cuts them as a real broker's death would.
    "listeners": {"default": {"type": "external", "bind": "127.0.0.1:0"}},
    "plugins": {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}},
}
_QUIET_LOOPS: WeakSet[asyncio.AbstractEventLoop] = WeakSet()


class Broker:
    """An MQTT broker to use as `async with Broker() as broker`.

    It takes any login, and forgets everything on a stop. Port 0 picks a free port.
    """

    def __init__(self, port: int = 0) -> None:
        self.port = port
        self._server: asyncio.Server | None = None
        self._broker: Any = None
        self._clients: dict[asyncio.StreamWriter, asyncio.Task[Any]] = {}

    @property
    def url(self) -> str:
        """What a client puts in its `url` setting. The port is known once it has started."""
        return f"mqtt://127.0.0.1:{self.port}"

    async def __aenter__(self) -> Self:
        await self.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.stop()

    async def start(self) -> None:
        """Begin to listen. Raises `OncewardError` if the extra `demo` is not installed."""
        try:
            from amqtt.broker import Broker as Amqtt
            from amqtt.errors import ProtocolHandlerError
        except ImportError:
            raise OncewardError(
                "The embedded broker needs the extra `demo`. In Onceward's checkout, run: "
                "pip install '.[demo]'"
            ) from None
        # In logs and in tasks that nobody awaits, a client that merely goes away is a fault.
        _overlook(ProtocolHandlerError)
        for name in ("amqtt", "transitions"):
            logging.getLogger(name).setLevel(logging.CRITICAL)
        self._broker = Amqtt(_CONFIG)
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", self.port)
        self.port = self._server.sockets[0].getsockname()[1]
        await self._broker.start()

    async def stop(self) -> None:
        """Cut every connection without warning, as a broker that dies does."""
        if not self._server:
            return
        self._server.close()
        self._server = None
        clients = dict(self._clients)
        for writer in clients:
            writer.transport.abort()
        with anyio.move_on_after(5, shield=True):
            if clients:
                await asyncio.wait(clients.values(), timeout=1)
            await self._broker.shutdown()
        for task in clients.values():
            task.cancel()

    async def restart(self) -> None:
        """Stop, and start again on the same port."""
        await self.stop()
        await self.start()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if task := asyncio.current_task():
            self._clients[writer] = task
        try:
            # amqtt raises many kinds for a packet that it cannot parse, such as an MQTT 5 one.
            with suppress(Exception, asyncio.CancelledError):
                await self._broker.stream_connected(reader, writer, "default")
        finally:
            del self._clients[writer]
            writer.close()


def _overlook(kind: type[Exception]) -> None:
    """It stays on the loop, since such a task is reported only when it is collected."""
    loop = asyncio.get_running_loop()
    if loop in _QUIET_LOOPS:
        return
    _QUIET_LOOPS.add(loop)
    report = loop.get_exception_handler() or type(loop).default_exception_handler

    def handle(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        if not isinstance(context.get("exception"), kind):
            report(loop, context)

    loop.set_exception_handler(handle)
