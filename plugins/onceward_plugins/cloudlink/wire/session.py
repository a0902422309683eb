"""The messages that open and keep a session.

Every later message must carry that session's binding.
"""

import secrets
import uuid
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, NamedTuple, Protocol

from msgspec import UNSET, Meta, UnsetType

from onceward import Refusal
from onceward_plugins.cloudlink.wire.fields import (
    Authentication,
    Closed,
    Digest,
    Identifier,
    LongIdentifier,
    Nonce,
    Positive,
    Uint64,
    Uuid,
)
from onceward_plugins.cloudlink.wire.signing import (
    Members,
    Signer,
    signed_challenge,
    signed_hello,
    signed_uplink,
    verify,
)

PROTOCOL = "aether.cloudlink"
VERSION = "1.0"
TRUSTED_CONNECTOR = "trusted-connector-broker-attestation"


class Binding(NamedTuple):
    """The four values that tie a message to one session of one gateway."""

    gateway_id: str
    session_id: str
    session_epoch: int
    credential_generation: int

    def members(self) -> dict[str, str]:
        """The four values as a message writes them."""
        return {
            "gateway_id": self.gateway_id,
            "session_id": self.session_id,
            "session_epoch": str(self.session_epoch),
            "credential_generation": str(self.credential_generation),
        }

    def message(self, kind: str, schema: str = "", **members: Any) -> Members:
        """A message of this session."""
        return {**opening(kind, schema), "protocol_version": VERSION, **self.members(), **members}


class Cursor(Closed, frozen=True):
    """How far one epoch of a stream has been acknowledged."""

    stream_id: Identifier
    stream_epoch: Positive
    acknowledged_position: Uint64


Cursors = Annotated[tuple[Cursor, ...], Meta(max_length=32)]
Versions = Annotated[tuple[Literal["1.0"], ...], Meta(min_length=1, max_length=1)]


class Message(Closed, frozen=True):
    """What every message has, in either direction."""

    protocol: Literal["aether.cloudlink"]
    message_kind: Identifier
    gateway_id: Uuid

    def check_cursors(self) -> None:
        """Refuse two cursors for one epoch of a stream, if it has cursors."""
        cursors: Sequence[Cursor] = getattr(self, "resume", None) or getattr(self, "cursors", ())
        if len({(each.stream_id, each.stream_epoch) for each in cursors}) != len(cursors):
            raise Refusal("CURSOR_CONFLICT", "Two cursors name one epoch of a stream.")


class InSession(Message, frozen=True):
    """A message that names a session."""

    session_id: Uuid
    session_epoch: Positive
    credential_generation: Positive

    @property
    def binding(self) -> Binding:
        """The session that it names."""
        return Binding(
            self.gateway_id, self.session_id, self.session_epoch, self.credential_generation
        )


class Bound(InSession, frozen=True):
    """A message that counts only in the session that it names."""

    protocol_version: Literal["1.0"]

    def check_session(self, current: Binding | None) -> None:
        """Refuse it unless it is for this session."""
        if self.binding != current:
            raise Refusal("STALE_SESSION", "The message is not for the current session.")


class Uplink(Bound, frozen=True, kw_only=True):
    """A message that a gateway sends within a session."""

    message_authentication: Authentication | UnsetType = UNSET

    def verify(self, keys: Mapping[str, bytes], members: Members) -> None:
        """Refuse it unless one of the gateway's keys signed it."""
        if self.message_authentication is UNSET:
            raise Refusal("AUTHENTICATION_REQUIRED", "The uplink is not signed.")
        verify(keys, self.message_authentication, self._signed(members))

    def _signed(self, members: Members) -> Members:
        return signed_uplink(members)


class Credential(Closed, frozen=True):
    credential_id: LongIdentifier
    generation: Positive


class OriginCredential(Credential, frozen=True):
    origin_model: Literal["gateway-signed", "trusted-connector-broker-attestation"]


class ChallengeRequest(Message, frozen=True):
    """The gateway's first message. Anyone could have sent it, since it is unsigned."""

    schema: Literal["aether.cloudlink.session-challenge-request.v1"]
    credential_binding: Credential
    offered_protocol_versions: Versions
    client_nonce: Nonce
    resume: Cursors

    def challenge(self, signer: Signer, now_ms: int, expires_at_ms: int) -> Members:
        """A new challenge in answer."""
        challenge = {
            **opening("session-challenge"),
            "gateway_id": self.gateway_id,
            "challenge_id": str(uuid.uuid4()),
            "cloud_nonce": secrets.token_urlsafe(32),
            "issued_at_ms": str(now_ms),
            "expires_at_ms": str(expires_at_ms),
        }
        return {**challenge, "cloud_signature": signer.sign(signed_challenge(challenge))}


