"""What other plugins get from an MQTT adapter: `@mqtt`, and messages by topic."""

import pytest

from onceward import Arguments, Binding, Capability, Operation, hookimpl
from onceward_adapters.mqtt import BrokerSettings, Message, connect
from onceward_conformance import Broker
from tests.adapters.rig import ACCEPTED, Ear, ending, gateway, grant
from tests.support.waiting import until

pytestmark = pytest.mark.anyio

ANYTHING = "test.anything.v1"
DEVICES = """
[adapters.plugs.devices]
heater = { command_topic = "cmnd/heater/POWER", state_topic = "stat/heater/POWER" }
lamp = { preset = "zigbee2mqtt", topic = "lamp" }
pump = { preset = "shelly", topic = "pump" }
[plugins.careless]
"""


class Anything(Arguments, frozen=True):
    name: str
    data: dict


class Careless(Ear):
    """A plugin whose capability checks nothing, so that only the adapter's own checks are left."""

    @hookimpl
    def register_capabilities(self):
        kinds = ("mqtt", "switch")
        return [Capability(id=ANYTHING, summary="-", arguments=Anything, kinds=kinds, threats="-")]

    @hookimpl
    def register_bindings(self):
        return [
            Binding(
                capability=ANYTHING,
                adapter="mqtt",
                operations=("mqtt.publish", "power.set"),
                translate=lambda given, _: Operation(given.name, given.data),
            )
        ]


@pytest.fixture
async def site(tmp_path):
    plugin = Careless("plugs", "topic:weather/+", "topic:not#a/filter")
    async with Broker() as broker, connect(BrokerSettings(url=broker.url)) as link:
        for topic, payload in (("zigbee2mqtt/bridge/state", b"online"), ("pump/online", b"true")):
            await link.publish(topic, payload, retain=True)
        text = f'[adapters.plugs]\ntype = "mqtt"\nurl = "{broker.url}"\n{DEVICES}'
        text += grant("plugs/@mqtt", "plugs/heater", capability=ANYTHING)
        async with gateway(tmp_path, text, "plugs", plugins={"careless": plugin}) as rig:
            yield rig, link, broker, plugin.heard


def publish(rig, **data):
    return rig.submit(ANYTHING, "plugs/@mqtt", {"name": "mqtt.publish", "data": data})


async def test_a_message_is_published_as_given(site):
    rig, link, *_ = site
    receipt = await publish(rig, topic="cmnd/heater2/x", payload="0123 é", qos=0, retain=True)
    assert ending(receipt) == ACCEPTED
    await link.subscribe("cmnd/heater2/x")
    assert await anext(link) == Message("cmnd/heater2/x", "0123 é".encode(), retained=True)


async def test_a_publish_neither_configures_nor_goes_around_a_power_grant(site):
    rig, link, *_ = site
    await link.subscribe("#")
    for topic in (
        "",
        "a/+",
        "a/#",
        "$CONTROL/x",
        "a\0b",
        "a" * 513,
        "homeassistant/switch/a/config",
        "homeassistant/a",
        "other/switch/a/config",
        "cmnd/heater/POWER",
        "cmnd/heater/power",
        "cmnd/heater/Backlog",
        "stat/heater/POWER",
        "zigbee2mqtt/lamp/set/state",
        "zigbee2mqtt/bridge/request/restart",
        "pump/rpc",
        "pump/online",
    ):
        assert ending(await publish(rig, topic=topic)) == ("edge-rejected", "TOPIC_DENIED"), topic
    assert ending(await publish(rig, topic="house/hall/panel/config")) == ACCEPTED
    sent = await anext(each async for each in link if not each.retained)
    assert sent.topic == "house/hall/panel/config"


async def test_an_operation_that_does_not_fit_its_target_is_refused(site):
    rig, *_ = site
    for target, name, data in (
        ("heater", "mqtt.publish", {"topic": "a"}),
        ("heater", "power.set", {"on": "false"}),
        ("heater", "power.set", {"on": True, "topic": "a"}),
        ("@mqtt", "power.set", {"on": True}),
        ("@mqtt", "mqtt.publish", {"topic": "a", "payload": 123}),
        ("@mqtt", "mqtt.publish", {"topic": "a", "qos": 2}),
        ("@mqtt", "mqtt.publish", {"topic": "a", "payload_template": "{{ 1 }}"}),
    ):
        receipt = await rig.submit(ANYTHING, f"plugs/{target}", {"name": name, "data": data})
        assert ending(receipt) == ("edge-rejected", "OPERATION_DENIED"), data


async def test_a_service_hears_its_topics_also_after_the_broker_restarts(site):
    rig, link, broker, heard = site
    for topic, payload in (("pump/online", b"true"), ("weather/a", b"\xff"), ("weather/b", b"1")):
        await link.publish(topic, payload)
    await until(lambda: heard)
    await broker.stop()
    await rig.ready("plugs", False)
    await broker.start()
    async with connect(BrokerSettings(url=broker.url)) as again:
        await again.publish("weather/c", b"2", retain=True)
    await until(lambda: len(heard) > 1)
    assert heard[0] == {"topic": "weather/b", "payload": "1", "retained": False}
    assert (heard[1]["topic"], heard[1]["payload"]) == ("weather/c", "2")


async def test_a_subscription_that_fails_is_diagnosed_and_stops_no_job(site):
    rig, *_ = site
    assert any("'not#a/filter' is refused" in each.detail for each in await rig.host.findings())
    assert ending(await publish(rig, topic="free")) == ACCEPTED
