"""Decides whether one of a contract's documents would be accepted.

It sees the document and its surroundings, never what is expected. Messages to the gateway meet the
gateway's own checks, and those to the Cloud meet a Cloud's rules. A fixture's signature is a
placeholder, so only its form is judged.
"""

from dataclasses import dataclass, field
from typing import Any

from onceward import Refusal
from onceward_cloud.rules import Epoch, Records, carried_by, check_prefix
from onceward_plugins.cloudlink.wire import (
    Binding,
    Challenge,
    DurableAck,
    Envelope,
    Heartbeat,
    Members,
    Message,
    Observations,
    Offer,
    Snapshot,
    Topology,
    Value,
    convert,
    typed,
)

# Integration objects also occur outside any envelope.
_BARE_BY_SCHEMA = {
    "aether.integration.topology-snapshot.v1alpha1": Topology,
    "aether.integration.observation-batch.v1alpha1": Observations,
}
_BARE_BY_SCHEMA_ID: dict[str, Any] = {
    "integration-topology-snapshot.schema.json": Topology,
    "integration-observation-batch.schema.json": Observations,
    "observed-value.schema.json": Value,
}


@dataclass(frozen=True)
class Document:
    """A message both as plain JSON (`members`) and decoded (`value`)."""

    members: Members
    value: Any


@dataclass(kw_only=True)
class Surroundings:
    """The state of the receiver at the moment that a document arrives."""

    session: Binding | None = None
    now_ms: int | None = None
    """By default, the moment that the document itself names."""
    topology: Topology | None = None
    held: list[Document] = field(default_factory=list)
    """Deliveries that the Cloud has already taken."""
    sent: list[Document] = field(default_factory=list)
    """Deliveries that await an acknowledgement, and offers that await a receipt."""
    acknowledged: int | None = None
    persisted: frozenset[int] = frozenset()
    lost: list[tuple[str, int, range]] = field(default_factory=list)


def decode(members: Any, schema_id: str = "") -> Document:
    """Read a document as its Schema's id says, or without one as it says itself."""
    if schema_id:
        bare = _BARE_BY_SCHEMA_ID.get(schema_id.rpartition("/")[2]) if "/" in schema_id else None
    else:
        bare = _BARE_BY_SCHEMA.get(members.get("schema"))
    if bare:
        return Document(members, convert(members, bare))
    message = typed(members)
    kind = message.message_kind.replace("heartbeat-ack", "heartbeat")
    if schema_id not in ("", f"{kind}.schema.json"):
        raise Refusal("UNSUPPORTED_VERSION", "The message is of another kind.")
    return Document(members, message)


def judge(document: Document, around: Surroundings) -> bool:
    """Whether it changes its receiver's state. Raises `Refusal` if it is not taken."""
    value = document.value
    if isinstance(value, Envelope | DurableAck | Offer | Heartbeat):
        value.check_session(around.session or value.binding)
    if isinstance(value, Message):
        value.check_cursors()
    if isinstance(value, Envelope):
        return _judge_uplink(document, around)
    if isinstance(value, DurableAck):
        _judge_ack(value, around)
    elif isinstance(value, Offer):
        _judge_offer(value, document.members, around)
    elif isinstance(value, Challenge):
        value.check_expiry(around.now_ms or value.issued_at_ms)
    elif isinstance(value, Topology):
        Records().take_topology(value)
    elif isinstance(value, Observations):
        projection = _records(around).projection(value.integration_id)
        projection.observe(value, around.now_ms or value.observed_at_ms)
    return True


def _records(around: Surroundings) -> Records:
    records = Records()
    if around.topology:
        records.take_topology(around.topology)
    return records


def _judge_uplink(document: Document, around: Surroundings) -> bool:
    records = Records() if isinstance(document.value.payload, Topology) else _records(around)
    for each in around.sent:
        if isinstance(each.value, Offer):
            records.expect(each.value.job_id, each.members["intent"], each.value.intent_digest)
    is_new = False
    for each in (*around.held, document):
        uplink, place = each.value, each.value.delivery
        # A fixture may come from the middle of a stream.
        start = Epoch(carried_by(uplink), acknowledged=place.position - 1)
        records.streams.epochs.setdefault((place.stream_id, place.stream_epoch), start)
        is_new = records.admit(uplink, each.members, around.now_ms or uplink.sent_at_ms)
    return is_new


def _judge_ack(ack: DurableAck, around: Surroundings) -> None:
    key = ack.stream_id, ack.stream_epoch
    if around.acknowledged is not None:
        lost = [span for stream_id, epoch, span in around.lost if (stream_id, epoch) == key]
        check_prefix(around.acknowledged, ack.acknowledged_position, around.persisted, lost)
    places = [each.value.delivery for each in around.sent if isinstance(each.value, Envelope)]
    waiting = [place for place in places if (place.stream_id, place.stream_epoch) == key]
    if not ack.settles(waiting, len(waiting)):
        raise Refusal("REFERENCE_NOT_FOUND", "It acknowledges nothing that was sent.")


def _judge_offer(offer: Offer, members: Members, around: Surroundings) -> None:
    offer.check_digest(members)
    offer.check_expiry(around.now_ms or offer.issued_at_ms)
    offer.check_confirmation()
    if around.topology:
        offer.intent.target.resolve(Snapshot(around.topology))