class Challenge(Message, frozen=True):
    """The Cloud's signed nonce, which the gateway signs in turn to prove its key."""

    schema: Literal["aether.cloudlink.session-challenge.v1"]
    challenge_id: Uuid
    cloud_nonce: Nonce
    issued_at_ms: Uint64
    expires_at_ms: Uint64
    cloud_signature: Authentication

    def check_expiry(self, now_ms: int) -> None:
        """Refuse it if it has expired."""
        check_expiry(self.issued_at_ms, self.expires_at_ms, now_ms)


class Hello(Message, frozen=True):
    """The gateway's request for a session. Only a trusted connector's is unsigned."""

    schema: Literal["aether.cloudlink.session-hello.v1"]
    credential_binding: OriginCredential
    challenge_id: Uuid
    offered_protocol_versions: Versions
    client_nonce: Nonce
    resume: Cursors
    gateway_key_id: Identifier | UnsetType = UNSET
    gateway_signature: Authentication | UnsetType = UNSET

    def __post_init__(self) -> None:
        proof = [self.gateway_key_id, self.gateway_signature]
        if self.credential_binding.origin_model != TRUSTED_CONNECTOR:
            if not all(proof):
                raise Refusal("AUTHENTICATION_REQUIRED", "The hello is not signed.")
        elif any(proof):
            raise Refusal("AUTHENTICATION_INVALID", "A trusted connector's hello is not signed.")

    def verify(self, keys: Mapping[str, bytes], members: Members, cloud_nonce: str) -> None:
        """Refuse it unless the key that it names signed it, along with the challenge's nonce."""
        proof = self.gateway_signature
        if proof is UNSET or proof.key_id != self.gateway_key_id:
            raise Refusal("AUTHENTICATION_INVALID", "The key that the hello names did not sign it.")
        verify(keys, proof, signed_hello(members, cloud_nonce))

    def accept(
        self, binding: Binding, now_ms: int, heartbeat_interval_ms: int, resume: list[Members]
    ) -> Members:
        """The answer that opens a session."""
        return {
            **opening("session-accepted"),
            **binding.members(),
            "selected_protocol_version": self.offered_protocol_versions[0],
            "server_time_ms": str(now_ms),
            "heartbeat_interval_ms": str(heartbeat_interval_ms),
            "resume": resume,
        }


class Accepted(InSession, frozen=True):
    """The Cloud's unsigned answer to a hello, which opens the session."""

    schema: Literal["aether.cloudlink.session-accepted.v1"]
    selected_protocol_version: Literal["1.0"]
    server_time_ms: Uint64
    heartbeat_interval_ms: Positive
    resume: Cursors


class Heartbeat(Uplink, frozen=True):
    """A gateway's sign of life, and also the answer to one."""

    schema: Literal["aether.cloudlink.heartbeat.v1"]
    observed_at_ms: Uint64
    cursors: Cursors

    def answer(self, now_ms: int) -> Members:
        """The Cloud's answer."""
        return self.binding.message(
            "heartbeat-ack", self.schema, observed_at_ms=str(now_ms), cursors=[]
        )


class _Sent(Protocol):
    @property
    def position(self) -> int: ...
    @property
    def batch_id(self) -> str: ...
    @property
    def digest(self) -> str: ...


class DurableAck(Bound, frozen=True):
    """The Cloud's word that it has stored a stream up to this position."""

    schema: Literal["aether.cloudlink.durable-ack.v1"]
    stream_id: Identifier
    stream_epoch: Positive
    acknowledged_position: Positive
    batch_id: Identifier
    digest: Digest
    receipt_id: Identifier
    acknowledged_at_ms: Uint64

    def settles(self, waiting: Sequence[_Sent], sent: int) -> int:
        """How many of a stream's waiting deliveries it covers. The first `sent` have been sent."""
        count = self.acknowledged_position - waiting[0].position + 1 if waiting else 0
        if count <= 0:
            return 0
        if count > min(len(waiting), sent):
            raise Refusal("ACK_PREFIX_GAP", "The acknowledged position has not been sent.")
        if self.batch_id != waiting[count - 1].batch_id:
            raise Refusal("BATCH_ID_MISMATCH", "The acknowledgement names another batch.")
        if self.digest != waiting[count - 1].digest:
            raise Refusal("DIGEST_MISMATCH", "The acknowledgement names other content.")
        return count


class ReplayRequest(Bound, frozen=True):
    """The Cloud's request to send a stream again from a position."""

    schema: Literal["aether.cloudlink.replay-request.v1"]
    stream_id: Identifier
    stream_epoch: Positive
    from_position: Positive
    requested_at_ms: Uint64


def check_expiry(issued_at_ms: int, expires_at_ms: int, now_ms: int) -> None:
    if expires_at_ms < issued_at_ms:
        raise Refusal("INVALID_EXPIRY_WINDOW", "It expires before it was issued.")
    if now_ms >= expires_at_ms:
        raise Refusal("MESSAGE_EXPIRED", "It has expired.")


def opening(kind: str, schema: str = "") -> dict[str, str]:
    """The members that every message starts with."""
    schema = schema or f"aether.cloudlink.{kind}.v1"
    return {"schema": schema, "protocol": PROTOCOL, "message_kind": kind}
