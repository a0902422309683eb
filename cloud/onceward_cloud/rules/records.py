"""What a Cloud holds of one gateway, and the checks before it stores anything.

A refused message changes none of it.
"""

import re
from typing import Any

from onceward import Refusal
from onceward_cloud.rules.streams import Streams
from onceward_plugins.cloudlink.wire import (
    ActionReceipt,
    DataLoss,
    Envelope,
    Manifest,
    ManifestReport,
    Members,
    Observation,
    Observations,
    Snapshot,
    Topology,
    extension_for,
    identifier,
    manifest_checksum,
)

MANIFEST = "runtime-manifest-report"

_MAX_AHEAD_MS = 300_000
_MAX_MANIFEST_EPOCHS = 32
_MAX_MANIFEST_BATCH_ID = 118


class Projection:
    """One integration: its topology, and the newest observation of each point."""

    def __init__(self, topology: Topology) -> None:
        self.snapshot = Snapshot(topology)
        self.by_address = {entity.source_address: entity for entity in topology.entities}
        self.points: dict[tuple[str, str], Observation] = {}
        self._batch_ids: set[str] = set()

    def aim(self, name: str) -> Members | None:
        """How an offer names the target that has this name at the gateway, if it is exposed."""
        entity = self.by_address.get(identifier(name))
        if not entity:
            return None
        return {
            "integration_id": self.snapshot.topology.integration_id,
            "snapshot_generation": str(self.snapshot.generation),
            "entity_id": entity.entity_id,
        }

    def observe(self, batch: Observations, now_ms: int) -> None:
        self.snapshot.check_observations(batch)
        if batch.batch_id in self._batch_ids:
            raise Refusal("BATCH_ID_CONFLICT", "The batch id was used in this generation.")
        times = (batch.observed_at_ms, *(each.observed_at_ms for each in batch.observations))
        if max(times) > now_ms + _MAX_AHEAD_MS:
            raise Refusal("FIELD_BOUND", "An observation is ahead of the Cloud's clock.")
        self._batch_ids.add(batch.batch_id)
        for seen in batch.observations:
            held = self.points.get((seen.entity_id, seen.point_key))
            if not held or held.observed_at_ms < seen.observed_at_ms:
                self.points[seen.entity_id, seen.point_key] = seen


