"""The reference Cloud is silent wherever the real one was seen to be."""

import json

import pytest

from onceward import Refusal
from onceward_conformance import ReferenceCloud
from onceward_plugins.cloudlink.handshake import hello_for
from onceward_plugins.cloudlink.wire.envelope import Delivery, business_digest, manifest_checksum
from onceward_plugins.cloudlink.wire.integration import EXTENSION, TOPOLOGY_SCHEMA
from onceward_plugins.cloudlink.wire.messages import MANIFEST, TOPOLOGY, typed
from onceward_plugins.cloudlink.wire.session import opening
from onceward_plugins.cloudlink.wire.signing import Signer, key_bytes, signed_uplink
from tests.cloudlink import schemas

pytestmark = pytest.mark.anyio


class Edge:
    """A gateway that sends whatever it is told to."""

    def __init__(self, folder):
        self.cloud = ReferenceCloud("mqtt://127.0.0.1:1")
        self.gateway = self.cloud.enrol()
        self.gateway.table(folder)
        self.signer = Signer("gateway-1", key_bytes((folder / "gateway.key").read_text().strip()))
        self.cloud.relay = lambda _topic, payload, _carry: self.answers.append(payload)
        self.answers = []

    def send(self, members):
        """The answer, or the code that the Cloud kept to itself."""
        self.answers.clear()
        try:
            self.gateway._receive(typed(members), members)
        except Refusal as refusal:
            assert not self.answers
            return refusal.code
        answer = json.loads(self.answers[0])
        schemas.check(answer)
        return answer

    def request(self, nonce="A"):
        return {
            **opening("session-challenge-request"),
            "gateway_id": self.gateway.gateway_id,
            "credential_binding": {"credential_id": "credential-1", "generation": "1"},
            "offered_protocol_versions": ["1.0"],
            "client_nonce": nonce * 43,
            "resume": [],
        }

    def hello(self, nonce="A"):
        request = self.request(nonce)
        return self.send(hello_for(request, typed(self.send(request)), self.signer))

    def signed(self, uplink):
        return {**uplink, "message_authentication": self.signer.sign(signed_uplink(uplink))}

    def uplink(self, kind, payload, batch_id, position=1, epoch=1, stream="s", sent_at_ms=1):
        delivery = Delivery(
            kind=kind,
            stream_id=stream,
            epoch=epoch,
            position=position,
            batch_id=batch_id,
            sent_at_ms=sent_at_ms,
            digest=business_digest(kind, payload),
            payload=payload,
        )
        return self.signed(delivery.envelope(self.gateway._handshake.binding))

    def manifest(self, position=1, at_ms=1, protocols=(EXTENSION,), stream="manifest", epoch=1):
        manifest = {
            **dict.fromkeys(("composition", "target_triple", "target_os"), "linux"),
            "services": ["gateway"],
            "capabilities": [],
            "schema_version": 1,
            "aether_version": "1.0.0",
            "cargo_features": [],
            "protocols": list(protocols),
        }
        manifest["checksum"] = {"algorithm": "sha256", "digest": manifest_checksum(manifest)}
        payload = {"observed_at_ms": str(at_ms), "manifest": manifest}
        return self.send(self.uplink(MANIFEST, payload, f"m{position}", position, epoch, stream))

    def topology(self, generation, position, **more):
        payload = {
            **{name: [] for name in ("areas", "devices", "entities")},
            "schema": TOPOLOGY_SCHEMA,
            "integration_id": "home",
            "integration_kind": "kind",
            "snapshot_generation": str(generation),
            "observed_at_ms": "1",
        }
        return self.uplink(TOPOLOGY, payload, f"topology-{generation}", position, **more)

    def heartbeat(self, at_ms):
        members = {**opening("heartbeat"), **self.gateway._handshake.binding.members()}
        members.update(protocol_version="1.0", observed_at_ms=str(at_ms), cursors=[])
        return self.send(self.signed(members))


