"""What only a real Home Assistant can show."""

import anyio
import pytest

from onceward_adapters.homeassistant.actions import STANDARD_ACTIONS
from tests.homeassistant.homes import real_home
from tests.homeassistant.rig import ACCEPTED, UNKNOWN, gateway_for, refused, verdict
from tests.support.waiting import until
from tests.support.zwave import ZWaveLock

pytestmark = [pytest.mark.anyio, pytest.mark.interop]


@pytest.fixture
async def real(lab):
    async with real_home(lab) as home:
        yield home


async def test_real_entities_have_the_attributes_that_points_are_made_of(real, lab, tmp_path):
    async with gateway_for(tmp_path, real) as gateway:
        topologies = []
        gateway.provider.watch(topology=lambda: topologies.append(1))
        lab.call("light.turn_on", entity_id="light.bulb", brightness=128, color_temp_kelvin=2700)
        lab.call("fan.set_percentage", entity_id="fan.vent", percentage=50)
        lab.call("number.set_value", entity_id="number.level", value=7)
        lab.call("climate.set_temperature", entity_id="climate.heating", temperature=20.5)
        published = {"motion": "ON", "power": "12.5", "heating/now": "19"}
        for topic, payload in {**published, "bell": '{"event_type": "ring"}'}.items():
            lab.call("mqtt.publish", topic=f"adapter/{topic}", payload=payload)
        for name, values in {
            "light.bulb": {"is_on": True, "brightness": 128, "color_temp_kelvin": 2700},
            "fan.vent": {"percentage": 50},
            "number.level": {"state": 7.0},
            "climate.heating": {"temperature": 20.5, "current_temperature": 19.0},
            "binary_sensor.motion": {"state": True},
            "sensor.power": {"state": 12.5},
            "event.bell": {"event_type": "ring"},
        }.items():
            await until(lambda n=name, v=values: v.items() <= gateway.seen(n).values.items())
        assert topologies == []


async def test_a_shell_switch_shown_as_a_light_is_still_excluded(real, lab, tmp_path):
    async with gateway_for(tmp_path, real, "light.shell", "light.second") as gateway:
        for switch in ("switch.shell", "switch.second"):
            flows = "/config/config_entries/flow"
            flow = lab.api.post(flows, json={"handler": "switch_as_x"}).json()["flow_id"]
            answers = {"entity_id": switch, "target_domain": "light", "invert": False}
            lab.api.post(f"{flows}/{flow}", json=answers).raise_for_status()
        find = gateway.provider.find
        await until(lambda: find("light.second") and find("light.second").id)
        await until(lambda: not find("light.second").excluded)
        assert "light.shell" in gateway.provider.targets, list(gateway.provider.targets)
        assert "shell command" in find("light.shell").excluded
        assert verdict(await gateway.power("light.shell")) == refused("TARGET_EXCLUDED")


async def test_a_call_that_outlasts_the_deadline_is_unknown_and_goes_on(real, lab, connect):
    lab.call("input_boolean.turn_off", entity_id="input_boolean.door")
    async with connect(real, "switch.slow", timeout_s=1) as gateway:
        assert verdict(await gateway.power("switch.slow")) == ("unknown", "PROVIDER_TIMEOUT")
        await until(lambda: gateway.seen("input_boolean.door").state == "on")
    assert len(await real.effects()) == 1


async def test_a_template_that_acts_and_then_fails_is_not_called_rejected(real, lab, connect):
    lab.call("input_boolean.turn_off", entity_id="input_boolean.door")
    async with connect(real, "switch.gate") as gateway:
        assert verdict(await gateway.power("switch.gate")) == UNKNOWN
    assert lab.state("input_boolean.door") == "on"


async def test_a_template_that_acts_and_then_lacks_a_right_is_not_called_rejected(
    real, lab, connect
):
    lab.call("input_boolean.turn_on", entity_id="input_boolean.door")
    async with connect(real, "switch.gate", token=lab.plain_token) as gateway:
        receipt = await gateway.power("switch.gate", False)
    assert (verdict(receipt), lab.state("input_boolean.door")) == (UNKNOWN, "off")


