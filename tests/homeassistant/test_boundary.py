"""Whatever a binding declares and the owner grants, these never reach Home Assistant."""

import pytest

from tests.homeassistant.rig import ACCEPTED, gateway_for, refused, verdict
from tests.support.waiting import until

pytestmark = pytest.mark.anyio

DENIED = refused("OPERATION_DENIED")
EXCLUDED = refused("TARGET_EXCLUDED")


async def test_data_cannot_set_or_widen_the_target(home, connect):
    async with connect(home, "light.lamp") as gateway:
        for data in (
            *({f"{kind}_id": "all"} for kind in ("entity", "device", "area", "floor", "label")),
            {"target": {"area": "hall"}},
            {"ENTITY_ID ": "all"},
            {"media_player_entity_id": "media_player.hall"},
            {"variables": [{"entity_id": "all"}]},
            {"effect": "{{ states('input_text.guest_code') }}"},
            {"effect": [[[[[[[[[[]]]]]]]]]]},
        ):
            assert verdict(await gateway.send("light.lamp", "light.turn_on", data)) == DENIED
    assert await home.effects() == []


async def test_an_action_must_take_an_entity_and_be_of_its_domain_or_integration(home, connect):
    async with connect(home, "light.lamp", "lock.node_2", "sensor.node_2_node_status") as gateway:
        for target, action in (
            ("light.lamp", "switch.turn_on"),
            ("light.lamp", "light.explode"),
            ("light.lamp", "light.turn_on/../../homeassistant/stop"),
            ("light.lamp", "homeassistant.turn_on"),
            ("light.lamp", "homeassistant.restart"),
            ("light.lamp", "template.reload"),
            ("light.lamp", "script.announce"),
            ("light.lamp", "shell_command.run"),
            ("light.lamp", "rest_command.gateway"),
            ("light.lamp", "zwave_js.clear_lock_usercode"),
            ("light.lamp", "event.fire"),
            ("lock.node_2", "zwave_js.invoke_cc_api"),
            ("lock.node_2", "zwave_js.set_lock_configuration"),
        ):
            assert verdict(await gateway.send(target, action)) == DENIED, action
    assert await home.effects() == []


async def test_no_binding_can_send_the_index_that_means_every_slot(home, connect):
    lock = "lock.node_2"
    async with connect(home, lock) as gateway:
        for action, field in (("clear_lock_usercode", "code_slot"), ("delete_user", "user_id")):
            for index in (0, "0", " 0", 0.5, False, None, -1, 65_534):
                receipt = await gateway.send(lock, f"zwave_js.{action}", {field: index})
                assert verdict(receipt) == DENIED, (action, index)
        assert verdict(await gateway.send(lock, "zwave_js.delete_all_users")) == DENIED
        assert await home.effects() == []
        receipt = await gateway.send(lock, "zwave_js.clear_lock_usercode", {"code_slot": "3"})
        assert verdict(receipt) == ACCEPTED


async def test_an_mqtt_entity_is_no_way_to_publish(home, connect):
    async with connect(home, "switch.relay") as gateway:
        assert verdict(await gateway.send("switch.relay", "mqtt.publish", {"topic": "a"})) == DENIED
    assert await home.effects() == []


async def test_the_permanent_exclusions_hold_in_disguise(home, connect):
    cases = {
        "script.announce": "script.turn_on",
        "button.reboot": "button.press",
        "switch.reset": "switch.turn_on",
        "switch.shell": "switch.turn_on",
        "switch.mixed": "switch.turn_on",
    }
    async with connect(home, *cases, "switch.relay") as gateway:
        for target, action in cases.items():
            assert verdict(await gateway.send(target, action)) == EXCLUDED, target
    assert await home.effects() == []


