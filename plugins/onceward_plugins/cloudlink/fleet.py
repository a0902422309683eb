"""The gateway's side of the fleet extension: it reports its keys, and hears of the Cloud's.

A report is sent until a signed notice answers it, so no forged acknowledgement can make the
gateway change to a key that the Cloud lacks.
"""

import uuid
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

import anyio
import msgspec

from onceward import Host, Refusal, StorageError
from onceward_plugins.cloudlink.offer_keys import OfferKeys
from onceward_plugins.cloudlink.session import Session
from onceward_plugins.cloudlink.wire.fleet import REPORT, REPORT_SCHEMA, GatewayKey, KeyNotice
from onceward_plugins.cloudlink.wire.signing import Members

_ANSWER_S = 20
_LONGEST_PAUSE = 32


class Fleet:
    """Keeps the Cloud's picture of this gateway's keys current, one session after another."""

    def __init__(self, host: Host, keys: OfferKeys, resend_s: Callable[[], float]) -> None:
        self._host = host
        self._keys = keys
        self._resend_s = resend_s
        self._run_id = str(uuid.uuid4())
        self._sequence = 1
        """Of the report that describes the present."""
        self._next_key: GatewayKey | None = None
        self._notice: KeyNotice | None = None
        """The latest one, until it is acted on."""
        self._answer: KeyNotice | None = None
        self._wake = anyio.Event()

    def report_again(self) -> None:
        self._sequence += 1
        self._answer = None
        self._wake.set()

    def receive(self, notice: KeyNotice, members: Members, session: Session | None) -> None:
        """Take a notice, or raise `Refusal`."""
        notice.verify(self._keys.valid_at(self._host.clock.now_ms()), members)
        notice.check_session(session.binding if session else None)
        self._notice = notice
        self._wake.set()

    async def serve(self, session: Session) -> NoReturn:
        self.report_again()
        tries = 0
        while True:
            self._wake = anyio.Event()
            if notice := self._notice:
                self._notice = None
                with suppress(StorageError):  # The report is repeated, and so is its answer.
                    await self._act_on(notice)
            if self._answer:
                tries = 0
                await self._wake.wait()
                continue
            self._send(session)
            due_s = anyio.current_time() + self._resend_s() * min(2**tries, _LONGEST_PAUSE)
            tries = min(tries + 1, 8)
            with anyio.CancelScope(deadline=due_s):
                await self._wake.wait()

    async def register_key(self, key: GatewayKey | None) -> tuple[str, ...]:
        """Tell the Cloud of the next key, if any. Returns the ids of the keys that it now holds."""
        self._next_key = key
        self.report_again()
        try:
            with anyio.move_on_after(_ANSWER_S):
                while not self._answer:
                    await anyio.sleep(0.01)
                return self._answer.gateway_key_ids
        finally:
            self._next_key = None
        detail = "The Cloud does not answer. See `onceward cloudlink status`, then try again."
        raise Refusal("CLOUD_UNAVAILABLE", detail)

    async def _act_on(self, notice: KeyNotice) -> None:
        if await self._keys.follow(notice):
            self._sequence += 1
            self._answer = None
        elif notice.report_sequence == self._sequence:
            self._answer = notice

    def _send(self, session: Session) -> None:
        report = session.binding.message(
            REPORT,
            REPORT_SCHEMA,
            sequence=str(self._sequence),
            run_id=self._run_id,
            offer_key_ids=sorted(self._keys.valid_at(self._host.clock.now_ms())),
        )
        if self._next_key:
            report["next_key"] = msgspec.to_builtins(self._next_key)
        session.send_signed_whole(report)
