"""What plugins can learn of a home, and what they never can."""

import pytest

from onceward import Refusal
from tests.homeassistant.rig import gateway_for, refused, verdict
from tests.support.waiting import until

pytestmark = pytest.mark.anyio

LOCK = "lock.node_2"


async def refusal(reading):
    with pytest.raises(Refusal) as caught:
        await reading
    return caught.value


async def test_the_topology_has_devices_areas_traits_and_cautions(home, tmp_path):
    async with gateway_for(tmp_path, home) as gateway:
        find = gateway.provider.find
    relay, blind = find("switch.relay"), find("cover.blind").traits
    assert (relay.device.title, relay.device.model) == ("Porch box", "Box 2")
    assert relay.device.macs == ("aa:bb:cc:00:11:22",)
    assert relay.area.title == relay.device.area.title == "Porch"
    assert (relay.traits.origin, relay.caution, relay.excluded) == ("mqtt", None, None)
    assert (blind.device_class, blind.features) == ("blind", 15)
    assert find("select.mode").traits.options == ("day", "night")
    assert "the owner's own actions" in find("light.lamp").caution
    assert "group" in find("switch.pair").caution
    assert gateway.provider.kind == "home-assistant"


async def test_an_entity_that_runs_what_the_owner_configured_is_flagged(virtual, tmp_path):
    flagged = ["switch.wake_on_lan", "switch.telnet", "remote.panasonic_viera", "lock.isy994"]
    flagged += ["media_player.samsungtv", "button.system_bridge", "cover.template"]
    plain = ["sensor.wake_on_lan", "switch.webostv", "light.isy994"]
    for name in flagged + plain:
        virtual.add(name, platform=name.partition(".")[2])
    async with gateway_for(tmp_path, virtual) as gateway:
        assert [name for name in flagged + plain if gateway.provider.find(name).caution] == flagged


async def test_states_give_named_attributes_and_changes_give_no_secret(home, tmp_path):
    name = "device_tracker.pble_phone"
    secrets = {"access_token": "s3", "irk": "s3", "lockCode": "s3", "current_address": "s3"}
    title = {"friendly_name": "Private BLE Device 0a1b2c"}
    async with gateway_for(tmp_path, home) as gateway:
        await home.set_state(name, "not_home", **title)
        await until(lambda: gateway.seen(name))
        await home.set_state(name, "home", area="Hall", rssi=-60, **title, **secrets)
        await until(lambda: gateway.seen(name).state == "home")
        query = {"prefixes": ["device_tracker.pble_"], "attributes": ["area", *secrets]}
        [row] = await gateway.read("states", list, **query)
    assert (row["entity_id"], row["id"], row["state"]) == (name, None, "home")
    assert (row["title"], row["attributes"]) == ("Private BLE Device", {"area": "Hall"})
    change = [each for each in gateway.heard["state_changed"] if each["entity_id"] == name][-1]
    assert (change["old_state"], change["state"]) == ("not_home", "home")
    assert change["attributes"] == {"area": "Hall", "rssi": -60, "friendly_name": row["title"]}


async def test_a_text_entitys_state_is_never_kept(home, tmp_path):
    async with gateway_for(tmp_path, home) as gateway:
        for name in ("text.pin", "input_text.pin"):
            await home.set_state(name, "9x3817", previous="9x3817")
            await until(lambda name=name: gateway.seen(name))
            assert gateway.provider.find(name).points == ()
            rows = await gateway.read("states", list, entity_ids=[name], attributes=["previous"])
            assert rows[0]["state"] is None
            assert "9x3817" not in repr((rows, gateway.seen(name), gateway.heard))


async def test_a_template_renders_as_text_and_its_error_quotes_nothing(home, connect):
    async with connect(home) as gateway:
        for template, text in (
            ("{{ states('input_text.guest_code') }}", "1234"),
            ("{{ '0012' }}", "0012"),
            (" {{ ' é ' | to_json }} ", '" é "'),
            ("{{ states('sensor.missing') }}", "unknown"),
        ):
            assert await gateway.read("template", str, template=template) == text
        failed = await refusal(gateway.read("template", str, template="{{ '493817' | no_such }}"))
    assert failed.code == "TEMPLATE_FAILED"
    assert "493817" not in failed.detail


