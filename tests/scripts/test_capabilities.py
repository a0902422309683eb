"""The capabilities that scripts brought, as plain jobs."""

import anyio
import pytest

from onceward import ConfigError, Refusal, Traits, open_gateway
from onceward_adapters.mqtt import BrokerSettings, connect
from onceward_capabilities.mqtt_publish import Message, check
from onceward_conformance import Broker
from tests.scripts.owner import LAMP, configure, opened, publish, sequence, set_code

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize(
    "topic",
    [
        "$SYS/x",
        "a/+",
        "a/#",
        "a\0b",
        "a\nb",
        "homeassistant/switch/x/config",
        "homeassistant/status",
        "tasmota/discovery/x/config",
        "zigbee2mqtt/bridge/request/restart",
        "zwave/_CLIENTS/gateway/api/hardReset/set",
    ],
)
def test_publishing_is_no_way_around_the_gateway(topic):
    with pytest.raises(Refusal) as refused:
        check(Message(topic), Traits(kind="mqtt"))
    assert refused.value.code == "TOPIC_DENIED"


@pytest.mark.parametrize(
    "topic", ["zigbee2mqtt/Front door/set", "küche/licht", "house/hall/panel/config"]
)
def test_an_ordinary_topic_is_allowed(topic):
    assert check(Message(topic), Traits(kind="mqtt")) is None


@pytest.mark.parametrize(
    ("capability", "target", "free"),
    [
        ("mqtt.publish.v1", "@mqtt", "topic, payload, qos, retain"),
        ("zwave_js.set_lock_usercode.v1", "lock.node_2", "code_slot, usercode"),
        ("zwave_js.clear_lock_usercode.v1", "lock.node_2", "code_slot"),
    ],
)
async def test_no_grant_hands_out_a_free_value(tmp_path, home, capability, target, free):
    grant = f'[[grants]]\nwho = "api:a"\ncapability = "{capability}"\ntargets = ["home/{target}"]'
    with pytest.raises(ConfigError, match=free):
        async with open_gateway(configure(tmp_path, home.adapter_table(tmp_path), grant)):
            pass


async def test_a_script_keeps_out_of_the_slots_of_guest_passes(tmp_path, home):
    reserved = '[[plugins.passes.locks]]\ntarget = "home/lock.node_2"\nslots = [8]'
    async with opened(configure(tmp_path, home.adapter_table(tmp_path), reserved)) as owner:
        approved = await owner.approve(sequence(LAMP, set_code('"707172"', slot=8)))
        assert "reserved for guest passes" in approved["detail"]
        assert await owner.result() == "SLOT_CONFLICT"
    assert home.calls == []


async def test_a_step_that_works_a_lock_names_the_plugin_that_it_needs(owner):
    owner.save(sequence("{action: lock.unlock, entity_id: lock.node_2}"))
    assert "line 2: lock.unlock needs [plugins.entry]" in (await owner.show())["problem"]["detail"]


async def test_a_script_publishes_through_the_mqtt_adapter(tmp_path):
    async with Broker() as broker, connect(BrokerSettings(url=broker.url)) as listener:
        await listener.subscribe("out")
        config = configure(tmp_path, f'[adapters.home]\ntype = "mqtt"\nurl = "{broker.url}"')
        async with opened(config) as owner:
            await owner.approve(sequence(publish("on")))
            assert await owner.result() == "provider-accepted"
            with anyio.fail_after(30):
                message = await anext(aiter(listener))
            assert (message.topic, message.payload) == ("out", b"on")

            await owner.approve(sequence(publish("'{{ 1 }}'")), {"0.payload": ["1"]})
            assert await owner.result() == "NOT_SUPPORTED"  # Only Home Assistant renders.


async def test_the_editors_cover_actions_and_short_decimals_mean_what_they_say(config, home):
    home.add_everyday_devices()
    blind = "device_id: abc, domain: cover, entity_id: cover.blind, type:"
    script = sequence(
        f"{{{blind} open}}",
        f"{{{blind} close}}",
        f"{{{blind} set_position, position: 30}}",
        "{action: media_player.volume_set, entity_id: media_player.tv, data: {volume_level: .35}}",
        "{action: climate.set_temperature, entity_id: climate.hall, data: {temperature: 21.}}",
    )
    async with opened(config) as owner:
        owner.save(script)
        steps = (await owner.show())["steps"]
    assert [each["arguments"] for each in steps] == [
        *({"position": position} for position in (100, 0, 30)),
        {"percent": 35},
        {"celsius": 21},
    ]
