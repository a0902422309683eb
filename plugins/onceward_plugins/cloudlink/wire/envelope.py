"""The envelope of every message that the Cloud acknowledges, and the base payloads."""

from typing import Annotated, Any, Generic, Literal, TypeVar

from msgspec import UNSET, Meta, Struct, UnsetType

from onceward import Refusal
from onceward_plugins.cloudlink.wire.fields import (
    IDENTIFIER,
    Closed,
    Digest,
    Identifier,
    LongIdentifier,
    Positive,
    Uint64,
    text,
)
from onceward_plugins.cloudlink.wire.session import VERSION, Binding, Uplink, check_expiry
from onceward_plugins.cloudlink.wire.signing import Members, digest

P = TypeVar("P", covariant=True)

_NUMBER = r"(?:0|[1-9][0-9]*)"
_PRERELEASE = rf"(?:{_NUMBER}|[0-9]*[A-Za-z-][0-9A-Za-z-]*)"
_SEMVER = (
    rf"{_NUMBER}\.{_NUMBER}\.{_NUMBER}(?:-{_PRERELEASE}(?:\.{_PRERELEASE})*)?"
    r"(?:\+[0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*)?"
)
_TRACEPARENT = r"(?!ff)[0-9a-f]{2}-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}"


class Place(Closed, frozen=True):
    """Where a delivery stands in its stream, and the digest of what it carries."""

    stream_id: Identifier
    stream_epoch: Positive
    position: Positive
    batch_id: Identifier
    digest: Digest


class Envelope(Uplink, Generic[P], frozen=True):
    """A payload with its session and its place, as it travels."""

    schema: Literal["aether.cloudlink.envelope.v1"]
    sent_at_ms: Uint64
    delivery: Place
    payload: P
    expires_at_ms: Uint64 | UnsetType = UNSET
    traceparent: Annotated[str, text(_TRACEPARENT, 55)] | UnsetType = UNSET

    def check_content(self, members: Members, now_ms: int) -> None:
        """Refuse it if it has expired, or its payload is not the one that was signed."""
        if self.expires_at_ms is not UNSET:
            check_expiry(self.sent_at_ms, self.expires_at_ms, now_ms)
        if business_digest(self.message_kind, members["payload"]) != self.delivery.digest:
            raise Refusal("DIGEST_MISMATCH", "The payload is not the one that its digest names.")

    def acknowledgement(self, now_ms: int) -> Members:
        """The Cloud's answer, which it may send only once the delivery is stored."""
        place = self.delivery
        return self.binding.message(
            "durable-ack",
            stream_id=place.stream_id,
            stream_epoch=str(place.stream_epoch),
            acknowledged_position=str(place.position),
            batch_id=place.batch_id,
            digest=place.digest,
            receipt_id=f"receipt:{place.stream_epoch}:{place.position}",
            acknowledged_at_ms=str(now_ms),
        )


class Delivery(Struct, frozen=True, kw_only=True):
    """An uplink as its sender keeps it. None of this changes when it is sent again."""

    kind: str
    stream_id: str
    epoch: int
    position: int
    batch_id: str
    sent_at_ms: int
    digest: str
    payload: Any

    def envelope(self, binding: Binding) -> dict[str, Any]:
        """It has no expiry, since the Cloud never answers a repeat that has expired."""
        return binding.message(
            self.kind,
            "aether.cloudlink.envelope.v1",
            sent_at_ms=str(self.sent_at_ms),
            delivery={
                "stream_id": self.stream_id,
                "stream_epoch": str(self.epoch),
                "position": str(self.position),
                "batch_id": self.batch_id,
                "digest": self.digest,
            },
            payload=self.payload,
        )


def business_digest(kind: str, payload: Any) -> str:
    """The digest of what a delivery says, whichever session or place carries it."""
    return digest({"protocol_version": VERSION, "message_kind": kind, "payload": payload})


class Checksum(Closed, frozen=True):
    algorithm: Literal["sha256"]
    digest: Annotated[str, text(r"[0-9a-f]{64}", 256, "INVALID_DIGEST")]


class Manifest(Closed, frozen=True):
    """What a gateway is, and which extensions (`protocols`) and capabilities it has on."""

    schema_version: Literal[1]
    composition: LongIdentifier
    aether_version: Annotated[str, text(_SEMVER, 256, "SEMVER_INVALID")]
    target_triple: LongIdentifier
    target_os: Literal["freebsd", "linux", "macos", "windows"]
    services: Annotated[list[LongIdentifier], Meta(min_length=1)]
    cargo_features: list[Annotated[str, text(f"aether-io/{IDENTIFIER}", 256)]]
    capabilities: list[LongIdentifier]
    protocols: Annotated[list[LongIdentifier], Meta(min_length=1)]
    checksum: Checksum

    def __post_init__(self) -> None:
        if any(len(set(names)) != len(names) for names in self.lists):
            raise Refusal("FIELD_BOUND", "The manifest lists one name twice.")

    @property
    def lists(self) -> tuple[list[str], ...]:
        """Its lists of names."""
        return self.services, self.cargo_features, self.capabilities, self.protocols


class ManifestReport(Closed, frozen=True):
    """The payload that carries a manifest."""

    observed_at_ms: Uint64
    manifest: Manifest


def manifest_checksum(manifest: dict[str, Any]) -> str:
    """The digest that a manifest's `checksum` must hold."""
    content = {name: value for name, value in manifest.items() if name != "checksum"}
    return digest(content).removeprefix("sha256:")


class _TelemetryTopology(Closed, frozen=True):
    publication_epoch: Positive
    snapshot_digest: Annotated[
        str, text(r"fx64:[0-9a-f]{16}|sha256:[0-9a-f]{64}", 256, "INVALID_DIGEST")
    ]


class _Model(Closed, frozen=True):
    model_id: Identifier
    revision: Positive


class _Sample(Closed, frozen=True):
    instance_id: Uint64
    point_kind: Literal["telemetry", "status"]
    point_id: Uint64
    value: float
    source_timestamp_ms: Uint64
    quality: Literal["good", "uncertain", "bad", "unavailable"]
    model: _Model | UnsetType = UNSET


class Telemetry(Closed, frozen=True):
    """Part of the contract that the gateway never sends."""

    topology: _TelemetryTopology
    samples: Annotated[tuple[_Sample, ...], Meta(min_length=1, max_length=256)]


class DataLoss(Closed, frozen=True):
    """A report of skipped positions. The gateway starts a new epoch instead of sending one."""

    stream_id: Identifier
    stream_epoch: Positive
    first_lost_position: Positive
    last_lost_position: Positive
    earliest_retained_position: Positive
    reason: Identifier
    recorded_at_ms: Uint64
