"""The public contract, and a recorded exchange with the real Cloud, as the judges."""

import json
import shutil

import pytest
from click.testing import CliRunner

from onceward_conformance.commands import conformance
from onceward_conformance.contract.judge import decode
from onceward_plugins.cloudlink.handshake import hello_for
from onceward_plugins.cloudlink.wire import signing
from onceward_plugins.cloudlink.wire.envelope import Delivery, business_digest, manifest_checksum
from onceward_plugins.cloudlink.wire.messages import decode as decode_on_topic
from tests.support.processes import onceward

CLOUDLINK = "fixtures/cloudlink/v1alpha1/"


def delivery_of(document):
    uplink, place = document.value, document.value.delivery
    return Delivery(
        kind=uplink.message_kind,
        stream_id=place.stream_id,
        epoch=place.stream_epoch,
        position=place.position,
        batch_id=place.batch_id,
        sent_at_ms=uplink.sent_at_ms,
        digest=place.digest,
        payload=document.members["payload"],
    )


def test_all_fixtures_and_applicable_scenarios_pass(shared, tmp_path):
    done = onceward("conformance", "contract", shared / "contract", cwd=tmp_path)
    lines = done.stdout.splitlines()
    assert (done.returncode, lines[-1]) == (0, "96 passed, 0 failed")
    skipped = [line for line in lines if line.startswith("skipped")]
    assert ["thing models" in line for line in skipped] == [True, True, True, False]
    assert "blocked" in skipped[-1]


@pytest.fixture
def copy(shared, tmp_path):
    return shutil.copytree(shared / "contract", tmp_path / "c", copy_function=shutil.copyfile)


def run(folder):
    return CliRunner().invoke(conformance, ["contract", str(folder)])


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        (CLOUDLINK + "heartbeat.valid.json", '"7"', '"07"'),
        (CLOUDLINK + "heartbeat.valid.json", '"7"', '"8"'),
        (CLOUDLINK + "unsafe-uint64.json", '"07"', '"7"'),
        (CLOUDLINK + "unsafe-uint64.json", '"07"', '"99999999999999999999"'),
        (CLOUDLINK + "telemetry-batch.valid.json", "12.5", "12.6"),
        (CLOUDLINK + "durable-ack.valid.json", "sha256:39", "sha256:40"),
        (CLOUDLINK + "stale-ack.json", "{", "["),
        (CLOUDLINK + "fixture-manifest.json", "SEMVER_INVALID", "FIELD_BOUND"),
        ("fixtures/integration-control/v1alpha1/action-offer.valid.json", "true", "false"),
        ("fixtures/integration/v1alpha1/invalid/value-int64-overflow.json", "808", "807"),
        ("tck/scenarios/core.json", '"JSON_SYNTAX_ERROR"', '"JSON_UNSAFE_NUMBER"'),
    ],
)
def test_a_fixture_edited_to_be_wrong_fails_the_run(copy, file, old, new):
    text = (copy / file).read_text()
    assert old in text
    (copy / file).write_text(text.replace(old, new, 1))
    done = run(copy)
    assert done.exit_code == 1
    assert not done.output.endswith(" 0 failed\n")
    assert done.output.endswith(" failed\n")


def test_verdicts_depend_on_neither_file_names_nor_layout_of_the_json(copy):
    names = {}
    for number, path in enumerate(sorted(copy.glob("fixtures/**/*.json"))):
        if path.name != "fixture-manifest.json":
            names[path.name] = f"{number}.json"
            path.write_text(json.dumps(json.loads(path.read_text()), sort_keys=True))
            path.parent.chmod(0o700)
            path.rename(path.with_name(names[path.name]))
    for index in (*copy.glob("fixtures/*/*/fixture-manifest.json"), *copy.glob("tck/*/*.json")):
        text = index.read_text()
        for old, new in names.items():
            text = text.replace(f'"{old}"', f'"{new}"').replace(f'/{old}"', f'/{new}"')
        index.write_text(text)
    assert run(copy).output.endswith("96 passed, 0 failed\n")


def test_a_folder_with_no_contract_is_an_error_and_not_a_pass(tmp_path):
    assert "holds no contract" in str(run(tmp_path).exception)


def test_the_recorded_exchange_verifies_and_is_reproduced_exactly(shared):
    transcript = json.loads((shared / "contract/aethercloud-transcript.json").read_text())
    keys = transcript["keys"]
    signer = signing.Signer(keys["gateway"]["key_id"], bytes.fromhex(keys["gateway"]["seed_hex"]))
    session_keys, offer_keys = (
        {keys[name]["key_id"]: signing.key_bytes(keys[name]["public_key_base64url"])}
        for name in ("cloud_session", "cloud_control")
    )
    checked, latest = 0, {}
    for item in transcript["messages"]:
        raw, topic = item["payload"].encode(), item["topic"].split("/", 4)[4]
        message, members = decode_on_topic(raw, topic)
        kind = message.message_kind
        latest[kind] = message, members
        if kind == "session-challenge":
            signing.verify(session_keys, message.cloud_signature, signing.signed_challenge(members))
        elif kind == "integration-action-offer":
            signing.verify(offer_keys, message.cloud_authentication, *signing.signed_offer(members))
            message.check_digest(members)
        elif kind == "session-hello":
            request, challenge = latest["session-challenge-request"], latest["session-challenge"]
            assert hello_for(request[1], challenge[0], signer) == members
        elif "message_authentication" in members:
            assert reproduced(message, members, signer) == members
        else:
            continue
        checked += 1
    assert checked == json.dumps(transcript["messages"]).count("Ed25519") == 23


def reproduced(message, members, signer):
    uplink = {name: value for name, value in members.items() if name != "message_authentication"}
    if payload := members.get("payload"):
        delivery = delivery_of(decode(members))
        assert delivery.digest == business_digest(message.message_kind, payload)
        if manifest := payload.get("manifest"):
            assert manifest["checksum"]["digest"] == manifest_checksum(manifest)
        uplink = delivery.envelope(message.binding)
    return {**uplink, "message_authentication": signer.sign(signing.signed_uplink(uplink))}
