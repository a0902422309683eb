"""A TCP proxy on loopback that can freeze or cut what passes through it."""

import asyncio
from contextlib import suppress
from typing import Any, Self


class Proxy:
    """Use it with `async with`. A client connects to `port` in place of `upstream_port`."""

    def __init__(self, upstream_port: int) -> None:
        self.upstream_port = upstream_port
        self.refusing = False
        """While true, a new connection is closed at once."""
        self.connections = 0
        self.held = b""
        """What has been held back since the last freeze."""
        self._requests, self._replies = asyncio.Event(), asyncio.Event()
        self._tasks: set[Any] = set()
        self.thaw()

    async def __aenter__(self) -> Self:
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        self.port: int = self._server.sockets[0].getsockname()[1]
        return self

    async def __aexit__(self, *_: object) -> None:
        self._server.close()
        self.cut()

    def freeze(self, *, replies_only: bool = False) -> None:
        """Hold bytes until `thaw` delivers them or `cut` loses them."""
        self.held = b""
        self._replies.clear()
        if not replies_only:
            self._requests.clear()

    def hold_requests(self) -> None:
        """Freeze one way, so that `held` is never something that the peer said by itself."""
        self.freeze()
        self._replies.set()

    def thaw(self) -> None:
        self._requests.set()
        self._replies.set()

    def cut(self) -> None:
        """Drop every open connection. A freeze stays in force for new ones."""
        for task in self._tasks:
            task.cancel()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.connections += 1
        self._tasks.add(asyncio.current_task())
        writers = [writer]
        with suppress(OSError, asyncio.CancelledError):
            if not self.refusing:
                replies, upstream = await asyncio.open_connection("127.0.0.1", self.upstream_port)
                writers.append(upstream)
                await asyncio.gather(
                    self._copy(reader, upstream, self._requests),
                    self._copy(replies, writer, self._replies),
                )
        self._tasks.discard(asyncio.current_task())
        for each in writers:
            each.transport.abort()

    async def _copy(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, gate: asyncio.Event
    ) -> None:
        with suppress(OSError):
            while data := await reader.read(65536):
                if not gate.is_set():
                    self.held += data
                await gate.wait()
                writer.write(data)
                await writer.drain()
        await gate.wait()
        writer.close()
