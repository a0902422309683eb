"""An offer acts once, and the Cloud says no more of it than it knows."""

import json
import tomllib

import anyio
import pytest

from onceward import edit_config
from onceward_adapters.mqtt import BrokerSettings, connect
from tests.cloud.rig import ACCEPTED, LAMP, founded, grant
from tests.cloudlink import schemas
from tests.cloudlink.bench import command
from tests.support.waiting import until

pytestmark = pytest.mark.anyio

BRIGHTNESS = "light.brightness.set.v1"


def link_of(home):
    table = tomllib.loads(home.config.read_text())["plugins"]["cloudlink"]
    return BrokerSettings(url=table["url"]), f"{table['prefix']}/v1/gateways/{table['gateway_id']}/"


async def test_an_offer_acts_once_and_its_receipt_outlasts_the_gateway(any_site):
    site, odd_id = any_site, "a/../b?%'\"#" + "x" * 189
    home = await site.enrol()
    async with site.online(home):
        answers = []

        async def post():
            answers.append((await site.post(odd_id)).json())

        async with anyio.create_task_group() as tasks:
            for _ in range(4):
                tasks.start_soon(post)
        first = answers[0]
        assert (first["stage"], first["physical_outcome"]) == ("provider-accepted", "unknown")
        assert (first["job_id"], first["caller"]) == (odd_id, "cloud:admin")
        assert answers == [first] * 4

        async def observed():
            (lamp,) = (await site.api.get("/v1/gateways/flat/targets")).json()["targets"]
            return (lamp["target"], lamp["state"]["is_on"]) == (LAMP, True)

        await until(observed)
        assert await site.outcome(odd_id, arguments={"value": False}) == (409, "DIGEST_CONFLICT")
    await site.becomes(online=False)
    assert (await site.post(odd_id)).json() == first
    assert await site.outcome("new") == (409, "GATEWAY_OFFLINE")
    assert not (await site.cloud.targets("flat"))[0].current
    assert home.devices.count() == 1
    assert await site.kinds() == ["gateway.invited", "gateway.joined", "job.offered"]


async def test_a_state_stays_old_while_a_restarted_gateway_has_no_provider(site):
    home = await site.enrol()
    async with site.online(home):
        (before,) = await site.cloud.targets("flat")
    await site.becomes(online=False)
    await home.devices.stop()
    async with home.running():
        await site.becomes(online=True)
        (kept,) = await site.cloud.targets("flat")
        assert (kept.state, kept.observed_at_ms) == (before.state, before.observed_at_ms)
        assert not kept.current
        await home.devices.start()
        await site.ready()
        assert await site.outcome("a") == ACCEPTED


async def test_a_state_is_old_while_its_topology_is_too_large_to_send(site):
    async def expose(*patterns):
        edit_config(home.config, {"plugins.cloudlink": {"expose": list(patterns)}})
        await host.ask("reload", type(None))

    async def is_online_but_old():
        (lamp,) = await site.cloud.targets("flat")
        return (await site.cloud.gateway("flat")).online and not lamp.current

    home = await site.enrol()
    for number in range(1500):
        home.devices.add(f"switch.s{number}")
    async with site.online(home) as host:
        await expose("home/*")
        await until(is_online_but_old)
        await expose(LAMP)
        await site.ready()


async def test_what_could_get_no_receipt_is_refused_at_once_and_uses_no_id(site):
    async with site.online(await site.enrol()):
        mistyped = await site.post("a", target="home/light.lmap")
        assert "Did you mean home/light.lamp?" in mistyped.json()["detail"]
        for changes, refusal in [
            ({"target": "hom\0e/light.lamp"}, (404, "TARGET_NOT_FOUND")),
            ({"name": "falt"}, (404, "GATEWAY_NOT_FOUND")),
            ({"arguments": {"value": "on"}}, (400, "INVALID_ARGUMENTS")),
            ({"arguments": {"value": 2**60}}, (400, "INVALID_ARGUMENTS")),
            ({"capability": BRIGHTNESS}, (422, "CAPABILITY_DENIED")),
            ({"expires_at_ms": 1}, (422, "MESSAGE_EXPIRED")),
        ]:
            assert await site.outcome("a", **changes) == refusal
        assert await site.cloud.jobs("flat") == []
        assert await site.outcome("a") == ACCEPTED


async def test_a_capability_goes_by_the_extension_and_every_aether_message_fits_its_schema(site):
    dimmer = "home/light.dimmer"
    grants = grant() + grant(capability=BRIGHTNESS, target=dimmer)
    home = await site.enrol("flat", "--offer", BRIGHTNESS, grants=grants)
    home.devices.add_everyday_devices()
    broker, root = link_of(home)
    kinds = set()
    async with connect(broker) as tap:
        await tap.subscribe(root + "#")
        async with site.online(home):
            assert await site.outcome("a") == ACCEPTED
            dimmed = await site.run("send", "flat", dimmer, BRIGHTNESS, '{"percent": 40}')
            assert dimmed.startswith("provider-accepted")
            denied = await command("cloud", "send", "flat", dimmer, "off", "-c", site.config)
            assert (denied.exit_code, denied.stdout.split()[-1]) == (1, "CAPABILITY_DENIED")
        async for message in tap:
            if message.topic.endswith("/gone"):
                break
            if not message.topic.endswith("/fleet"):
                schemas.check(members := json.loads(message.payload))
                kinds.add(members["message_kind"])
    assert {"session-accepted", "heartbeat-ack", "durable-ack", "capability-action-offer"} < kinds
    assert home.devices.count() == 2


async def test_without_a_receipt_it_does_not_know_and_learns_later(tmp_path):
    async with founded(tmp_path, receipt_wait_s=0.1) as site, site.worker():
        home = await site.enrol()
        async with site.online(home):
            home.devices.fault = "stall"
            unanswered = await site.post("a")
            job = unanswered.json()
            assert (unanswered.status_code, job["stage"]) == (202, "unknown")
            assert job["failure_code"] is job["receipt_at_ms"] is None
            assert await site.outcome("a") == (202, "unknown")
            home.devices.fault = None

            async def answered():
                return await site.outcome("a") == ACCEPTED

            await until(answered)
        assert home.devices.count() == 1


async def test_noise_on_a_gateways_topics_changes_nothing_for_long(tmp_path):
    async with founded(tmp_path, heartbeat_s=0.3) as site, site.worker():
        home = await site.enrol()
        broker, root = link_of(home)
        async with site.online(home), connect(broker) as stranger:
            since_ms = (await site.cloud.gateway("flat")).since_ms
            for topic in ("up/session", "up/fleet", "up/heartbeat", "up/fleet/gone"):
                for payload in (b"\xff", b"[]", b'{"message_kind": "fleet-report"}'):
                    await stranger.publish(root + topic, payload)

            async def is_back():
                gateway = await site.cloud.gateway("flat")
                return gateway.online and gateway.since_ms > since_ms

            await until(is_back)
            assert await site.outcome("a") == ACCEPTED
            metrics = (await site.api.get("/metrics")).text
    assert 'refused_messages_total{code="JSON_INVALID_UNICODE"} 3.0' in metrics
    assert 'receipts_total{stage="provider-accepted"} 1.0' in metrics
    assert 'onceward_cloud_gateways{state="online"} 1.0' in metrics