@pytest.fixture
async def edge(tmp_path):
    return Edge(tmp_path)


async def test_it_holds_one_live_challenge_and_answers_four_requests_a_minute(edge):
    challenge = edge.send(edge.request())
    assert edge.send(edge.request("B")) == "RATE_LIMITED"
    assert edge.hello() == edge.hello()
    assert edge.send(edge.request()) == "RATE_LIMITED"
    edge.cloud._terms.clock_offset_ms = 60_000
    assert edge.send(edge.request("B"))["challenge_id"] != challenge["challenge_id"]


async def test_a_new_session_ends_the_old_and_an_uplink_needs_its_signature(edge):
    edge.hello()
    edge.manifest()
    old = edge.topology(1, 1)
    assert edge.hello("B")["resume"] == [
        {"stream_id": "manifest", "stream_epoch": "1", "acknowledged_position": "1"}
    ]
    assert edge.send(old) == "STALE_SESSION"
    assert edge.send({**edge.topology(1, 1), "sent_at_ms": "2"}) == "AUTHENTICATION_INVALID"


async def test_a_stream_takes_only_the_next_position_or_an_exact_repeat(edge):
    edge.hello()
    assert edge.send(edge.topology(1, 1)) == "CAPABILITY_DENIED"
    edge.manifest()
    assert edge.send(edge.topology(2, 2)) == "ACK_PREFIX_GAP"
    for number in (1, 2, 1):
        assert edge.send(edge.topology(number, number))["acknowledged_position"] == str(number)
    assert edge.send(edge.topology(1, 1, sent_at_ms=2)) == "DIGEST_CONFLICT"
    assert edge.send(edge.topology(1, 3)) == "TOPOLOGY_GENERATION_STALE"
    assert edge.send(edge.topology(2, 1, epoch=2)) == "TOPOLOGY_GENERATION_CONFLICT"
    assert edge.send(edge.topology(9, 4)) == "ACK_PREFIX_GAP"
    assert edge.send(edge.topology(9, 3))["acknowledged_position"] == "3"
    assert (
        edge.send(edge.signed({**edge.topology(9, 3), "expires_at_ms": "2"})) == "MESSAGE_EXPIRED"
    )


async def test_a_manifest_is_sorted_not_ahead_and_versioned_across_epochs(edge):
    edge.hello()
    assert edge.manifest(protocols=("b", "a")) == "FIELD_BOUND"
    assert edge.manifest(at_ms=edge.cloud._terms.now_ms() + 60_000) == "FIELD_BOUND"
    assert edge.manifest()["acknowledged_position"] == "1"
    assert edge.manifest(epoch=2, at_ms=2) == "DIGEST_CONFLICT"
    assert edge.manifest(stream="runtime_manifest")["acknowledged_position"] == "1"
    assert edge.hello("B") == "FIELD_BOUND"


async def test_heartbeats_rise_within_bounds_and_three_silent_intervals_end_the_session(edge):
    started_ms = int(edge.hello()["server_time_ms"])
    assert (
        edge.heartbeat(started_ms - 1) == edge.heartbeat(started_ms + 80_000) == "MESSAGE_EXPIRED"
    )
    assert edge.heartbeat(started_ms)["message_kind"] == "heartbeat-ack"
    assert edge.heartbeat(started_ms) == "MESSAGE_EXPIRED"
    edge.cloud._terms.clock_offset_ms = 91_000
    assert edge.heartbeat(started_ms + 91_000) == "STALE_SESSION"


async def test_only_what_the_docs_list_is_public(edge):
    def public(value):
        return {name for name in dir(value) if not name.startswith("_")}

    assert public(edge.cloud) == {"enrol", "refusals", "relay"}
    assert public(edge.gateway) == {
        "gateway_id",
        "sessions",
        "table",
        "ready",
        "state",
        "power",
        "action",
        "send",
        "receipt",
        "run",
        "receipts",
    }
