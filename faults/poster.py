"""Posts jobs over HTTP. httpx's pool would cost more than the gateway spends on a job."""

from typing import Any

import httpcore
import msgspec

BROKEN = (httpcore.NetworkError, httpcore.ProtocolError, httpcore.TimeoutException)

_TIMEOUTS = {"timeout": dict.fromkeys(("connect", "read", "write"), 30)}


class Poster:
    def __init__(self, port: int, token: str) -> None:
        self._origin = httpcore.Origin(b"http", b"127.0.0.1", port)
        self._headers: list[tuple[bytes | str, bytes | str]] = [
            ("Authorization", f"Bearer {token}"),
            ("Content-Type", "application/json"),
        ]
        self._idle: list[httpcore.AsyncHTTPConnection] = []

    async def send(self, route: str, body: dict[str, Any] | None = None) -> tuple[int, bytes]:
        """The status and the content. With no body it is a GET. Raises one of `BROKEN`."""
        while self._idle and self._idle[-1].has_expired():
            await self._idle.pop().aclose()
        connection = self._idle.pop() if self._idle else httpcore.AsyncHTTPConnection(self._origin)
        answer = await connection.request(
            "POST" if body else "GET",
            f"{self._origin}{route}",
            headers=self._headers,
            content=msgspec.json.encode(body) if body else None,
            extensions=_TIMEOUTS,
        )
        if connection.is_idle() and not connection.is_closed():
            self._idle.append(connection)
        return answer.status, answer.content

    async def aclose(self) -> None:
        while self._idle:
            await self._idle.pop().aclose()