class Records:
    """One gateway's manifest, topologies, jobs and receipts."""

    def __init__(self) -> None:
        self.streams = Streams()
        self.manifest: Manifest | None = None
        self.locked_out = False
        """Whether it took a manifest after which AetherCloud answers no hello."""
        self.projections: dict[str, Projection] = {}
        self.receipts: dict[str, ActionReceipt] = {}
        self._jobs: dict[str, tuple[str, Any, str]] = {}
        self._receipt_streams: dict[str, str] = {}
        self._manifests: dict[int, tuple[str, str]] = {}

    def expect(self, job_id: str, intent: Members, intent_digest: str) -> None:
        self._jobs.setdefault(job_id, (intent["capability_id"], intent["target"], intent_digest))

    def discard(self, job_id: str) -> None:
        self._jobs.pop(job_id, None)
        self.receipts.pop(job_id, None)

    def manifest_cursors(self) -> list[Members]:
        return [
            {
                "stream_id": stream_id,
                "stream_epoch": str(number),
                "acknowledged_position": str(epoch.acknowledged),
            }
            for (stream_id, number), epoch in self.streams.epochs.items()
            if epoch.carries[0] == MANIFEST
        ]

    def lose_manifest(self) -> None:
        self.manifest, self.locked_out, self._manifests = None, False, {}
        epochs = self.streams.epochs.items()
        self.streams.epochs = {key: each for key, each in epochs if each.carries[0] != MANIFEST}

    def check_declared(self, kind: str) -> None:
        needed = extension_for(kind)
        if needed and not (self.manifest and needed in self.manifest.protocols):
            raise Refusal("CAPABILITY_DENIED", f"No manifest declares {needed}.")

    def admit(self, uplink: Envelope[Any], members: Members, now_ms: int) -> bool:
        """Whether it was new."""
        return self.streams.admit(
            uplink, members, now_ms, lambda: self._apply(uplink, members["payload"], now_ms)
        )

    def take_topology(self, topology: Topology) -> None:
        projection = Projection(topology)
        if held := self.projections.get(topology.integration_id):
            if topology.snapshot_generation < held.snapshot.generation:
                raise Refusal("TOPOLOGY_GENERATION_STALE", "A later generation is held.")
            if topology.snapshot_generation == held.snapshot.generation:
                raise Refusal("TOPOLOGY_GENERATION_CONFLICT", "This generation is held already.")
            if topology.integration_kind != held.snapshot.topology.integration_kind:
                raise Refusal("IDENTITY_CONFLICT", "An integration's kind never changes.")
        self.projections[topology.integration_id] = projection

    def projection(self, integration_id: str) -> Projection:
        if held := self.projections.get(integration_id):
            return held
        raise Refusal("REFERENCE_NOT_FOUND", f"The Cloud holds no topology of {integration_id}.")

    def _apply(self, uplink: Envelope[Any], plain: Members, now_ms: int) -> None:
        payload, batch_id = uplink.payload, uplink.delivery.batch_id
        if isinstance(payload, ActionReceipt):
            self._take_receipt(uplink, plain)
        elif isinstance(payload, ManifestReport):
            self._take_manifest(uplink, plain["manifest"], now_ms)
        elif isinstance(payload, Topology):
            _check_batch_id(batch_id, f"topology-{payload.snapshot_generation}")
            self.take_topology(payload)
        elif isinstance(payload, Observations):
            _check_batch_id(batch_id, payload.batch_id)
            self.projection(payload.integration_id).observe(payload, now_ms)
        elif isinstance(payload, DataLoss) and not (
            payload.first_lost_position
            <= payload.last_lost_position
            < payload.earliest_retained_position
        ):
            raise Refusal("DATA_LOSS_RANGE_INVALID", "The lost range is out of order.")

    def _take_receipt(self, uplink: Envelope[ActionReceipt], plain: Members) -> None:
        receipt, stream_id = uplink.payload, uplink.delivery.stream_id
        if self._receipt_streams.get(uplink.message_kind, stream_id) != stream_id:
            raise Refusal("STREAM_BINDING_CONFLICT", "The first receipt fixed the stream.")
        if receipt.job_id not in self._jobs:
            raise Refusal("REFERENCE_NOT_FOUND", "The Cloud has no such job.")
        repeated = receipt.capability_id, plain["target"], receipt.intent_digest
        if repeated != self._jobs[receipt.job_id]:
            raise Refusal("DIGEST_CONFLICT", "The receipt is for another intent.")
        held = self.receipts.get(receipt.job_id)
        if held and held.receipt_sequence == receipt.receipt_sequence:
            # The stricter of AetherCloud's two stores refuses even the same content.
            raise Refusal("DIGEST_CONFLICT", "The sequence is held at another position.")
        self._receipt_streams[uplink.message_kind] = stream_id
        self.receipts[receipt.job_id] = receipt

    def _take_manifest(self, uplink: Envelope[ManifestReport], plain: Members, now_ms: int) -> None:
        place, manifest = uplink.delivery, uplink.payload.manifest
        if manifest_checksum(plain) != manifest.checksum.digest:
            raise Refusal("DIGEST_MISMATCH", "The manifest does not match its checksum.")
        if any(names != sorted(names) for names in manifest.lists):
            raise Refusal("FIELD_BOUND", "A list in the manifest is not sorted.")
        if uplink.payload.observed_at_ms > now_ms or len(place.batch_id) > _MAX_MANIFEST_BATCH_ID:
            raise Refusal("FIELD_BOUND", "The manifest is from the future, or its id is too long.")
        content = place.batch_id, place.digest
        for position, held in self._manifests.items():
            if (held != content) if position == place.position else (held[0] == place.batch_id):
                raise Refusal("DIGEST_CONFLICT", "The manifest's version or batch id is taken.")
        epochs = {int(each["stream_epoch"]) for each in self.manifest_cursors()}
        self.locked_out |= len({*epochs, place.stream_epoch}) > _MAX_MANIFEST_EPOCHS
        self.locked_out |= not re.fullmatch(r"[a-z][a-z0-9.-]{0,63}", place.stream_id)
        self._manifests[place.position] = content
        self.manifest = manifest


def _check_batch_id(given: str, expected: str) -> None:
    if given != expected:
        raise Refusal("BATCH_ID_MISMATCH", "The batch id does not follow from the payload.")
