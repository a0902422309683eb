"""The exchange that opens a session: request, challenge, hello and acceptance.

An acceptance is unsigned, so it counts only while a hello is outstanding.

While a challenge is unused, the Cloud ignores any other nonce for a minute. The nonce is therefore
derived from a stored seed: after a crash the gateway repeats its request, and no retry writes.
"""

import random
import secrets
import uuid
from collections import deque
from collections.abc import Callable, Mapping
from typing import NoReturn

import anyio
from msgspec import Struct

from onceward import Host, Refusal, Transaction
from onceward_plugins.cloudlink.session import LATEST_TIME_MS
from onceward_plugins.cloudlink.settings import CloudSettings
from onceward_plugins.cloudlink.wire.fields import base64url
from onceward_plugins.cloudlink.wire.session import (
    TRUSTED_CONNECTOR,
    VERSION,
    Accepted,
    Challenge,
    opening,
)
from onceward_plugins.cloudlink.wire.signing import (
    Members,
    Signer,
    signed_challenge,
    signed_hello,
    verify,
)

REQUESTS_PER_WINDOW = 4
_TRIES_PER_NONCE = 5
_FACT = "cloudlink.handshake"


class _Memory(Struct, frozen=True):
    seed: str = ""
    used: tuple[str, ...] = ()
    """The ids of the latest challenges and sessions. None of them is taken again."""


def hello_for(request: Members, challenge: Challenge, signer: Signer) -> Members:
    """The signed answer to a challenge."""
    hello = _hello(request, "gateway-signed", challenge.challenge_id)
    hello["gateway_key_id"] = signer.key_id
    hello["gateway_signature"] = signer.sign(signed_hello(hello, challenge.cloud_nonce))
    return hello


def _hello(request: Members, origin_model: str, challenge_id: str) -> Members:
    return {
        **request,
        **opening("session-hello"),
        "credential_binding": {**request["credential_binding"], "origin_model": origin_model},
        "challenge_id": challenge_id,
    }


class Handshake:
    """The gateway's side of the exchange. It takes no recent challenge or session twice."""

    def __init__(self, host: Host) -> None:
        self.key_id: str | None = None
        """Of the Cloud key that signed the challenge last answered."""
        self._host = host
        self._memory = _Memory()
        self._tries = 0
        self._asked_at_s: deque[float] = deque(maxlen=REQUESTS_PER_WINDOW)
        self._request: Members | None = None
        self._hello: Members | None = None

    def load(self, tx: Transaction) -> None:
        self._memory = tx.recall(_FACT, _Memory) or _Memory()

    @staticmethod
    def restored(tx: Transaction) -> None:
        tx.remember(_FACT, _Memory(secrets.token_hex()))

    async def ask(
        self,
        settings: CloudSettings,
        publish: Callable[[Members], object],
        on_silence: Callable[[], object],
    ) -> NoReturn:
        """Ask until cancelled, and never more often than the Cloud answers."""
        try:
            while True:
                if len(self._asked_at_s) == REQUESTS_PER_WINDOW:
                    window_s = REQUESTS_PER_WINDOW * settings.handshake_retry_s
                    await anyio.sleep_until(self._asked_at_s[0] + window_s)
                self._asked_at_s.append(anyio.current_time())
                publish(self._first_message(settings))
                await anyio.sleep(settings.handshake_retry_s * random.uniform(1, 1.2))
                self._tries += 1
                on_silence()
        finally:
            self._request = self._hello = None

    def answer(
        self, challenge: Challenge, members: Members, keys: Mapping[str, bytes], signer: Signer
    ) -> Members | None:
        """The hello for a challenge, or None if none was asked for."""
        request = self._request
        if not request or challenge.challenge_id in self._memory.used:
            return None
        if challenge.gateway_id != request["gateway_id"]:
            raise Refusal("STALE_SESSION", "The Cloud's challenge is for another gateway.")
        try:
            verify(keys, challenge.cloud_signature, signed_challenge(members))
        except Refusal as refusal:
            detail = "No valid key in session_keys signed the Cloud's challenge."
            raise Refusal(refusal.code, detail) from None
        # The machine's own clock: after a jump ahead, the gateway's would bar sessions for as long.
        late_ms = self._host.clock.wall_ms() - challenge.expires_at_ms
        if late_ms >= 0:
            raise Refusal(
                "MESSAGE_EXPIRED",
                f"The Cloud's challenge expired {late_ms // 1000:,} s ago. Check this clock.",
            )
        self.key_id = challenge.cloud_signature.key_id
        self._hello = hello_for(request, challenge, signer)
        return self._hello

    def takes(self, accepted: Accepted) -> bool:
        """Whether this ends the handshake. The next one then gets a new nonce."""
        hello = self._hello
        if not hello or accepted.session_id in self._memory.used:
            return False
        expected = hello["gateway_id"], int(hello["credential_binding"]["generation"])
        if (accepted.gateway_id, accepted.credential_generation) != expected:
            raise Refusal("STALE_SESSION", "The Cloud accepted another gateway or credential.")
        if accepted.server_time_ms >= LATEST_TIME_MS:
            raise Refusal("INTEGER_OUT_OF_RANGE", "The Cloud's time is not in Unix milliseconds.")
        accepted.check_cursors()
        used = (*self._memory.used[-14:], hello["challenge_id"], accepted.session_id)
        memory = self._memory = _Memory(secrets.token_hex(), used)
        self._host.write(lambda tx: tx.remember(_FACT, memory))
        self._request = self._hello = None
        self._tries = 0
        return True

    def _first_message(self, settings: CloudSettings) -> Members:
        nonce = self._host.digest([self._memory.seed, self._tries // _TRIES_PER_NONCE])
        request = {
            **opening("session-challenge-request"),
            "gateway_id": settings.gateway_id,
            "credential_binding": {
                "credential_id": settings.credential_id,
                "generation": str(settings.credential_generation),
            },
            "offered_protocol_versions": [VERSION],
            "client_nonce": base64url(nonce),
            "resume": [],
        }
        if settings.mode == "gateway-signed":
            self._request = request
            return request
        self.key_id = None
        if not self._hello or self._hello["client_nonce"] != request["client_nonce"]:
            self._hello = _hello(request, TRUSTED_CONNECTOR, str(uuid.uuid4()))
        return self._hello
