"""The virtual home's server: HTTP and WebSockets on one loopback port.

Its connections can be cut at any moment. It touches no signal handler and no logger, so it can
share a process with the gateway under test.
"""

import asyncio
import logging
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress

import h11
import msgspec
from websockets.frames import Frame, Opcode
from websockets.http11 import Request as Handshake
from websockets.protocol import State
from websockets.server import ServerProtocol

_CHUNK_BYTES = 1 << 16
_MAX_BODY_BYTES = 16 << 20
_SILENT = logging.Logger("silent", logging.CRITICAL + 1)


class Cut(Exception):
    """Drop the connection without an answer."""


class Request(msgspec.Struct, frozen=True):
    method: str
    path: str
    query: str
    authorization: str
    body: bytes


class Response(msgspec.Struct, frozen=True):
    status: int
    body: bytes
    content_type: str = "text/plain; charset=utf-8"


class Socket:
    """An accepted WebSocket that carries JSON."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer
        self._protocol = ServerProtocol(max_size=_MAX_BODY_BYTES, logger=_SILENT)

    def accept(self, head: bytes) -> None:
        self._protocol.receive_data(head)
        for event in self._protocol.events_received():
            if isinstance(event, Handshake):
                self._protocol.send_response(self._protocol.accept(event))
        self._flush()

    def send(self, message: object) -> None:
        if self._protocol.state is State.OPEN:
            self._protocol.send_text(msgspec.json.encode(message))
            self._flush()

    def close(self) -> None:
        if self._protocol.state is State.OPEN:
            self._protocol.send_close(1000)
            self._flush()

    def cut(self) -> None:
        self._writer.transport.abort()

    async def messages(self) -> AsyncIterator[bytes]:
        message = b""
        while data := await self._reader.read(_CHUNK_BYTES):
            self._protocol.receive_data(data)
            self._flush()
            for frame in self._protocol.events_received():
                if isinstance(frame, Frame) and frame.opcode in (Opcode.TEXT, Opcode.CONT):
                    message += frame.data
                    if frame.fin:
                        yield message
                        message = b""

    def _flush(self) -> None:
        for data in self._protocol.data_to_send():
            if not data:
                self._writer.close()
            elif not self._writer.is_closing():
                self._writer.write(data)


class Server:
    def __init__(
        self,
        on_request: Callable[[Request], Awaitable[Response]],
        on_socket: Callable[[Socket], Awaitable[None]],
    ) -> None:
        self._on_request = on_request
        self._on_socket = on_socket
        self._listener: asyncio.Server | None = None
        self._connections: dict[asyncio.Task[None], asyncio.StreamWriter] = {}

    async def start(self, port: int, tls: ssl.SSLContext | None) -> int:
        """Returns the port."""
        if self._listener is None:
            self._listener = await asyncio.start_server(self._accept, "127.0.0.1", port, ssl=tls)
        return int(self._listener.sockets[0].getsockname()[1])

    async def stop(self) -> None:
        if self._listener:
            self._listener.close()
            self._listener = None
        for task, writer in self._connections.items():
            writer.transport.abort()
            task.cancel()
        if self._connections:
            await asyncio.wait(self._connections)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if self._listener is None:
            writer.transport.abort()
            return
        task = asyncio.create_task(self._serve(reader, writer))
        self._connections[task] = writer
        task.add_done_callback(self._connections.pop)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        ended = (Cut, OSError, EOFError, asyncio.LimitOverrunError, h11.ProtocolError)
        try:
            with suppress(*ended):
                while True:
                    head = await reader.readuntil(b"\r\n\r\n")
                    if head.startswith(b"GET /api/websocket "):
                        socket = Socket(reader, writer)
                        socket.accept(head)
                        return await self._on_socket(socket)
                    if not await self._exchange(head, reader, writer):
                        return None
        finally:
            writer.close()

    async def _exchange(
        self, head: bytes, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> bool:
        """Answer one request. Returns whether the connection can take another."""
        http = h11.Connection(h11.SERVER)
        http.receive_data(head)
        start = http.next_event()
        if not isinstance(start, h11.Request):
            raise Cut
        body = b""
        while not isinstance(event := http.next_event(), h11.EndOfMessage):
            if isinstance(event, h11.Data) and len(body) < _MAX_BODY_BYTES:
                body += event.data
            elif event is h11.NEED_DATA:
                http.receive_data(await reader.read(_CHUNK_BYTES))
            else:
                raise Cut
        path, _, query = start.target.decode().partition("?")
        authorization = dict(start.headers).get(b"authorization", b"").decode("latin-1")
        reply = await self._on_request(
            Request(start.method.decode(), path, query, authorization, body)
        )
        headers = [("Content-Type", reply.content_type), ("Content-Length", str(len(reply.body)))]
        response = h11.Response(status_code=reply.status, headers=headers)
        parts = (
            http.send(response),
            http.send(h11.Data(reply.body)),
            http.send(h11.EndOfMessage()),
        )
        writer.write(b"".join(filter(None, parts)))
        return http.our_state is h11.DONE