async def test_a_wake_on_lan_switch_runs_the_owners_actions_and_is_flagged(real, lab, connect):
    lab.call("input_boolean.turn_off", entity_id="input_boolean.door")
    async with connect(real, "switch.desktop") as gateway:
        assert "the owner's own actions" in gateway.provider.find("switch.desktop").caution
        assert verdict(await gateway.power("switch.desktop", False)) == UNKNOWN
    assert lab.state("input_boolean.door") == "on"


async def test_every_standard_action_that_it_has_takes_an_entity(real):
    described = await real.command("get_services")
    offered = [name.split(".") for name in STANDARD_ACTIONS]
    offered = [(domain, name) for domain, name in offered if domain in described]
    assert len(offered) > 50
    assert [(d, n) for d, n in offered if "entity" not in described[d][n].get("target", {})] == []


async def test_a_read_only_user_is_rejected_and_the_address_is_not_banned(real, lab, connect):
    users = await real.command("config/auth/list")
    [plain] = (user["id"] for user in users if user["name"] == "plain")
    await real.command("config/auth/update", user_id=plain, group_ids=["system-read-only"])
    try:
        async with connect(real, "switch.relay", token=lab.plain_token) as gateway:
            for _ in range(6):
                receipt = await gateway.power("switch.relay")
                assert verdict(receipt) == ("provider-rejected", "PROVIDER_UNAUTHORIZED")
    finally:
        await real.command("config/auth/update", user_id=plain, group_ids=["system-users"])
    assert lab.api.get("/").status_code == 200


async def test_a_lock_that_stops_answering_is_unknown_and_then_unavailable(real, lab, tmp_path):
    lock, data = "lock.node_2", {"code_slot": 9, "usercode": "493817"}
    async with gateway_for(tmp_path, real, lock, timeout_s=30) as gateway:
        ZWaveLock(lab, 2).behave("unacknowledging")
        try:
            unheard = await gateway.send(lock, "zwave_js.set_lock_usercode", data)
            await until(lambda: not gateway.seen(lock).available)
            dead = await gateway.send(lock, "zwave_js.set_lock_usercode", data)
        finally:
            ZWaveLock(lab, 2).behave("well")
        assert (verdict(unheard), verdict(dead)) == (UNKNOWN, refused("TARGET_UNAVAILABLE"))
        lab.call("zwave_js.ping", entity_id=lock)
        await until(lambda: gateway.seen(lock).available)
        query = {"lock": lock, "slot": 9, "code": "493817"}
        assert await gateway.read("lock_code", str, **query, refresh=True) == "match"
        await gateway.send(lock, "zwave_js.clear_lock_usercode", {"code_slot": 9})

        async def cleared():
            return await gateway.read("lock_code", str, **query) == "empty"

        await until(cleared)


async def test_both_transports_come_back_after_a_restart(lab, tmp_path):
    lamp = "light.lamp"
    async with (
        gateway_for(tmp_path / "a", lab, lamp, transport="rest") as rest,
        gateway_for(tmp_path / "b", lab, lamp, transport="websocket") as websocket,
    ):
        changes = []
        for gateway in (rest, websocket):
            gateway.provider.watch(status=lambda: changes.append(1))
            assert verdict(await gateway.power(lamp)) == ACCEPTED
        await anyio.to_thread.run_sync(lab.restart_home_assistant)
        await until(lambda: len(changes) == 4)
        for gateway in (rest, websocket):
            await until(lambda gateway=gateway: gateway.seen(lamp).available)
            assert verdict(await gateway.power(lamp, False)) == ACCEPTED


async def test_invalid_is_unknown_from_an_integration_that_says_it_after_trying(real, lab, connect):
    lab.call("switch.turn_off", entity_id="switch.boiler")
    async with connect(real, "switch.boiler") as gateway:
        receipt = await gateway.send("switch.boiler", "switch.turn_on", {})
    assert (verdict(receipt), lab.state("switch.boiler")) == (UNKNOWN, "on")
    assert "also after trying" in receipt.detail


async def test_a_child_device_is_in_its_parents_area(real, lab, tmp_path):
    lab.call("vicare.put_on_a_child_device")
    async with gateway_for(tmp_path, real) as gateway:
        boiler = gateway.host.find_target("home/switch.boiler").target
    assert (boiler.area.title, boiler.device.area.title) == ("Cellar", "Cellar")
