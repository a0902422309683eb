"""The messages that open and keep a session.

Every later message must carry that session's binding.
"""

from collections.abc import Sequence
from typing import Annotated, Literal, NamedTuple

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
        return {
            "gateway_id": self.gateway_id,
            "session_id": self.session_id,
            "session_epoch": str(self.session_epoch),
            "credential_generation": str(self.credential_generation),
        }


class Cursor(Closed, frozen=True):
    """How far one epoch of a stream has been acknowledged."""

    stream_id: Identifier
    stream_epoch: Positive
    acknowledged_position: Uint64


Cursors = Annotated[tuple[Cursor, ...], Meta(max_length=32)]
Versions = Annotated[tuple[Literal["1.0"], ...], Meta(min_length=1, max_length=1)]


class Message(Closed, frozen=True):
    protocol: Literal["aether.cloudlink"]
    message_kind: Identifier
    gateway_id: Uuid


class InSession(Message, frozen=True):
    """A message that names a session."""

    session_id: Uuid
    session_epoch: Positive
    credential_generation: Positive

    @property
    def binding(self) -> Binding:
        return Binding(
            self.gateway_id, self.session_id, self.session_epoch, self.credential_generation
        )


class Bound(InSession, frozen=True):
    """A message that counts only in the session that it names."""

    protocol_version: Literal["1.0"]

    def check_session(self, current: Binding | None) -> None:
        if self.binding != current:
            raise Refusal("STALE_SESSION", "The message is not for the current session.")


class Credential(Closed, frozen=True):
    credential_id: LongIdentifier
    generation: Positive


class OriginCredential(Credential, frozen=True):
    origin_model: Literal["gateway-signed", "trusted-connector-broker-attestation"]


class ChallengeRequest(Message, frozen=True):
    schema: Literal["aether.cloudlink.session-challenge-request.v1"]
    credential_binding: Credential
    offered_protocol_versions: Versions
    client_nonce: Nonce
    resume: Cursors


class Challenge(Message, frozen=True):
    """The Cloud's signed nonce, which the gateway signs in turn to prove its key."""

    schema: Literal["aether.cloudlink.session-challenge.v1"]
    challenge_id: Uuid
    cloud_nonce: Nonce
    issued_at_ms: Uint64
    expires_at_ms: Uint64
    cloud_signature: Authentication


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


class Accepted(InSession, frozen=True):
    """The Cloud's unsigned answer to a hello, which opens the session."""

    schema: Literal["aether.cloudlink.session-accepted.v1"]
    selected_protocol_version: Literal["1.0"]
    server_time_ms: Uint64
    heartbeat_interval_ms: Positive
    resume: Cursors


class Heartbeat(Bound, frozen=True):
    """Also the answer to one."""

    schema: Literal["aether.cloudlink.heartbeat.v1"]
    observed_at_ms: Uint64
    cursors: Cursors
    message_authentication: Authentication | UnsetType = UNSET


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


class ReplayRequest(Bound, frozen=True):
    """The Cloud's request to send a stream again from a position."""

    schema: Literal["aether.cloudlink.replay-request.v1"]
    stream_id: Identifier
    stream_epoch: Positive
    from_position: Positive
    requested_at_ms: Uint64


def check_cursors(cursors: Sequence[Cursor]) -> None:
    if len({(each.stream_id, each.stream_epoch) for each in cursors}) != len(cursors):
        raise Refusal("CURSOR_CONFLICT", "Two cursors name one epoch of a stream.")


def check_expiry(issued_at_ms: int, expires_at_ms: int, now_ms: int) -> None:
    if expires_at_ms < issued_at_ms:
        raise Refusal("INVALID_EXPIRY_WINDOW", "It expires before it was issued.")
    if now_ms >= expires_at_ms:
        raise Refusal("MESSAGE_EXPIRED", "It has expired.")


def opening(kind: str, schema: str = "") -> dict[str, str]:
    """The members that every message starts with."""
    schema = schema or f"aether.cloudlink.{kind}.v1"
    return {"schema": schema, "protocol": PROTOCOL, "message_kind": kind}