async def test_service_targets_take_only_their_own_closed_operation(home, connect):
    async with connect(home, "@mqtt", "@events", discovery_prefix="found") as gateway:
        for topic in ("homeassistant/switch/x/config", "homeassistant", "found/light/x/config"):
            receipt = await gateway.send("@mqtt", "mqtt.publish", {"topic": topic})
            assert verdict(receipt) == refused("TOPIC_DENIED")
        for target, action, data in (
            *(("@mqtt", "mqtt.publish", {"topic": topic}) for topic in ("a/#", "+", "$SYS", "")),
            ("@mqtt", "mqtt.publish", {"topic": "a", "evaluate_payload": True}),
            ("@mqtt", "mqtt.publish", {"topic": "a", "payload": True}),
            ("@mqtt", "light.turn_on", {}),
            ("@events", "mqtt.publish", {"topic": "a"}),
            *(
                ("@events", "event.fire", {"event": name})
                for name in ("homeassistant_stop", "onceward_", "onceward_a\n", "onceward_/../x")
            ),
            ("@events", "event.fire", {"event": "onceward_test", "data": {"device_id": "x"}}),
        ):
            assert verdict(await gateway.send(target, action, data)) == DENIED, data
        near = await gateway.send("@mqtt", "mqtt.publish", {"topic": "homeassistants/x"})
        assert verdict(near) == ACCEPTED
    assert len(await home.effects()) == 1


async def test_a_group_takes_a_job_when_its_members_are_allowed(home, connect):
    async with connect(home, "switch.pair", "switch.relay", "switch.plug") as gateway:
        assert gateway.provider.find("switch.pair").members == ("switch.relay", "switch.plug")
        assert verdict(await gateway.power("switch.pair", False)) == ACCEPTED


async def test_a_field_that_selects_entities_is_refused_whatever_its_name(virtual, tmp_path):
    virtual.add("media_player.hall", "idle")
    async with gateway_for(tmp_path, virtual, "media_player.hall") as gateway:
        data = {"group_members": ["media_player.bedroom"]}
        receipt = await gateway.send("media_player.hall", "media_player.join", data)
    assert verdict(receipt) == DENIED
    assert "group_members of media_player.join" in receipt.detail


async def test_without_descriptions_only_standard_actions_are_called(virtual, tmp_path):
    virtual.add("media_player.hall", "idle")
    virtual._failing.add("get_services")
    async with gateway_for(tmp_path, virtual, "media_player.hall", "cover.blind") as gateway:
        moved = await gateway.send("cover.blind", "cover.set_cover_position", {"position": 40})
        assert verdict(moved) == ACCEPTED
        assert verdict(await gateway.send("media_player.hall", "media_player.join")) == DENIED
        virtual._failing.clear()
        virtual.fire("service_registered", {"domain": "media_player", "service": "join"})

        async def joins():
            return verdict(await gateway.send("media_player.hall", "media_player.join")) == ACCEPTED

        await until(joins)


async def test_platforms_and_domains_that_are_never_targets(virtual, tmp_path):
    never = {f"switch.{name}": name for name in ("hassio", "command_line", "rest")}
    never |= {f"{domain}.one": "virtual" for domain in ("automation", "scene", "update")}
    for name, platform in never.items():
        virtual.add(name, platform=platform)
    virtual.add("switch.both", "off", {"entity_id": ["switch.rest"]}, platform="group")
    for name in ("rest", "plug", "gone", "both"):
        wraps = {"switch_as_x": {"entity_id": f"switch.{name}"}}
        virtual.add(f"light.{name}", platform="switch_as_x", options=wraps)
    virtual.add("light.group", "unavailable", platform="group")
    async with gateway_for(tmp_path, virtual) as gateway:
        excluded = {name for name, each in gateway.provider.targets.items() if each.excluded}
    disguised = {f"light.{name}" for name in ("rest", "gone", "both", "group")}
    assert excluded == {*never, *disguised, "script.announce"}


async def test_a_group_that_gains_a_member_is_refused(virtual, connect):
    virtual.add("switch.group", "off", {"entity_id": ["switch.plug"]}, platform="group")
    virtual.add("switch.heater")
    async with connect(virtual, "switch.group", "switch.plug") as gateway:
        assert verdict(await gateway.power("switch.group")) == ACCEPTED
        virtual.set_state("switch.group", "off", entity_id=["switch.plug", "switch.heater"])
        await until(lambda: len(gateway.provider.find("switch.group").members) == 2)
        assert verdict(await gateway.power("switch.group")) == refused("TARGET_REPLACED")
    assert virtual.state("switch.heater") == "off"
