"""Requests to Home Assistant's REST API, through httpx.

Each is sent once: no retry, no redirect, no proxy from the environment.
"""

import ssl
from contextlib import suppress
from functools import lru_cache
from typing import Any

import anyio
import httpx
import msgspec

from onceward_adapters.homeassistant.settings import HomeAssistantSettings

_MAX_IDLE = 64
_CONNECT_S = 3.0
# A connection that a proxy has just dropped fails ambiguously, so let go of it before any would.
_LIMITS = httpx.Limits(max_connections=1, keepalive_expiry=4.0)
_url = lru_cache(64)(httpx.URL)  # Jobs use few addresses, and parsing one is slow.


class NotSent(Exception):
    """No connection was made, so no byte of the request was written."""


class NoAnswer(Exception):
    """The request may have arrived."""


class Reply(msgspec.Struct, frozen=True):
    """A whole answer, whatever its status."""

    status: int
    body: bytes


class Rest:
    """The REST API. Each request in flight has its own transport: a shared one is far slower."""

    def __init__(self, settings: HomeAssistantSettings, tls: ssl.SSLContext | None) -> None:
        self._api = settings.api
        self._limit_bytes = settings.max_message_mb << 20
        self._headers = {
            "Authorization": f"Bearer {settings.token_file.text}",
            "Content-Type": "application/json",
            "Accept-Encoding": "identity",  # Without it, a proxy is free to compress.
            "User-Agent": "onceward",
        }
        self._extensions = {"timeout": {"connect": min(_CONNECT_S, settings.timeout_s / 2)}}
        # Without a context, each transport would load every root certificate, even for http.
        self._tls = tls or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        # The first transport imports the rest of httpx, which no job should wait for.
        self._idle = [self._transport()]
        self._closed = False

    async def request(self, method: str, path: str, data: Any = None) -> Reply:
        """Send `data` as JSON, or raise `NotSent` or `NoAnswer`. The caller sets the deadline."""
        request = httpx.Request(
            method,
            _url(self._api + path),
            headers=self._headers,
            content=None if data is None else msgspec.json.encode(data),
            extensions=self._extensions,
        )
        transport = self._idle.pop() if self._idle else self._transport()
        reply = None
        try:
            reply = await self._read(await transport.handle_async_request(request))
        except (httpx.ConnectError, httpx.ConnectTimeout):
            raise NotSent from None
        except (httpx.TransportError, OSError):
            raise NoAnswer from None
        finally:
            has_room = not self._closed and len(self._idle) < _MAX_IDLE
            if reply and has_room and _is_drained(transport):
                self._idle.append(transport)
            else:
                await _close(transport)
        return reply

    async def aclose(self) -> None:
        """Close the idle connections. Requests in flight go on to their end."""
        self._closed = True
        while self._idle:
            await _close(self._idle.pop())

    def _transport(self) -> httpx.AsyncHTTPTransport:
        return httpx.AsyncHTTPTransport(verify=self._tls, trust_env=False, limits=_LIMITS)

    async def _read(self, response: httpx.Response) -> Reply:
        body = bytearray()
        async for chunk in response.aiter_raw():
            body += chunk
            if len(body) > self._limit_bytes:
                raise NoAnswer
        return Reply(response.status_code, bytes(body))


def _is_drained(transport: Any) -> bool:
    """Whether no bytes followed the reply. httpx would take them for the next request's reply.

    It has no public way to ask. If the private one goes, no connection is kept.
    """
    with suppress(AttributeError):
        connections = transport._pool.connections
        return not any(each._connection._h11_state.trailing_data[0] for each in connections)
    return False


async def _close(transport: httpx.AsyncHTTPTransport) -> None:
    with anyio.move_on_after(1, shield=True):
        await transport.aclose()
