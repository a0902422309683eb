"""The messages that carry offers and receipts.

They travel on two channels that share every rule and no name. Integration Control is Aether's,
exact and power-only. Capability Control is Onceward's extension.
"""

import uuid
from typing import Annotated, Any, Literal, NamedTuple

from msgspec import UNSET, Meta, UnsetType

from onceward import Refusal, Stage
from onceward_plugins.cloudlink.wire.fields import (
    Authentication,
    Closed,
    Digest,
    Identifier,
    Positive,
    Uint64,
    Uuid,
    text,
)
from onceward_plugins.cloudlink.wire.integration import Entity, Snapshot
from onceward_plugins.cloudlink.wire.session import Binding, Bound, check_expiry
from onceward_plugins.cloudlink.wire.signing import Members, Signer, digest

POWER = "device.power.set.v1"
PERMISSION = "integration.device.control"
GOVERNANCE = {
    "execution": "governed-job",
    "default_authorization": "deny",
    "permission": PERMISSION,
    "risk": "high",
    "confirmation": "required",
    "idempotency": "required",
    "expiry": "required",
    "audit": "required",
    "edge_final_decision": True,
}
DECISIONS = {
    Stage.EDGE_ACCEPTED: "accepted",
    Stage.PROVIDER_ACCEPTED: "accepted",
    Stage.EDGE_REJECTED: "rejected",
    Stage.PROVIDER_REJECTED: "rejected",
    Stage.UNKNOWN: "unknown",
}
_POWER_KINDS = ("fan", "light", "switch")

CapabilityId = Annotated[str, text(r"[a-z][a-z0-9_]*(?:\.[a-z][a-z0-9_]*)+\.v[1-9][0-9]*", 128)]


class Channel(NamedTuple):
    """The names that one of the two channels uses on the wire."""

    extension: str
    offer_kind: str
    offer_schema: str
    intent_schema: str
    receipt_kind: str
    receipt_schema: str
    stream_id: str

    def intent(
        self, capability: str, target: Members, arguments: Members, subject: str, at_ms: int
    ) -> Members:
        """What `subject` has authorised and confirmed at this moment."""
        reference = str(uuid.uuid4())
        return {
            "schema": self.intent_schema,
            "capability_id": capability,
            "target": {**target, "point_key": "is_on"} if self is INTEGRATION_CONTROL else target,
            "arguments": arguments,
            "governance": dict(GOVERNANCE),
            "authorization": {
                "policy_decision_id": f"decision-{reference}",
                "subject_id": subject,
                "permission": PERMISSION,
                "authorized_at_ms": str(at_ms),
            },
            "confirmation": {
                "confirmation_id": reference,
                "subject_id": subject,
                "confirmed_at_ms": str(at_ms),
            },
        }

    def offer(
        self,
        binding: Binding,
        signer: Signer,
        job_id: str,
        intent: Members,
        issued_at_ms: int,
        expires_at_ms: int,
    ) -> Members:
        """An intent as a signed offer for one session."""
        offer = binding.message(
            self.offer_kind,
            self.offer_schema,
            extension=self.extension,
            job_id=job_id,
            issued_at_ms=str(issued_at_ms),
            expires_at_ms=str(expires_at_ms),
            intent_digest=digest(intent),
            intent=intent,
        )
        return {**offer, "cloud_authentication": signer.sign(offer)}


INTEGRATION_CONTROL = Channel(
    extension="aether.cloudlink.integration-control.v1alpha1",
    offer_kind="integration-action-offer",
    offer_schema="aether.cloudlink.integration-action-offer.v1alpha1",
    intent_schema="aether.integration-control.action-intent.v1alpha1",
    receipt_kind="integration-action-receipt",
    receipt_schema="aether.integration-control.action-receipt.v1alpha1",
    stream_id="integration-control-receipts",
)
CAPABILITY_CONTROL = Channel(
    extension="onceward.cloudlink.capability-control.v1",
    offer_kind="capability-action-offer",
    offer_schema="onceward.cloudlink.capability-action-offer.v1",
    intent_schema="onceward.capability-control.action-intent.v1",
    receipt_kind="capability-action-receipt",
    receipt_schema="onceward.capability-control.action-receipt.v1",
    stream_id="capability-control-receipts",
)
CHANNELS = {
    kind: channel
    for channel in (INTEGRATION_CONTROL, CAPABILITY_CONTROL)
    for kind in (channel.offer_kind, channel.receipt_kind)
}


class EntityTarget(Closed, frozen=True):
    """An entity, as it was in one generation of an integration's topology."""

    integration_id: Identifier
    snapshot_generation: Uint64
    entity_id: Identifier

    def resolve(self, snapshot: Snapshot) -> Entity:
        snapshot.check_generation(self.integration_id, self.snapshot_generation)
        return snapshot.entity(self.entity_id)


class PowerTarget(EntityTarget, frozen=True):
    point_key: Literal["is_on"]

    def resolve(self, snapshot: Snapshot) -> Entity:
        entity = super().resolve(snapshot)
        point = entity.point(self.point_key)
        is_switchable = (point.kind, point.value_type) == ("status", "boolean")
        if not (is_switchable and entity.entity_kind in _POWER_KINDS):
            raise Refusal("CAPABILITY_DENIED", "Power applies to a fan, a light or a switch.")
        return entity


