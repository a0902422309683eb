"""What leaves the house, and that the Cloud's state ends up equal to the home's."""

import json

import pytest

from onceward import Area, Device, Observation, Point
from onceward_conformance import VirtualHome
from tests.cloudlink.bench import GRANT, LAMP, switchable
from tests.support.memory import target
from tests.support.waiting import until

pytestmark = pytest.mark.anyio

TOPOLOGY, BATCH = "integration-topology-snapshot", "integration-observation-batch"


def generations(bench):
    return sorted({int(each["payload"]["snapshot_generation"]) for each in bench.seen(TOPOLOGY)})


async def lamp_reads(bench, on):
    await until(lambda: bench.gateway.state(LAMP) == {"is_on": on})


async def test_only_what_is_granted_leaves_and_only_its_area_and_device(bench):
    hall, safe = Area(id="hall", title="Hall\n1"), Area(id="private", title="private")
    bench.home.targets = [
        switchable("light.lamp", device=Device(id="d1", title=" ", area=hall, macs=("private",))),
        switchable("switch.private", area=safe, device=Device(id="private", title="private")),
    ]
    async with bench.running():
        bench.home.host.observe("switch.private", bench.observation(True))
        bench.home.host.observe("light.lamp", bench.observation(True))
        await lamp_reads(bench, True)
        sent = bench.seen(TOPOLOGY)[-1]["payload"]
        assert sent["areas"] == [{"area_id": "hall", "name": "Hall 1"}]
        assert sent["devices"] == [{"device_id": "d1", "name": "d1", "area_id": "hall"}]
        assert "private" not in json.dumps(bench.log)
        bench.grants = ""
        await bench.reload()
        await until(lambda: bench.seen(TOPOLOGY)[-1]["payload"]["entities"] == [])


async def test_the_generation_rises_only_on_a_real_change_and_the_full_state_follows(bench):
    for _ in range(2):
        async with bench.running():
            bench.home.host.set_topology([*bench.home.targets, switchable("fan.unexposed")])
            assert (await bench.switch()).stage == "provider-accepted"
    assert len(generations(bench)) == 1
    async with bench.running():
        renamed = switchable("light.desk", id="light.lamp-id")
        bench.home.host.set_topology([renamed], {"light.desk": bench.observation(True)})
        await until(lambda: bench.gateway.state("home/light.desk") == {"is_on": True})
    assert len(generations(bench)) == 2
    assert not bench.cloud.refusals


async def test_a_burst_and_an_outage_are_coalesced_to_the_latest_state(bench):
    async with bench.running():
        await lamp_reads(bench, None)
        bench.drops = lambda message: True
        for number in range(5000):
            bench.home.host.observe("light.lamp", bench.observation(number % 2 == 0))
            if number == 2500:
                await until(lambda: bench.seen(BATCH)[-1]["delivery"]["position"] == "2")
        bench.drops = lambda message: False
        await lamp_reads(bench, False)
    assert len({each["delivery"]["batch_id"] for each in bench.seen(BATCH)}) == 3


async def test_a_providers_clock_neither_hides_a_change_nor_blocks_the_stream(bench):
    async with bench.running():
        for on, at_ms in ((True, 2**45), (False, 5), (True, 5), (False, 4)):
            bench.home.host.observe("light.lamp", bench.observation(on, at_ms))
            await lamp_reads(bench, on)
        bench.home.host.set_status(False, "gone")
        await lamp_reads(bench, None)
    (stale,) = bench.seen(BATCH)[-1]["payload"]["observations"]
    assert (stale["quality"], stale["value"]["value"]) == ("uncertain", False)
    assert not bench.cloud.refusals


async def test_two_targets_with_one_id_do_not_hold_up_the_rest(bench):
    bench.home.targets.append(target("sensor.twin", id="switch.plug-id"))
    async with bench.running(expose=["home/*"]):
        bench.home.host.observe("light.lamp", bench.observation(True))
        await lamp_reads(bench, True)
    assert not bench.cloud.refusals


