"""One authenticated WebSocket.

Events and answers are handled in the order that they were sent.
"""

import asyncio
import logging
import ssl
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any, NoReturn

import anyio
import msgspec
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, InvalidHandshake, InvalidStatus
from websockets.frames import CloseCode
from websockets.protocol import State

from onceward import OncewardError
from onceward_adapters.homeassistant.settings import TO_RELOAD, TOKEN_ADVICE, HomeAssistantSettings
from onceward_adapters.homeassistant.wire import Event, Message
from onceward_adapters.redial import LongPause

_OPEN_S = 10
_PING_S = 15
_CLOSE_S = 0.5

# At debug level the library prints each frame, token and lock codes included.
_SILENT = logging.Logger("silent", logging.CRITICAL + 1)

_decode = msgspec.json.Decoder(Message | list[Message]).decode


class LinkError(OncewardError):
    """Why there is no connection, in words for the owner."""


class TokenRefused(LongPause):
    """Each try counts towards a ban. Yet a good token is refused while that clock is unset."""

    pauses_s = (60, 900, 4 * 3600, 24 * 3600)


class TooLarge(LongPause):
    """Trying again soon would only make Home Assistant send it all again."""

    pauses_s = (300,)


class _Direct(connect):
    def process_redirect(self, exc: Exception) -> Exception:
        return exc  # The token goes only to the address that the owner wrote.


class WebSocket:
    """Commands and events on one connection. `listen` must be running."""

    def __init__(self, connection: ClientConnection, limit_mb: int) -> None:
        self._connection = connection
        self._limit_mb = limit_mb
        self._last_id = 0
        self._waiting: dict[int | None, Callable[[Message | None], None]] = {}
        self._listening = True

    @property
    def is_open(self) -> bool:
        """Whether a command could be written now."""
        return self._listening and self._connection.state is State.OPEN

    async def ask(
        self, command: dict[str, Any], at_once: Callable[[Message], None] | None = None
    ) -> Message | None:
        """The answer, or None if the connection ended. `at_once` sees it before any later event."""
        if not self.is_open:
            return None
        answer: asyncio.Future[Message | None] = asyncio.get_running_loop().create_future()

        def deliver(message: Message | None) -> None:
            if at_once and message and message.success:
                at_once(message)
            if not answer.done():
                answer.set_result(message)

        # Ids must rise, so nothing may be awaited between taking one and writing it.
        self._last_id = number = self._last_id + 1
        self._waiting[number] = deliver
        try:
            await self._connection.send(msgspec.json.encode({"id": number, **command}), text=True)
            return await answer
        except ConnectionClosed:
            return None
        finally:
            del self._waiting[number]

    async def listen(self, on_event: Callable[[Event], None]) -> NoReturn:
        """Deliver what arrives. It ends with the reason for the owner."""
        try:
            while True:
                for message in await self._receive():
                    if message.event:
                        on_event(message.event)
                    elif message.type == "result" and message.id in self._waiting:
                        self._waiting[message.id](message)
        except msgspec.DecodeError as error:
            raise unreadable(error) from None
        finally:
            self._listening = False
            for deliver in self._waiting.values():
                deliver(None)

    async def sign_in(self, settings: HomeAssistantSettings) -> None:
        """Present the token, or raise why it was not taken."""
        await self._expect("auth_required")
        token = {"type": "auth", "access_token": settings.token_file.text}
        await self._connection.send(msgspec.json.encode(token), text=True)
        if await self._expect("auth_ok", "auth_invalid") == "auth_invalid":
            raise TokenRefused(
                f"Home Assistant refused the token in {settings.token_file.path.name}. "
                f"{TOKEN_ADVICE} Then {TO_RELOAD}: until then it is seldom tried again, "
                "since each failure counts towards a ban of this address."
            )

    async def _expect(self, *types: str) -> str:
        messages = await self._receive()
        if len(messages) != 1 or messages[0].type not in types:
            raise LinkError("What answers at `url` is not Home Assistant. Check the address.")
        return messages[0].type

    async def _receive(self) -> list[Message]:
        try:
            received: Message | list[Message] = _decode(await self._connection.recv(decode=False))
        except ConnectionClosed as closed:
            if closed.sent and closed.sent.code == CloseCode.MESSAGE_TOO_BIG:
                raise TooLarge(
                    f"Home Assistant sent a message of more than {self._limit_mb} MB. Raise "
                    f"`max_message_mb`, then {TO_RELOAD}."
                ) from None
            raise LinkError("The connection to Home Assistant was lost.") from None
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise unreadable(error) from None
        return received if isinstance(received, list) else [received]


def unreadable(error: Exception) -> LinkError:
    """The error for a message that cannot be decoded. It quotes none of it."""
    return LinkError(
        f"Home Assistant sent something unreadable ({type(error).__name__}). Check that `url` is "
        "its address and that it is up to date."
    )


@asynccontextmanager
async def open_websocket(
    settings: HomeAssistantSettings, tls: ssl.SSLContext | None
) -> AsyncIterator[WebSocket]:
    """Connect and sign in, or raise the cause in the owner's words."""
    try:
        connection = await _Direct(
            f"ws{settings.api.removeprefix('http')}/websocket",
            ssl=tls,
            proxy=None,
            compression=None,
            max_size=settings.max_message_mb << 20,
            open_timeout=_OPEN_S,
            close_timeout=_CLOSE_S,
            ping_interval=_PING_S,
            ping_timeout=_PING_S,
            logger=_SILENT,
        )
    except (OSError, InvalidHandshake, UnicodeError) as error:
        raise LinkError(_why_unreachable(settings.api.removesuffix("/api"), error)) from None
    try:
        socket = WebSocket(connection, settings.max_message_mb)
        try:
            with anyio.fail_after(_OPEN_S):
                await socket.sign_in(settings)
        except (TimeoutError, ConnectionClosed):
            raise LinkError("Home Assistant did not finish signing the gateway in.") from None
        yield socket
    finally:
        with anyio.move_on_after(_CLOSE_S, shield=True):
            await connection.close()
        connection.transport.abort()


def _why_unreachable(url: str, error: Exception) -> str:
    if isinstance(error, InvalidStatus):
        status = error.response.status_code
        if status == 403:
            advice = "If this address is banned, take it out of ip_bans.yaml and restart there."
        elif 300 <= status < 400:
            advice = "Redirects are not followed: write the final address as `url`."
        elif status >= 500:
            advice = "Home Assistant may be down behind its proxy."
        else:
            advice = "Check `url`. A proxy must pass WebSockets on, and be in `trusted_proxies`."
        return f"{url} answered {status} instead of opening a WebSocket. {advice}"
    if isinstance(error, ssl.SSLCertVerificationError):
        return (
            f"The certificate of {url} is not trusted ({error.verify_message}). Check the name "
            "and the clock, or name its authority in `ca_file`."
        )
    if isinstance(error, ssl.SSLError | InvalidHandshake):
        return f"{url} did not answer properly. Check the port, and http:// against https://."
    return f"{url} cannot be reached. Check that Home Assistant is running, and check `url`."
