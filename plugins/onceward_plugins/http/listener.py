"""One listening socket, which serves an ASGI application inside its owner's loop and lifetime.

Every socket that it accepts takes one of a bounded number of places. It needs nothing of the
gateway, so any server can stand behind it.
"""

import asyncio
import socket
import ssl
from collections.abc import Callable, Sequence
from contextlib import suppress
from ipaddress import ip_address

import anyio
import uvicorn
from starlette.types import ASGIApp

from onceward_plugins.http.connections import Connection, Connections
from onceward_plugins.http.limits import MAX_HEAD_BYTES, ConnectionLimits

_BACKLOG = 2048
# Far fewer than the places, so that a request is read before a burst behind it can push it out.
_ACCEPTS_PER_TURN = 16
_LOOPBACK_OF = {"0.0.0.0": "127.0.0.1", "::": "::1"}


class Listener:
    """Binds when it is made, or raises OSError. `Connections` explains `on_full`."""

    def __init__(
        self,
        address: tuple[str, int],
        app: ASGIApp,
        *,
        tls: ssl.SSLContext | None,
        trusted_proxies: Sequence[str],
        limits: ConnectionLimits,
        on_full: Callable[[str | None], None],
    ) -> None:
        host = address[0]
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self._socket = socket.create_server(address, family=family, backlog=_BACKLOG)
        self._socket.setblocking(False)
        # Accepted sockets inherit this. Without it, an answer's body waits on a delayed ACK.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._tls = tls
        self._bound, self._port = self._socket.getsockname()[:2]
        self.url = self._url(_LOOPBACK_OF.get(self._bound, host))
        config = uvicorn.Config(
            app,
            http="h11",
            ws="none",
            lifespan="off",
            interface="asgi3",
            log_config=None,
            access_log=False,
            timeout_keep_alive=limits.head_s,  # type: ignore[arg-type]
            proxy_headers=bool(trusted_proxies),
            forwarded_allow_ips=list(trusted_proxies),
            h11_max_incomplete_event_size=MAX_HEAD_BYTES,
        )
        config.load()
        self.connections = Connections(config, limits, on_full)

    def network_url(self) -> str | None:
        """If it listens on every address, the first that another machine could use just now."""
        if self._bound not in _LOOPBACK_OF:
            return None
        import ifaddr

        for interface in ifaddr.get_adapters():
            for each in interface.ips:
                own = ip_address(each.ip if isinstance(each.ip, str) else each.ip[0])
                is_local = own.is_loopback or own.is_link_local
                if own.version == ip_address(self._bound).version and not is_local:
                    return self._url(str(own))
        return None

    async def serve(self) -> None:
        """Accept connections until cancelled, and then close them all."""
        try:
            async with anyio.create_task_group() as handshakes:
                while True:
                    await anyio.wait_readable(self._socket)
                    for accepted, peer in await self._accept_some():
                        connection = self.connections.admit(accepted, peer)
                        handshakes.start_soon(self._open, connection, accepted)
        finally:
            self.close()
            for each in list(self.connections.state.connections):
                each.transport.close()
            for task in self.connections.state.tasks:
                task.cancel()

    async def finish(self) -> None:
        """Wait for the answers that are on their way."""
        if tasks := self.connections.state.tasks:
            await asyncio.wait(tasks)

    def close(self) -> None:
        """Give up the address."""
        self._socket.close()

    async def _accept_some(self) -> list[tuple[socket.socket, str]]:
        found: list[tuple[socket.socket, str]] = []
        try:
            while len(found) < _ACCEPTS_PER_TURN:
                accepted, peer = self._socket.accept()
                found.append((accepted, peer[0]))
        except (BlockingIOError, ConnectionError):
            pass
        except OSError:
            if not found:
                await anyio.sleep(0.1)  # The process is out of descriptors or memory, for now.
        return found

    async def _open(self, connection: Connection, accepted: socket.socket) -> None:
        patience_s = self.connections.limits.stall_s if self._tls else None
        with suppress(OSError):  # The handshake failed, and asyncio has closed the socket.
            await asyncio.get_running_loop().connect_accepted_socket(
                lambda: connection,
                accepted,
                ssl=self._tls,
                ssl_handshake_timeout=patience_s,
                ssl_shutdown_timeout=patience_s,
            )

    def _url(self, host: str) -> str:
        scheme = "https" if self._tls else "http"
        return f"{scheme}://{f'[{host}]' if ':' in host else host}:{self._port}"
