"""A Cloud's side of one gateway's handshake and heartbeat.

A gateway has one session at a time, which ends after three silent heartbeat intervals.
"""

import time
import uuid
from collections import deque
from dataclasses import dataclass
from typing import Any

from onceward import Refusal
from onceward_plugins.cloudlink.wire import (
    Binding,
    ChallengeRequest,
    Envelope,
    FleetReport,
    Heartbeat,
    Hello,
    Members,
    Signer,
)

CREDENTIAL_ID = "credential-1"

_MINUTE_MS = 60_000
_SILENT_INTERVALS = 3


@dataclass(kw_only=True)
class Terms:
    """The key, clock and limits that one Cloud uses in all of its sessions."""

    session_signer: Signer
    heartbeat_interval_ms: int
    requests_per_minute: int | None = None
    trusted_connector: bool = False
    clock_offset_ms: int = 0

    def now_ms(self) -> int:
        return time.time_ns() // 1_000_000 + self.clock_offset_ms


@dataclass
class _Attempt:
    request: ChallengeRequest | Hello
    challenge: Members
    accepted: Members | None = None


class Sessions:
    """Challenges a gateway, accepts its hello, and checks each message against the session."""

    def __init__(self, terms: Terms, gateway_id: str) -> None:
        self.keys: dict[str, bytes] = {}
        """The gateway's public keys, by id."""
        self.credential_generation = 1
        self.opened = 0
        self._terms = terms
        self._gateway_id = gateway_id
        self.lose()

    def lose(self) -> None:
        self.binding: Binding | None = None
        self._epoch = 0
        self._attempt: _Attempt | None = None
        self._asked_at_ms: deque[int] = deque(maxlen=self._terms.requests_per_minute or 1)
        self._started_at_ms = self._alive_at_ms = self._beat_ms = 0

    def resume(self, binding: Binding) -> None:
        """Carry on a stored session. Its silence is counted from now."""
        self.binding, self._epoch = binding, binding.session_epoch
        self._alive_at_ms = self._terms.now_ms()

    @property
    def is_silent(self) -> bool:
        silent_ms = self._terms.now_ms() - self._alive_at_ms
        return silent_ms > _SILENT_INTERVALS * self._terms.heartbeat_interval_ms

    def challenge(self, request: ChallengeRequest) -> Members:
        terms, now_ms, asked = self._terms, self._terms.now_ms(), self._asked_at_ms
        if terms.trusted_connector:
            raise Refusal("AUTHENTICATION_INVALID", "This Cloud takes only trusted connectors.")
        self._check_credential(request)
        if len(asked) == terms.requests_per_minute and now_ms - asked[0] < _MINUTE_MS:
            raise Refusal("RATE_LIMITED", "Too many requests in a minute.")
        asked.append(now_ms)
        if attempt := self._live_attempt():
            if attempt.request == request:
                return attempt.challenge
            if not attempt.accepted and terms.requests_per_minute:
                raise Refusal("RATE_LIMITED", "An unused challenge is live for another nonce.")
        challenge = request.challenge(terms.session_signer, now_ms, now_ms + _MINUTE_MS)
        self._attempt = _Attempt(request, challenge)
        return challenge

    def accept(self, hello: Hello, members: Members, resume: list[Members]) -> Members:
        self._check_credential(hello)
        trusted = not hello.gateway_signature
        if trusted != self._terms.trusted_connector:
            raise Refusal("AUTHENTICATION_INVALID", "This Cloud takes the other origin model.")
        if trusted and not (self._attempt and self._attempt.request == hello):
            self._attempt = _Attempt(hello, {})
        attempt = self._attempt if trusted else self._proven(hello, members)
        assert attempt
        if not attempt.accepted:
            self.opened += 1
            self._epoch += 1
            self._started_at_ms = self._alive_at_ms = self._terms.now_ms()
            self._beat_ms = 0
            self.binding = Binding(
                self._gateway_id, str(uuid.uuid4()), self._epoch, self.credential_generation
            )
            attempt.accepted = hello.accept(
                self.binding, self._started_at_ms, self._terms.heartbeat_interval_ms, resume
            )
        return attempt.accepted

    def check(
        self,
        uplink: Envelope[Any] | FleetReport | Heartbeat,
        members: Members,
        *,
        must_be_signed: bool = False,
    ) -> None:
        if self.is_silent:
            self.binding = None
        uplink.check_session(self.binding)
        if must_be_signed or not self._terms.trusted_connector:
            uplink.verify(self.keys, members)

    def beat(self, heartbeat: Heartbeat) -> Members:
        now_ms, interval_ms = self._terms.now_ms(), self._terms.heartbeat_interval_ms
        heartbeat.check_cursors()
        oldest_ms = now_ms - _SILENT_INTERVALS * interval_ms
        earliest_ms = max(self._started_at_ms, self._beat_ms + 1, oldest_ms + 1)
        if not earliest_ms <= heartbeat.observed_at_ms <= now_ms + interval_ms:
            raise Refusal("MESSAGE_EXPIRED", "The heartbeat's time is out of bounds.")
        self._beat_ms, self._alive_at_ms = heartbeat.observed_at_ms, now_ms
        return heartbeat.answer(now_ms)

    def _live_attempt(self) -> _Attempt | None:
        attempt = self._attempt
        expires_at_ms = int(attempt.challenge.get("expires_at_ms", 0)) if attempt else 0
        return attempt if self._terms.now_ms() < expires_at_ms else None

    def _proven(self, hello: Hello, members: Members) -> _Attempt:
        attempt = self._live_attempt()
        if not (
            attempt
            and attempt.challenge["challenge_id"] == hello.challenge_id
            and (attempt.request.client_nonce, attempt.request.resume)
            == (hello.client_nonce, hello.resume)
        ):
            raise Refusal("AUTHENTICATION_INVALID", "The hello answers no live challenge.")
        hello.verify(self.keys, members, attempt.challenge["cloud_nonce"])
        return attempt

    def _check_credential(self, message: ChallengeRequest | Hello) -> None:
        message.check_cursors()
        credential = message.credential_binding
        given = message.gateway_id, credential.credential_id, credential.generation
        if given != (self._gateway_id, CREDENTIAL_ID, self.credential_generation):
            raise Refusal("AUTHENTICATION_INVALID", "The credential is not this gateway's.")
