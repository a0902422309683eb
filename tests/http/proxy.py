"""A reverse proxy on loopback that serves a listener under a prefix, and nothing else."""

from contextlib import asynccontextmanager, suppress
from types import SimpleNamespace

import anyio
import httpx
from anyio.abc import SocketAttribute
from anyio.streams.buffered import BufferedByteReceiveStream

_GONE = (anyio.BrokenResourceError, anyio.ClosedResourceError, anyio.IncompleteRead)


@asynccontextmanager
async def prefixed(url, prefix):
    """Gives `url`, the prefix included, and `strays`: what was asked for outside the prefix."""
    strays, behind = [], httpx.URL(url)

    async def pour(source, sink):
        with suppress(*_GONE):
            async for chunk in source:
                await sink.send(chunk)

    async def forward(client):
        incoming = BufferedByteReceiveStream(client)
        first, *lines = (await incoming.receive_until(b"\r\n\r\n", 65536)).decode().split("\r\n")
        method, path, version = first.split()
        if not path.startswith(f"{prefix}/"):
            strays.append(path)
            await client.send(b"HTTP/1.1 404 Not Found\r\nConnection: close\r\n\r\n")
            return
        head = [f"{method} {path.removeprefix(prefix)} {version}", f"X-Forwarded-Prefix: {prefix}"]
        head += [line for line in lines if not line.lower().startswith("connection:")]
        async with await anyio.connect_tcp(behind.host, behind.port) as server:
            await server.send("\r\n".join([*head, "Connection: close", "", ""]).encode())
            async with anyio.create_task_group() as both:
                both.start_soon(pour, incoming, server)
                await pour(server, client)
                both.cancel_scope.cancel()

    async def serve(client):
        async with client:
            with suppress(*_GONE):
                await forward(client)

    listener = await anyio.create_tcp_listener(local_host="127.0.0.1")
    async with listener, anyio.create_task_group() as tasks:
        tasks.start_soon(listener.serve, serve)
        port = listener.extra(SocketAttribute.local_port)
        yield SimpleNamespace(url=f"http://127.0.0.1:{port}{prefix}", strays=strays)
        tasks.cancel_scope.cancel()
