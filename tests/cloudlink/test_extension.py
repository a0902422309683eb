"""Offers of other capabilities, the topics that no job may use, and the owner's commands."""

import json
import subprocess
from typing import Annotated

import pytest
from msgspec import Meta

from onceward import Arguments, Binding, Capability, Operation, Request, hookimpl
from onceward_conformance import VirtualHome
from tests.cloudlink.bench import GRANT, LAMP, command
from tests.cloudlink.schemas import EXTENSION
from tests.support.memory import target
from tests.support.processes import ONCEWARD
from tests.support.waiting import until

pytestmark = pytest.mark.anyio

COVER, BLIND = "cover.position.set.v1", "home/cover.blind"


class Position(Arguments, frozen=True):
    position: Annotated[int, Meta(ge=0, le=100)]


class Covers:
    onceward_api = 1

    @hookimpl
    def register_capabilities(self):
        return [
            Capability(id=COVER, summary=".", arguments=Position, kinds=("cover",), threats=".")
        ]

    @hookimpl
    def register_bindings(self):
        def translate(given, _):
            return Operation("move", {"to": given.position})

        return [
            Binding(capability=COVER, adapter="memory", operations=("move",), translate=translate)
        ]


@pytest.fixture
def covered(bench):
    bench.plugins = {"covers": Covers()}
    bench.home.targets.append(target("cover.blind"))
    bench.grants += GRANT.replace("device.power.set.v1", COVER).replace(LAMP, BLIND)
    bench.grants += "[plugins.covers]\n"
    return bench


async def test_a_listed_capability_runs_once_under_the_same_rules(covered):
    gateway = covered.gateway
    async with covered.running(ready=(BLIND,), offer_capabilities=[COVER]):

        def move(position, **options):
            return gateway.action(COVER, BLIND, {"position": position}, **options)

        offer = move(50)
        gateway.send(move(1), forged=True)
        assert (await covered.run(offer)).stage == "provider-accepted"
        gateway.send(offer)
        await until(lambda: len(covered.seen("capability-action-receipt")) >= 2)
        assert await covered.code(move(2, age_ms=60_000)) == "MESSAGE_EXPIRED"
        assert await covered.code(move("50")) == "INVALID_ARGUMENTS"
        assert await covered.code(move(3, subject="a-guest")) == "CAPABILITY_DENIED"
        unlisted = gateway.action("device.power.set.v1", LAMP, {"value": True})
        assert await covered.code(unlisted) == "CAPABILITY_DENIED"
    assert covered.home.calls == [("cover.blind", {"to": 50})]
    for sent in covered.seen("capability-action-offer"):
        EXTENSION.validate(sent)
    assert not EXTENSION.is_valid({**sent, "service": "restart"})


async def test_it_is_off_by_default_and_aethers_channel_stays_power_only(covered):
    gateway, signer = covered.gateway, covered.cloud._terms.offer_signer
    async with covered.running(ready=(BLIND,)):
        assert not [each for each in gateway._records.manifest.protocols if "onceward" in each]
        smuggled = gateway.power(BLIND, True)
        smuggled._intent["capability_id"] = COVER
        extended = gateway.action(COVER, BLIND, {"position": 50})
        for offer in (smuggled, extended):
            signed = offer._signed(gateway._handshake.binding, signer)
            covered.publish("down/capability-control", signed)
            covered.publish("down/integration-control", signed)
        await covered.status_is("refused", {"CAPABILITY_DENIED": 1, "TOPIC_MISMATCH": 1})
    assert not covered.home.calls


async def test_an_offer_with_a_secret_field_leaves_no_trace_of_it_or_its_digest(covered, caplog):
    caplog.set_level("DEBUG", "onceward")
    async with covered.running(offer_capabilities=[COVER]):
        arguments = {"code_slot": 1, "usercode": "493817"}
        covered.gateway.send(
            covered.gateway.action("zwave_js.set_lock_usercode.v1", LAMP, arguments)
        )
        await covered.status_is("refused", {"CAPABILITY_DENIED": 1})
    digest = covered.seen("capability-action-offer")[0]["intent_digest"]
    files = (path for path in (covered.folder / "data").iterdir() if path.is_file())
    kept = caplog.text + "".join(path.read_text("latin-1") for path in files)
    assert '"493817"' not in kept
    assert digest[7:] not in kept


@pytest.mark.parametrize(
    ("prefix", "settings"),
    [("aether", {}), ("onceward/12", {"prefix": "onceward/3", "fleet": True})],
)
async def test_no_job_may_publish_to_cloudlinks_own_topics(bench, prefix, settings):
    own, other = f"{prefix}/v1/gateways/{bench.gateway.gateway_id}/down/ack", f"{prefix}/lamp"
    bench.grants = f"""
        [[grants]]
        who = "api:admin"
        capability = "mqtt.publish.v1"
        targets = ["home/@mqtt"]
        arguments = {{ topic = {[own, other]}, payload = ["x"], qos = [0], retain = [false] }}
    """
    async with VirtualHome() as home:
        bench.adapters = home.adapter_table(bench.folder)
        async with bench.running(ready=None, **settings) as host:
            await until(lambda: host.providers["home"].ready)
            source, codes = host.add_source("api"), []
            for number, topic in enumerate((own, other)):
                request = Request(
                    job_id=f"api:{number}",
                    caller="api:admin",
                    capability="mqtt.publish.v1",
                    target="home/@mqtt",
                    arguments={"topic": topic, "payload": "x"},
                )
                codes.append((await source.submit(request)).failure_code)
    assert codes == ["TOPIC_DENIED", None]
    assert [call.data["topic"] for call in home.calls] == [other]


async def test_the_reference_clouds_commands_send_an_extension_offer(covered):
    folder = covered.folder / "cloud"
    started = [ONCEWARD, "conformance", "cloud", folder, "--url", covered.broker.url]
    printed = covered.folder / "table.toml"
    with printed.open("w") as output, subprocess.Popen(started, stdout=output) as cloud:
        try:
            await until(lambda: "control = true" in printed.read_text())
            table = printed.read_text() + f'offer_capabilities = ["{COVER}"]\n'
            covered.gateway.table = lambda *_, **__: table
            async with covered.running(ready=None):
                done = await command(
                    "conformance", "offer", folder, COVER, BLIND, '{"position": 7}'
                )
        finally:
            cloud.kill()
    assert (done.exit_code, done.stdout) == (0, "provider-accepted\n"), done.stderr
    assert covered.home.calls == [("cover.blind", {"to": 7})]


async def test_the_owner_pauses_sees_the_status_and_rotates_the_key_by_command(bench):
    new = bench.folder / "next.key"
    async with bench.running():
        assert (await command("cloudlink", "pause", "-c", bench.config)).exit_code == 0
        assert await bench.code(bench.gateway.power(LAMP, True)) == "CONTROL_PAUSED"
        public_key = (await command("cloudlink", "new-key", new)).stdout.split()[2]
        assert new.stat().st_mode & 0o777 == 0o600
        assert "cannot be created" in (await command("cloudlink", "new-key", new)).stderr
        await bench.reload(key_id="next", key_file=new)
        status = json.loads(
            (await command("cloudlink", "status", "--json", "-c", bench.config)).stdout
        )
    assert (status["paused"], status["public_key"]) == (True, public_key)
