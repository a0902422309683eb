"""Builds the offers that the reference Cloud sends.

A draft is bound to a session and signed only as it is sent, so it can be sent again and again.
"""

import uuid
from dataclasses import dataclass
from typing import Any, TypedDict

from onceward_plugins.cloudlink.wire.control import GOVERNANCE, PERMISSION, Channel
from onceward_plugins.cloudlink.wire.session import VERSION, Binding, opening
from onceward_plugins.cloudlink.wire.signing import Members, Signer, digest


class Options(TypedDict, total=False):
    """What a test may choose about an offer. `age_ms` dates it back, to make it stale."""

    subject: str
    job_id: str | None
    lifetime_ms: int
    age_ms: int


@dataclass
class Draft:
    """An offer that is not signed yet. Every sending of it has the same `job_id`."""

    _channel: Channel
    job_id: str
    _issued_at_ms: int
    _expires_at_ms: int
    _intent: Members

    def _signed(self, binding: Binding, signer: Signer) -> Members:
        channel = self._channel
        offer = {
            **opening(channel.offer_kind, channel.offer_schema),
            "protocol_version": VERSION,
            "extension": channel.extension,
            **binding.members(),
            "job_id": self.job_id,
            "issued_at_ms": str(self._issued_at_ms),
            "expires_at_ms": str(self._expires_at_ms),
            "intent_digest": digest(self._intent),
            "intent": self._intent,
        }
        return {**offer, "cloud_authentication": signer.sign(offer)}


def draft(
    channel: Channel,
    capability: str,
    target: Members,
    arguments: dict[str, Any],
    now_ms: int,
    *,
    subject: str = "user-homeowner",
    job_id: str | None = None,
    lifetime_ms: int = 60_000,
    age_ms: int = 0,
) -> Draft:
    """An offer that `subject` has authorised and confirmed at the moment of its issue."""
    issued_at_ms, reference = now_ms - age_ms, str(uuid.uuid4())
    intent = {
        "schema": channel.intent_schema,
        "capability_id": capability,
        "target": target,
        "arguments": arguments,
        "governance": dict(GOVERNANCE),
        "authorization": {
            "policy_decision_id": f"decision-{reference}",
            "subject_id": subject,
            "permission": PERMISSION,
            "authorized_at_ms": str(issued_at_ms),
        },
        "confirmation": {
            "confirmation_id": reference,
            "subject_id": subject,
            "confirmed_at_ms": str(issued_at_ms),
        },
    }
    return Draft(channel, job_id or reference, issued_at_ms, issued_at_ms + lifetime_ms, intent)