class PowerArguments(Closed, frozen=True):
    value: bool


class Authorization(Closed, frozen=True):
    """The Cloud's statement of whom it allowed to ask. It grants nothing here."""

    policy_decision_id: Identifier
    subject_id: Identifier
    permission: Literal["integration.device.control"]
    authorized_at_ms: Uint64


class Confirmation(Closed, frozen=True):
    """The Cloud's statement that a person confirmed the request."""

    confirmation_id: Uuid
    subject_id: Identifier
    confirmed_at_ms: Uint64


class _Intent(Closed, frozen=True):
    governance: dict[str, str | bool]
    authorization: Authorization
    confirmation: Confirmation

    def __post_init__(self) -> None:
        if self.governance.keys() - GOVERNANCE.keys():
            raise Refusal("UNKNOWN_FIELD", "The governance has a member that the Schema lacks.")
        if self.governance.get("confirmation") != "required":
            raise Refusal("CONFIRMATION_REQUIRED", "The governance waives the confirmation.")
        if self.governance != GOVERNANCE:
            raise Refusal("CAPABILITY_DENIED", "The governance is not the fixed one.")


class PowerIntent(_Intent, frozen=True):
    schema: Literal["aether.integration-control.action-intent.v1alpha1"]
    capability_id: Literal["device.power.set.v1"]
    target: PowerTarget
    arguments: PowerArguments


class CapabilityIntent(_Intent, frozen=True):
    schema: Literal["onceward.capability-control.action-intent.v1"]
    capability_id: CapabilityId
    target: EntityTarget
    arguments: Annotated[dict[str, Any], Meta(max_length=64)]


class Offer(Bound, frozen=True):
    """A signed request from the Cloud for one job, which `intent` describes."""

    job_id: Uuid
    issued_at_ms: Uint64
    expires_at_ms: Uint64
    intent_digest: Digest
    intent: PowerIntent | CapabilityIntent
    cloud_authentication: Authentication

    def check_digest(self, members: dict[str, Any]) -> None:
        """Refuse it unless its intent has the digest that it states."""
        if digest(members["intent"]) != self.intent_digest:
            raise Refusal("DIGEST_MISMATCH", "The intent is not the one that its digest names.")

    def check_expiry(self, now_ms: int) -> None:
        """Refuse it if it has expired."""
        check_expiry(self.issued_at_ms, self.expires_at_ms, now_ms)

    def check_confirmation(self) -> None:
        """Refuse it unless the subject who was authorised confirmed it, before its issue."""
        authorization, confirmation = self.intent.authorization, self.intent.confirmation
        if confirmation.subject_id != authorization.subject_id:
            raise Refusal("CONFIRMATION_INVALID", "Someone else confirmed it.")
        if max(confirmation.confirmed_at_ms, authorization.authorized_at_ms) > self.issued_at_ms:
            raise Refusal("CONFIRMATION_INVALID", "It was issued before it was confirmed.")


class PowerOffer(Offer, frozen=True):
    schema: Literal["aether.cloudlink.integration-action-offer.v1alpha1"]
    extension: Literal["aether.cloudlink.integration-control.v1alpha1"]
    intent: PowerIntent


class CapabilityOffer(Offer, frozen=True):
    schema: Literal["onceward.cloudlink.capability-action-offer.v1"]
    extension: Literal["onceward.cloudlink.capability-control.v1"]
    intent: CapabilityIntent


class AuditReference(Closed, frozen=True):
    audit_record_id: Identifier
    status: Literal["complete", "incomplete"]


class ActionReceipt(Closed, frozen=True):
    """A job's outcome as the Cloud is told it. Its members must suit its stage."""

    job_id: Uuid
    receipt_id: Uuid
    receipt_sequence: Positive
    capability_id: CapabilityId
    target: EntityTarget
    intent_digest: Digest
    stage: Stage
    decision: Literal["accepted", "rejected", "unknown"]
    physical_outcome: Literal["unknown"]
    observed_at_ms: Uint64
    audit: AuditReference
    evidence_digest: Digest | UnsetType = UNSET
    failure_code: Annotated[str, text(r"[A-Z][A-Z0-9_]*", 128)] | UnsetType = UNSET

    def __post_init__(self) -> None:
        from_provider = self.stage in (Stage.PROVIDER_ACCEPTED, Stage.PROVIDER_REJECTED)
        if (
            self.decision != DECISIONS[self.stage]
            or bool(self.failure_code) == (self.decision == "accepted")
            or (from_provider and not self.evidence_digest)
            or (self.stage is Stage.EDGE_ACCEPTED and self.evidence_digest)
        ):
            raise Refusal("FIELD_BOUND", "The receipt's members do not suit its stage.")


class PowerReceipt(ActionReceipt, frozen=True, kw_only=True):
    schema: Literal["aether.integration-control.action-receipt.v1alpha1"]
    capability_id: Literal["device.power.set.v1"]
    target: PowerTarget


class CapabilityReceipt(ActionReceipt, frozen=True, kw_only=True):
    schema: Literal["onceward.capability-control.action-receipt.v1"]