async def test_a_large_state_is_split_and_a_topology_too_large_names_expose(bench):
    point = Point(key="state", type="string")
    names = [f"sensor.s{number}" for number in range(1500)]
    bench.home.targets += [target(name, points=(point,)) for name in names]
    async with bench.running(ready=(), expose=["home/*"], resend_s=5) as host:
        (error,) = [each for each in await host.findings() if each.level == "error"]
        assert "1,502 exposed entities" in error.detail
        assert "`expose`" in error.detail
        assert not bench.seen(TOPOLOGY)
        for name in names:
            seen = Observation(available=True, observed_at_ms=1, values={"state": "é" * 5000})
            bench.home.host.observe(name, seen)
        await bench.reload(expose=["home/*0"], resend_s=5)
        await until(lambda: bench.gateway.state("home/sensor.s990") == {"state": "é" * 4096})
    assert len(bench.seen(BATCH)) > 4
    assert not bench.cloud.refusals


@pytest.mark.parametrize("kind", [BATCH, TOPOLOGY])
async def test_a_blocked_stream_is_left_for_a_new_epoch(lively, kind):
    def refused(message):
        if message["message_kind"] != kind:
            return False
        return message["delivery"] == lively.seen(kind)[0]["delivery"]

    lively.drops = refused
    async with lively.running(resend_s=0.02):
        lively.home.host.observe("light.lamp", lively.observation(True))
        await lamp_reads(lively, True)
    assert len(generations(lively)) == (2 if kind == TOPOLOGY else 1)


async def test_each_adapter_is_an_integration_and_a_removed_one_is_emptied(bench):
    alone = bench.adapters
    bench.adapters += '[adapters.porch]\ntype = "memory"\n'
    bench.grants += GRANT.replace("home/", "porch/")
    bench.home.targets = [switchable("light.lamp", id="aa:bb/relay ü")]
    async with bench.running(ready=(LAMP, "porch/light.lamp")) as host:
        offer = bench.gateway.power("porch/light.lamp", True)
        assert (await bench.run(offer)).stage == "provider-accepted"
        assert (await host.history.receipt(f"cloud:{offer.job_id}")).target == "porch/light.lamp"
    bench.adapters, bench.grants = alone, GRANT
    async with bench.running():
        await until(lambda: not bench.gateway._records.projection("porch").by_address)


async def test_every_domain_of_home_assistant_reaches_the_cloud_and_no_text_does(bench):
    entities = {
        "light.desk": ("on", {"brightness": 128}, {"is_on": True, "brightness": 128}),
        "switch.pump": ("off", {}, {"is_on": False}),
        "fan.roof": ("on", {"percentage": 50}, {"is_on": True, "percentage": 50}),
        "binary_sensor.door": ("on", {}, {"state": True}),
        "sensor.heat": ("21.5", {"unit_of_measurement": "°C"}, {"state": 21.5}),
        "sensor.huge": ("1e20", {"unit_of_measurement": "J"}, {"state": None}),
        "sensor.mood": ("calm", {}, {"state": "calm"}),
        "number.level": ("3", {}, {"state": 3.0}),
        "climate.attic": ("heat", {"temperature": 20}, {"state": "heat", "temperature": 20.0}),
        "cover.gate": ("open", {"current_position": 70}, {"current_position": 70}),
        "vacuum.robot": ("docked", {"battery_level": 9}, {"battery_level": 9}),
        "media_player.radio": ("on", {"volume_level": 0.25}, {"volume_level": 0.25}),
        "event.bell": ("2026-01-01", {"event_type": "press"}, {"event_type": "press"}),
        "sun.sun": ("unavailable", {}, {"state": None}),
        "input_text.code": ("493817", {}, {"available": True}),
    }
    async with VirtualHome() as home:
        for name, (state, attributes, _) in entities.items():
            home.add(name, state, attributes, registered=name != "sun.sun", area="Hall")
        bench.adapters = home.adapter_table(bench.folder)
        async with bench.running(expose=["home/*"]):
            assert (await bench.switch()).stage == "provider-accepted"
            await until(lambda: bench.gateway.state(LAMP).get("is_on"))
    for name, (_, _, expected) in entities.items():
        state = bench.gateway.state(f"home/{name}")
        assert {key: state[key] for key in expected} == expected
    sent = bench.seen(TOPOLOGY)[-1]["payload"]
    assert sent["integration_kind"] == "home-assistant"
    assert not [each for each in sent["entities"] if each["entity_kind"] in ("mqtt", "events")]
    assert '"493817"' not in json.dumps(bench.log)
    assert home.token not in json.dumps(bench.log)
