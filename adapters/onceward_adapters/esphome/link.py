"""One connection to one device.

It is never reused, and never falls back to plaintext.
"""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import anyio
from aioesphomeapi import core
from aioesphomeapi.client import APIClient
from aioesphomeapi.model import DeviceInfo

from onceward import OncewardError, Outcome
from onceward_adapters.esphome.settings import EsphomeSettings

CONNECT_S = 15
ANSWER_S = 5
TURN_S = 4
_KEEPALIVE_S = 10

_EXPLANATIONS: dict[type[Exception], str] = {
    core.EncryptionPlaintextAPIError: "ENCRYPTION_MISSING: the device answers in plaintext, and "
    "gets nothing. Check that it is the right one, and that its firmware has api.encryption.",
    core.EncryptionHelloAPIError: "ENCRYPTION_MISSING: the device hung up on an encrypted hello. "
    "Check that its firmware has api.encryption, and that it has room for another connection.",
    core.RequiresEncryptionAPIError: "ENCRYPTION_REQUIRED: the device requires encryption. "
    "Replace plaintext = true with key_file.",
    core.InvalidEncryptionKeyAPIError: "ENCRYPTION_KEY_WRONG: the device has another key. "
    "Check key_file, and that it is the right device.",
    core.InvalidAuthAPIError: "The device wants an API password, which is not supported. "
    "Use api.encryption in its firmware.",
}


class Link:
    """A client for one connection. `ended` is set when it can no longer be used."""

    def __init__(self, settings: EsphomeSettings) -> None:
        self.client = APIClient(
            settings.host,
            settings.port,
            client_info="Onceward",
            noise_psk=settings.key,
            keepalive=_KEEPALIVE_S,
            provide_time=False,  # Setting a device's clock would be an effect without a job.
        )
        self.client.set_debug(False)  # It would log every state, a typed code included.
        self.ended = anyio.Event()
        self._turn = anyio.Lock(fast_acquire=True)

    async def command(self, send: Callable[[APIClient], None]) -> Outcome:
        """A command has no reply, so a question follows it. Its answer shows that both were read.

        Answers carry no id. So one command is in flight at a time, and one that is left
        unanswered ends the connection: its late answer would vouch for the next.
        """
        with anyio.move_on_after(TURN_S) as waiting:
            await self._turn.acquire()
        if waiting.cancelled_caught:
            return Outcome.not_sent("The device has yet to answer an earlier command.")
        answered = False
        try:
            if self.ended.is_set():
                return Outcome.not_sent("The device is not connected.")
            with anyio.move_on_after(ANSWER_S):
                send(self.client)
                await self.client.device_info()
                answered = True
                return Outcome.accepted("The device answered a question sent after the command.")
            detail = f"The device did not answer in {ANSWER_S} s. It may still act."
            return Outcome.unknown(detail, "PROVIDER_TIMEOUT")
        except core.APIConnectionError:
            return Outcome.unknown("The connection was lost, and the command is not sent again.")
        finally:
            if not answered:
                self.ended.set()
            self._turn.release()

    async def _stopped(self, _expected: bool) -> None:
        self.ended.set()


@asynccontextmanager
async def connected(settings: EsphomeSettings) -> AsyncIterator[tuple[Link, DeviceInfo]]:
    """Raises `OncewardError` with the cause, also for what fails inside the block."""
    link = Link(settings)
    place = f"{settings.host}:{settings.port}"
    try:
        with anyio.fail_after(CONNECT_S):
            await link.client.connect(link._stopped, login=True, log_errors=False)
            info = await link.client.device_info()
        yield link, info
    except (core.APIConnectionError, TimeoutError) as error:
        known = (why for kind, why in _EXPLANATIONS.items() if isinstance(error, kind))
        absent = (
            f"The name {settings.host} cannot be found."
            if isinstance(error, core.ResolveAPIError)
            else f"No device answers at {place}."
        )
        raise OncewardError(next(known, f"{absent} It may be asleep or away.")) from None
    finally:
        link.ended.set()
        with anyio.CancelScope(shield=True):
            await link.client.disconnect(force=True)
