"""The connections of one listener, each spoken to by uvicorn's HTTP protocol.

Their number is bounded, and so is the time for which a client can keep one waiting. The time that
the application takes to answer is never held against a client. Nothing here knows the gateway.
"""

import asyncio
import socket
import struct
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import ip_address, ip_network

import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol
from uvicorn.server import ServerState

from onceward_plugins.http.addresses import Networks, networks_of
from onceward_plugins.http.crowding import choose_to_drop
from onceward_plugins.http.limits import ConnectionLimits

_RESET_ON_CLOSE = struct.pack("ii", 1, 0)


@dataclass
class Drops:
    """How many connections were closed against their clients' will."""

    crowded_out: int = 0
    """To make room for another."""
    unread: int = 0
    """Because the client had stopped reading its answer."""


class Connections:
    """The places of one listener. `on_full` hears of each drop for room, and of who crowds it."""

    def __init__(
        self,
        config: uvicorn.Config,
        limits: ConnectionLimits,
        on_full: Callable[[str | None], None],
    ) -> None:
        self.config = config
        self.limits = limits
        self.proxies = [ip_network(each) for each in config.forwarded_allow_ips]
        self.state = ServerState()
        self.drops = Drops()
        self._on_full = on_full
        self._oldest_first: list[Connection] = []

    def __len__(self) -> int:
        return sum(each.is_open for each in self._oldest_first)

    def admit(self, accepted: socket.socket, peer: str) -> "Connection":
        """Give a socket a place, before any TLS handshake. It may be the one that is dropped."""
        connection = Connection(self, accepted, peer)
        self._oldest_first = [each for each in self._oldest_first if each.is_open] + [connection]
        if len(self._oldest_first) > self.limits.places:
            dropped, crowding = choose_to_drop(self._oldest_first)
            self._oldest_first.remove(dropped)
            dropped.drop()
            self.drops.crowded_out += 1
            self._on_full(crowding)
        return connection


class Connection(H11Protocol):
    """One client's connection. uvicorn alone would wait for ever for a head, or for a reader."""

    def __init__(self, owner: Connections, accepted: socket.socket, peer: str) -> None:
        # uvicorn hands this to each request, whose `client` a trusted proxy may have replaced.
        known = {"peer": peer, "is_proxy": any(ip_address(peer) in each for each in owner.proxies)}
        super().__init__(owner.config, owner.state, known)
        self._owner = owner
        self._socket = accepted
        self._peer = peer
        self._drains = 0

    @property
    def is_open(self) -> bool:
        """Whether it still holds a socket."""
        return self._socket.fileno() != -1

    @property
    def networks(self) -> Networks:
        """Where the latest request came from: uvicorn puts a trusted proxy's word in its scope."""
        client = self.scope and self.scope["client"]
        return networks_of(client[0] if client else self._peer)

    @property
    def is_being_served(self) -> bool:
        """Whether a whole request has come, and its client is only waiting for the answer."""
        if self._is_idle or self.cycle.more_body:
            return False
        # Requests queued behind this one could keep the place busy for ever.
        queued, _ = self.conn.trailing_data
        return not (self.flow.write_paused or queued)

    def drop(self) -> None:
        """Close it at once, at whatever stage it is."""
        with suppress(OSError):
            if self.transport is None or self.transport.is_closing():
                # The handshake or the flush that holds the socket now fails, and closes it.
                self._socket.shutdown(socket.SHUT_RDWR)
            else:
                if self.transport.get_write_buffer_size():
                    # Or the system would go on holding the rest of the answer.
                    self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET_ON_CLOSE)
                self.transport.abort()

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        """Start to watch for a client that stalls."""
        super().connection_made(transport)
        self._watch(None)

    def connection_lost(self, exc: Exception | None) -> None:
        """Stop watching."""
        self._timer.cancel()
        super().connection_lost(exc)

    def resume_writing(self) -> None:
        """Note that the client has read some of its answer."""
        self._drains += 1
        super().resume_writing()

    @property
    def _is_idle(self) -> bool:
        return self.cycle is None or self.cycle.response_complete

    def _watch(self, before: object) -> None:
        """Drop a client that owes a request or a read, and has not moved since the last look."""
        # While TLS shuts down its buffer cannot be asked, and the shutdown has its own time limit.
        is_ending_tls = self.scheme == "https" and self.transport.is_closing()
        unsent = 0 if is_ending_tls else self.transport.get_write_buffer_size()
        now = (self.cycle, self._is_idle, unsent, self._drains)
        if now == before and (unsent or self._is_idle) and not is_ending_tls:
            self._owner.drops.unread += bool(unsent)
            self.drop()
        else:
            limits = self._owner.limits
            wait_s = limits.stall_s if unsent else limits.head_s
            self._timer = self.loop.call_later(wait_s, self._watch, now)
