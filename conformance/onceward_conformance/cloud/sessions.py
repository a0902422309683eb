"""The reference Cloud's side of one gateway's handshake and heartbeat.

A gateway has one session at a time, which ends after three silent heartbeat intervals.
"""

import secrets
import uuid
from collections import deque
from dataclasses import dataclass

from msgspec import UNSET

from onceward import Refusal
from onceward_conformance.cloud.terms import CREDENTIAL_ID, Terms
from onceward_plugins.cloudlink.wire.fields import Authentication
from onceward_plugins.cloudlink.wire.session import (
    TRUSTED_CONNECTOR,
    VERSION,
    Binding,
    Bound,
    ChallengeRequest,
    Heartbeat,
    Hello,
    check_cursors,
    opening,
)
from onceward_plugins.cloudlink.wire.signing import (
    Members,
    signed_challenge,
    signed_hello,
    signed_uplink,
    verify,
)

_MINUTE_MS = 60_000
_SILENT_INTERVALS = 3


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
        challenge: Members = {
            **opening("session-challenge"),
            "gateway_id": self._gateway_id,
            "challenge_id": str(uuid.uuid4()),
            "cloud_nonce": secrets.token_urlsafe(32),
            "issued_at_ms": str(now_ms),
            "expires_at_ms": str(now_ms + _MINUTE_MS),
        }
        challenge["cloud_signature"] = terms.session_signer.sign(signed_challenge(challenge))
        self._attempt = _Attempt(request, challenge)
        return challenge

    def accept(self, hello: Hello, members: Members, resume: list[Members]) -> Members:
        self._check_credential(hello)
        trusted = hello.credential_binding.origin_model == TRUSTED_CONNECTOR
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
            attempt.accepted = {
                **opening("session-accepted"),
                **self.binding.members(),
                "selected_protocol_version": VERSION,
                "server_time_ms": str(self._started_at_ms),
                "heartbeat_interval_ms": str(self._terms.heartbeat_interval_ms),
                "resume": resume,
            }
        return attempt.accepted

    def check(self, uplink: Bound, members: Members, *, must_be_signed: bool) -> None:
        silent_ms = self._terms.now_ms() - self._alive_at_ms
        if silent_ms > _SILENT_INTERVALS * self._terms.heartbeat_interval_ms:
            self.binding = None
        uplink.check_session(self.binding)
        if must_be_signed or not self._terms.trusted_connector:
            proof = getattr(uplink, "message_authentication", UNSET)
            if not isinstance(proof, Authentication):
                raise Refusal("AUTHENTICATION_REQUIRED", "The uplink is not signed.")
            verify(self.keys, proof, signed_uplink(members))

    def beat(self, heartbeat: Heartbeat) -> Members:
        now_ms, interval_ms = self._terms.now_ms(), self._terms.heartbeat_interval_ms
        check_cursors(heartbeat.cursors)
        oldest_ms = now_ms - _SILENT_INTERVALS * interval_ms
        earliest_ms = max(self._started_at_ms, self._beat_ms + 1, oldest_ms + 1)
        if not earliest_ms <= heartbeat.observed_at_ms <= now_ms + interval_ms:
            raise Refusal("MESSAGE_EXPIRED", "The heartbeat's time is out of bounds.")
        self._beat_ms, self._alive_at_ms = heartbeat.observed_at_ms, now_ms
        return {
            **opening("heartbeat-ack", heartbeat.schema),
            "protocol_version": VERSION,
            **heartbeat.binding.members(),
            "observed_at_ms": str(now_ms),
            "cursors": [],
        }

    def _live_attempt(self) -> _Attempt | None:
        attempt = self._attempt
        expires_at_ms = int(attempt.challenge.get("expires_at_ms", 0)) if attempt else 0
        return attempt if self._terms.now_ms() < expires_at_ms else None

    def _proven(self, hello: Hello, members: Members) -> _Attempt:
        attempt, proof = self._live_attempt(), hello.gateway_signature
        if not (
            attempt
            and attempt.challenge["challenge_id"] == hello.challenge_id
            and (attempt.request.client_nonce, attempt.request.resume)
            == (hello.client_nonce, hello.resume)
            and proof is not UNSET
            and proof.key_id == hello.gateway_key_id
        ):
            raise Refusal("AUTHENTICATION_INVALID", "The hello answers no live challenge.")
        verify(self.keys, proof, signed_hello(members, attempt.challenge["cloud_nonce"]))
        return attempt

    def _check_credential(self, message: ChallengeRequest | Hello) -> None:
        check_cursors(message.resume)
        credential = message.credential_binding
        given = message.gateway_id, credential.credential_id, credential.generation
        if given != (self._gateway_id, CREDENTIAL_ID, self.credential_generation):
            raise Refusal("AUTHENTICATION_INVALID", "The credential is not this gateway's.")
