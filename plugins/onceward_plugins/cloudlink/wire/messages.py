"""The table of message kinds, and the decoding of a message.

Each kind may travel on one topic only.
"""

from typing import Any, NamedTuple

import msgspec

from onceward import Refusal
from onceward_plugins.cloudlink.wire import control, fleet, integration, session, strict
from onceward_plugins.cloudlink.wire.envelope import DataLoss, Envelope, ManifestReport, Telemetry
from onceward_plugins.cloudlink.wire.fields import convert
from onceward_plugins.cloudlink.wire.session import Message
from onceward_plugins.cloudlink.wire.signing import Members


class Kind(NamedTuple):
    """The topic and the type of one kind of message."""

    topic: str
    type: type[Message]


MANIFEST = "runtime-manifest-report"
TOPOLOGY = "integration-topology-snapshot"
OBSERVATIONS = "integration-observation-batch"

KINDS = {
    "session-challenge-request": Kind("up/session", session.ChallengeRequest),
    "session-hello": Kind("up/session", session.Hello),
    "heartbeat": Kind("up/heartbeat", session.Heartbeat),
    MANIFEST: Kind("up/manifest", Envelope[ManifestReport]),
    TOPOLOGY: Kind("up/integration/topology", Envelope[integration.Topology]),
    OBSERVATIONS: Kind("up/integration/observations", Envelope[integration.Observations]),
    "integration-action-receipt": Kind(
        "up/integration-control/receipts", Envelope[control.PowerReceipt]
    ),
    "capability-action-receipt": Kind(
        "up/capability-control/receipts", Envelope[control.CapabilityReceipt]
    ),
    "telemetry-batch": Kind("up/telemetry", Envelope[Telemetry]),
    "data-loss": Kind("up/data-loss", Envelope[DataLoss]),
    fleet.REPORT: Kind("up/fleet", fleet.FleetReport),
    fleet.NOTICE: Kind("down/fleet", fleet.KeyNotice),
    "session-challenge": Kind("down/session", session.Challenge),
    "session-accepted": Kind("down/session", session.Accepted),
    "durable-ack": Kind("down/ack", session.DurableAck),
    "heartbeat-ack": Kind("down/ack", session.Heartbeat),
    "integration-action-offer": Kind("down/integration-control", control.PowerOffer),
    "capability-action-offer": Kind("down/capability-control", control.CapabilityOffer),
    "replay-request": Kind("down/replay", session.ReplayRequest),
}


def topic_root(prefix: str, gateway_id: str) -> str:
    """What all of one gateway's topics start with."""
    return f"{prefix}/v1/gateways/{gateway_id}/"


def extension_for(kind: str) -> str | None:
    """The extension that a manifest must declare before this kind of message counts."""
    if kind in control.CHANNELS:
        return control.CHANNELS[kind].extension
    return integration.EXTENSION if kind in (TOPOLOGY, OBSERVATIONS) else None


def encode(message: Members, root: str) -> tuple[str, bytes]:
    """A message's topic under a gateway's root, and its bytes."""
    return root + KINDS[message["message_kind"]].topic, msgspec.json.encode(message)


def decode(raw: bytes, topic: str) -> tuple[Message, Members]:
    """A message, typed and as it was signed. `topic` is the part after the gateway's root."""
    members = strict.parse(raw)
    message = typed(members)
    if KINDS[message.message_kind].topic != topic:
        raise Refusal("TOPIC_MISMATCH", "The message is on another kind's topic.")
    return message, members


def typed(members: Any) -> Message:
    """Parsed JSON as the message that its `message_kind` names. Raises `Refusal`."""
    name = members.get("message_kind") if isinstance(members, dict) else None
    if not (isinstance(name, str) and name in KINDS):
        raise Refusal("UNSUPPORTED_VERSION", "The message is of no known kind.")
    payload = members.get("payload")
    if (
        name in control.CHANNELS
        and isinstance(payload, dict)
        and payload.get("physical_outcome") != "unknown"
    ):
        raise Refusal("PHYSICAL_OUTCOME_UNPROVEN", "No receipt can tell what a device did.")
    return convert(members, KINDS[name].type)