async def test_a_script_is_read_with_its_templates_as_written(home, tmp_path):
    async with gateway_for(tmp_path, home) as gateway:
        [step] = (await gateway.read("script", dict, entity_id="script.announce"))["sequence"]
        for name in ("script.missing", "light.lamp", "not an id"):
            missing = await refusal(gateway.read("script", dict, entity_id=name))
            assert missing.code == "TARGET_NOT_FOUND"
    assert step == {
        "action": "mqtt.publish",
        "data": {"topic": "lab/out", "payload": "{{ states('input_text.guest_code') }}"},
    }


async def test_a_read_back_names_a_missing_slot_or_lock(home, tmp_path):
    async with gateway_for(tmp_path, home) as gateway:
        by_id = f"#{gateway.provider.find(LOCK).id}"
        assert await gateway.read("lock_code", str, lock=by_id, slot=10) == "empty"
        no_slot = await refusal(gateway.read("lock_code", str, lock=LOCK, slot=50))
        no_lock = await refusal(gateway.read("lock_code", str, lock="light.lamp", slot=1))
    assert (no_slot.code, no_lock.code) == ("SLOT_NOT_FOUND", "TARGET_NOT_FOUND")
    assert "no slot 50" in no_slot.detail
    assert await home.effects() == []


async def test_readers_that_need_an_administrator_say_so(home, tmp_path):
    async with gateway_for(tmp_path, home, token=home.plain_token) as gateway:
        for reading in (
            gateway.read("template", str, template="1"),
            gateway.read("script", dict, entity_id="script.announce"),
            gateway.read("lock_code", str, lock=LOCK, slot=1),
        ):
            assert (await refusal(reading)).code == "PROVIDER_ADMIN_REQUIRED"
        assert await gateway.read("states", list, entity_ids=["light.lamp"])


async def test_a_keypad_event_gives_the_slot_and_never_the_code(home, tmp_path):
    async with gateway_for(tmp_path, home) as gateway:
        lock = gateway.provider.find(LOCK)
        access = {"device_id": lock.device.id, "command_class": 113, "type": 6, "event": 6}
        for data in (
            {"device_id": lock.device.id, "command_class": 111, "event_data": "493817"},
            {**access, "device_id": "another"},
            {**access, "event_label": "Keypad", "parameters": {"userId": 3, "code": "493817"}},
        ):
            await home.fire("zwave_js_notification", data)
        [event] = await until(lambda: gateway.heard["lock_event"])
    assert event.pop("at_ms") > 0
    assert event == {
        "lock": LOCK,
        "lock_id": lock.id,
        "label": "Keypad",
        "action": "unlock",
        "method": "keypad",
        "slot": 3,
    }


async def test_asterisks_are_masked_and_not_a_mismatch(virtual, tmp_path):
    virtual.lock.codes[2], virtual.lock.masks = "493817", True
    async with gateway_for(tmp_path, virtual) as gateway:
        for code in ("493817", "******", None):
            assert await gateway.read("lock_code", str, lock=LOCK, slot=2, code=code) == "masked"


async def test_a_dead_nodes_lock_takes_no_job_and_its_cache_is_not_believed(virtual, tmp_path):
    async with gateway_for(tmp_path, virtual, LOCK) as gateway:
        virtual.set_state("sensor.node_2_node_status", "dead")
        await until(lambda: not gateway.seen(LOCK).available)
        job = await gateway.send(LOCK, "zwave_js.clear_lock_usercode", {"code_slot": 1})
        assert verdict(job) == refused("TARGET_UNAVAILABLE")
        stale = await refusal(gateway.read("lock_code", str, lock=LOCK, slot=1))
        assert stale.code == "TARGET_UNAVAILABLE"
        virtual.set_state("sensor.node_2_node_status", "alive")
        await until(lambda: gateway.seen(LOCK).available)
    assert virtual.calls == []
