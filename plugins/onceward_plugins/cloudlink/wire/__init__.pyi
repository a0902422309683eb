from .control import CAPABILITY_CONTROL, INTEGRATION_CONTROL, POWER, ActionReceipt, Channel, Offer
from .enrolment import Enrolment, Invitation, JoinRequest
from .envelope import (
    DataLoss,
    Envelope,
    Manifest,
    ManifestReport,
    business_digest,
    manifest_checksum,
)
from .fields import Uint64, convert, identifier
from .fleet import GONE_TOPIC, FleetReport, key_notice
from .integration import Observation, Observations, Snapshot, Topology, Value
from .messages import decode, encode, extension_for, topic_root, typed
from .session import (
    Binding,
    Challenge,
    ChallengeRequest,
    DurableAck,
    Heartbeat,
    Hello,
    Message,
)
from .signing import Members, Signer, digest, key_bytes
from .strict import MAX_MESSAGE_BYTES, parse

__all__ = [
    "CAPABILITY_CONTROL",
    "GONE_TOPIC",
    "INTEGRATION_CONTROL",
    "MAX_MESSAGE_BYTES",
    "POWER",
    "ActionReceipt",
    "Binding",
    "Challenge",
    "ChallengeRequest",
    "Channel",
    "DataLoss",
    "DurableAck",
    "Enrolment",
    "Envelope",
    "FleetReport",
    "Heartbeat",
    "Hello",
    "Invitation",
    "JoinRequest",
    "Manifest",
    "ManifestReport",
    "Members",
    "Message",
    "Observation",
    "Observations",
    "Offer",
    "Signer",
    "Snapshot",
    "Topology",
    "Uint64",
    "Value",
    "business_digest",
    "convert",
    "decode",
    "digest",
    "encode",
    "extension_for",
    "identifier",
    "key_bytes",
    "key_notice",
    "manifest_checksum",
    "parse",
    "topic_root",
    "typed",
]
