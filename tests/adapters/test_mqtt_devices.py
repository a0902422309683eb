"""Declared devices: what is sent to them, what is heard of them, and what is a mistake."""

from contextlib import asynccontextmanager

import anyio
import pytest
from hypothesis import given
from hypothesis import strategies as st

from onceward import ConfigError
from onceward_adapters.mqtt import BrokerSettings, Message, connect
from onceward_adapters.mqtt.device_states import DeviceStates
from onceward_adapters.mqtt.devices import DeviceSettings, Signal
from onceward_conformance import Broker
from onceward_conformance.kit.proxy import Proxy
from tests.adapters.rig import ACCEPTED, ending, gateway, grant, write
from tests.support.waiting import until

pytestmark = pytest.mark.anyio

HEATER = "plugs/heater"
UNAVAILABLE = ("edge-rejected", "TARGET_UNAVAILABLE")


def table(url, device):
    return (
        f'[adapters.plugs]\ntype = "mqtt"\nurl = "{url}"\n'
        f"[adapters.plugs.devices.heater]\n{device}\n{grant(HEATER)}"
    )


@asynccontextmanager
async def plugged(folder, device, retained=()):
    """A gateway, and the device's own connection."""
    async with Broker() as broker, connect(BrokerSettings(url=broker.url)) as link:
        for topic, payload in retained:
            await link.publish(topic, payload, retain=True)
        async with gateway(folder, table(broker.url, device), "plugs") as rig:
            yield rig, link


async def next_on(link, topic):
    with anyio.fail_after(30):
        return await anext(message async for message in link if message.topic == topic)


# Each is the table, the command's topic, on, off, a sign of life, its opposite, and a state of on.
PRESETS = [
    (
        'preset = "tasmota"\ntopic = "heater"',
        ("cmnd/heater/POWER", b"ON", b"OFF"),
        ("tele/heater/LWT", b"Online", b"Offline"),
        ("stat/heater/POWER", b"ON"),
    ),
    (
        'preset = "tasmota"\ntopic = "strip"\nchannel = 2',
        ("cmnd/strip/POWER2", b"ON", b"OFF"),
        ("tele/strip/LWT", b"Online", b"Offline"),
        ("tele/strip/STATE", b'{"POWER1":"OFF","POWER2":"ON"}'),
    ),
    (
        'preset = "zigbee2mqtt"\ntopic = "Küche/Plug 1"',
        ("zigbee2mqtt/Küche/Plug 1/set", b'{"state":"ON"}', b'{"state":"OFF"}'),
        ("zigbee2mqtt/bridge/state", b'{"state":"online"}', b"offline"),
        ("zigbee2mqtt/Küche/Plug 1", b'{"linkquality":90,"state":"ON"}'),
    ),
    (
        'preset = "shelly"\ntopic = "shellyplus1-a8032ab12345"',
        ("shellyplus1-a8032ab12345/command/switch:0", b"on", b"off"),
        ("shellyplus1-a8032ab12345/online", b"true", b"false"),
        ("shellyplus1-a8032ab12345/status/switch:0", b'{"id":0,"output":true}'),
    ),
    (
        'preset = "shelly-gen1"\ntopic = "shelly1-B929CC"',
        ("shellies/shelly1-B929CC/relay/0/command", b"on", b"off"),
        ("shellies/shelly1-B929CC/online", b"true", b"false"),
        ("shellies/shelly1-B929CC/relay/0", b"on"),
    ),
    (
        'command_topic = "a/set"\npayload_on = "01"\npayload_off = ""\n'
        'availability_topic = "a/up"\n'
        'state_topic = "a"\nstate_field = "relay"\nstate_on = "1"\nstate_off = "0"',
        ("a/set", b"01", b""),
        ("a/up", b"online\n", b"offline"),
        ("a", b'{"relay": 1}'),
    ),
]


@pytest.mark.parametrize(("device", "command", "life", "state"), PRESETS)
async def test_a_device_is_commanded_and_heard_in_its_makers_words(
    tmp_path, device, command, life, state
):
    topic, on, off = command
    async with plugged(tmp_path, device, retained=[life[:2]]) as (rig, link):
        await link.subscribe(topic)
        await until(lambda: rig.seen(HEATER).available)
        for value, payload in ((True, on), (False, off)):
            assert ending(await rig.power(HEATER, value)) == ACCEPTED
            assert await next_on(link, topic) == Message(topic, payload, retained=False)
        assert rig.seen(HEATER).state is None  # A command is not an observation.

        await link.publish(*state)
        await rig.shows(HEATER, "on")
        assert rig.seen(HEATER).values == {"is_on": True}

        await link.publish(life[0], life[2])
        await until(lambda: not rig.seen(HEATER).available)
        assert ending(await rig.power(HEATER)) == UNAVAILABLE


async def test_a_device_that_never_said_it_is_there_is_refused_and_diagnosed(tmp_path):
    async with plugged(tmp_path, PRESETS[0][0]) as (rig, _):
        assert ending(await rig.power(HEATER)) == UNAVAILABLE
        (finding,) = [each for each in await rig.host.findings() if each.subject == HEATER]
        assert "tele/heater/LWT has not said 'Online'" in finding.detail


async def test_two_names_for_one_relay_are_diagnosed(tmp_path):
    devices = """command_topic = "a"
[adapters.plugs.devices.copy]
command_topic = "a"
[adapters.plugs.devices.sibling]
command_topic = "a"
payload_on = "2 ON"
"""
    async with plugged(tmp_path, devices) as (rig, _):
        (finding,) = [each for each in await rig.host.findings() if "plugs/" in each.subject]
        assert finding.subject == "plugs/copy" and "same command as heater" in finding.detail


async def test_a_zigbee_device_that_is_offline_is_refused_though_its_bridge_is_up(tmp_path):
    device = 'preset = "zigbee2mqtt"\ntopic = "plug"\nbase_topic = "z"'
    async with plugged(tmp_path, device, [("z/bridge/state", b"online")]) as (rig, link):
        await until(lambda: rig.seen(HEATER).available)
        await link.publish("z/plug/availability", b'{"state":"offline"}')
        await until(lambda: not rig.seen(HEATER).available)
        assert ending(await rig.power(HEATER)) == UNAVAILABLE


async def test_only_a_change_of_state_is_news(tmp_path):
    device = 'command_topic = "a/set"\nstate_topic = "a"\nstate_field = "state"'
    async with plugged(tmp_path, device) as (rig, link):
        news = []
        rig.host.providers["plugs"].watch(observation=lambda _, seen: news.append(seen.state))
        for payload in (b'{"state":"ON"}', b'{"state":"ON"}', b'{"power":3}', b"{", b"\xff"):
            await link.publish("a", payload)
        await link.publish("a", b'{"state":"OFF"}')
        await rig.shows(HEATER, "off")
        assert news == ["on", "off"]


async def test_a_reload_changes_devices_but_lets_a_command_in_flight_finish(tmp_path):
    async with (
        Broker() as broker,
        Proxy(broker.port) as proxy,
        connect(BrokerSettings(url=broker.url)) as link,
    ):
        await link.subscribe("old", "new")
        url = f"mqtt://127.0.0.1:{proxy.port}"
        async with gateway(tmp_path, table(url, 'command_topic = "old"'), "plugs") as rig:
            await rig.reload()
            assert rig.host.providers["plugs"].ready  # Nothing changed, so the link stays.
            proxy.freeze(replies_only=True)
            job = rig.power(HEATER)
            await next_on(link, "old")
            write(tmp_path, table(url, 'command_topic = "new"'))
            await rig.reload()
            proxy.thaw()
            assert ending(await job) == ACCEPTED
            await rig.ready("plugs")
            assert ending(await rig.power(HEATER)) == ACCEPTED
            assert (await next_on(link, "new")).payload == b"ON"


@pytest.mark.parametrize(
    ("device", "words"),
    [
        ('kind = "switch"', "give command_topic"),
        ('preset = "tasmota"', "a preset needs topic"),
        ('preset = "Tasmota"\ntopic = "a"', "Choose tasmota"),
        ('preset = "tasmota"\ntopic = "a"\nchannel = 0', "would switch them all"),
        ('preset = "tasmota"\ntopic = "+"', "no +, #"),
        ('preset = "shelly"\ntopic = "a"\nbase_topic = "b"', "only for the preset zigbee2mqtt"),
        ('preset = "tasmota"\ntopic = "cmnd/a/POWER"', "the preset adds cmnd/"),
        ('preset = "zigbee2mqtt"\ntopic = "zigbee2mqtt/a"', "the preset adds zigbee2mqtt/"),
        ('preset = "zigbee2mqtt"\ntopic = "a "', "a space or a /"),
        ('preset = "zigbee2mqtt"\ntopic = "a"\nbase_topic = "z/"', "a space or a /"),
        ('command_topic = "a"\nkind = "plug"', "Choose switch, light or fan"),
        ('command_topic = "a/#"', "no +, #"),
        ('preset = "zigbee2mqtt"\ntopic = "Hall\xa0lamp"', "no-break space"),
        ('command_topic = "$CONTROL/dynamic-security/v1"', "no leading $"),
        ('command_topic = "homeassistant/switch/a/config"', "discovery"),
        ('command_topic = "a"\npayload_on = true', "payload_on: Expected text in quotes"),
        ('command_topic = "a"\npayload_on = "OFF"', "must differ"),
        ('command_topic = "a"\nstate_field = "b"', "state_field needs state_topic"),
        ('command_topic = "a"\npayload_of = "b"', "Did you mean payload_off?"),
    ],
)
async def test_a_mistake_in_a_device_is_named(tmp_path, device, words):
    with pytest.raises(ConfigError, match=r"adapters\.plugs\.devices\.heater") as error:
        async with gateway(tmp_path, table("mqtt://127.0.0.1:9", device)):
            pass
    assert words in str(error.value)


@given(
    st.binary() | st.text('{}[]":,stateON\\u0d8').map(str.encode), st.sampled_from([None, "state"])
)
def test_any_payload_reads_as_yes_no_or_unknown(payload, field):
    found = Signal("a", "ON", "OFF", field).read(payload)
    assert found is None or (b"ON" if found else b"OFF") in payload


def test_a_deeply_nested_payload_reads_as_unknown():
    assert Signal("a", "ON", "OFF", "state").read(b'{"state":' + b"[" * 500_000) is None


@pytest.mark.parametrize(
    ("channel", "topic", "payload"),
    [
        ("", "stat/heater/RESULT", b'{"POWER":"ON","Dimmer":35}'),
        ("", "stat/heater/DIMMER", b'{"POWER":"ON","Dimmer":35}'),
        ("", "stat/heater/POWER", b'{"POWER":"ON"}'),
        ("", "stat/heater/POWER1", b"ON"),
        ("", "stat/heater/STATUS11", b'{"StatusSTS":{"Uptime":"0T01:00:00","POWER":"ON"}}'),
        ("", "tele/heater/STATE", b'{"POWER1":"ON","POWER2":"OFF"}'),
        ("channel = 1", "stat/heater/POWER", b"ON"),
        ("channel = 2", "stat/heater/RESULT", b'{"POWER2":"ON"}'),
    ],
)
async def test_each_way_in_which_tasmota_reports_power_is_heard(tmp_path, channel, topic, payload):
    async with plugged(tmp_path, f"{PRESETS[0][0]}\n{channel}", [PRESETS[0][2][:2]]) as (rig, link):
        await link.publish(topic, payload)
        await rig.shows(HEATER, "on")


def test_what_tasmota_says_of_another_relay_is_not_this_ones_state():
    states = DeviceStates({"heater": DeviceSettings(preset="tasmota", topic="t").wiring()})
    for topic, payload in (
        ("stat/t/POWER", b"OFF"),
        ("stat/t/POWER2", b"ON"),
        ("stat/t/RESULT", b'{"POWER2":"ON"}'),
        ("stat/t/RESULT", b'["ON"]'),
    ):
        assert list(states.hear(Message(topic, payload, retained=False))) == ["heater"]
    assert states.observation("heater", 0).state == "off"


@pytest.mark.parametrize(
    ("power", "is_retained", "state"),
    [(b"ON", True, "on"), (b"OFF", True, None), (b"OFF", False, "off")],
)
def test_a_retained_state_does_not_outweigh_another_report(power, is_retained, state):
    states = DeviceStates({"heater": DeviceSettings(preset="tasmota", topic="t").wiring()})
    for message in (
        Message("tele/t/LWT", b"Online", retained=True),
        Message("stat/t/POWER", power, is_retained),
        Message("tele/t/STATE", b'{"POWER":"ON"}', retained=True),
    ):
        list(states.hear(message))
    assert states.observation("heater", 0).state == state
    list(states.hear(Message("tele/t/STATE", b'{"POWER":"ON"}', retained=False)))
    assert states.observation("heater", 0).state == "on"


ZIGBEE = 'preset = "zigbee2mqtt"\ntopic = "wall"\n'
BRIDGE = ("zigbee2mqtt/bridge/state", b"online")


async def about_the_heater(rig):
    return " ".join(each.detail for each in await rig.host.findings() if each.subject == HEATER)


@pytest.mark.parametrize(
    ("channel", "field"),
    [('"left"', "state_left"), ('"state_top"', "state_top"), ('"1"', "state_1"), ("1", "state_l1")],
)
async def test_a_zigbee_channel_may_have_a_name(tmp_path, channel, field):
    async with plugged(tmp_path, f"{ZIGBEE}channel = {channel}", [BRIDGE]) as (rig, link):
        await link.subscribe("zigbee2mqtt/wall/set")
        await rig.power(HEATER)
        sent = await next_on(link, "zigbee2mqtt/wall/set")
        assert sent.payload.decode() == f'{{"{field}":"ON"}}'
        await link.publish("zigbee2mqtt/wall", sent.payload)
        await rig.shows(HEATER, "on")
        assert await about_the_heater(rig) == ""


async def test_a_channel_that_the_device_does_not_report_is_diagnosed(tmp_path):
    async with plugged(tmp_path, f"{ZIGBEE}channel = 1", [BRIDGE]) as (rig, link):
        await link.publish("zigbee2mqtt/wall", b'{"state_left":"ON","state_right":"OFF"}')
        assert "state_left, state_right, but no state_l1" in await until(
            lambda: about_the_heater(rig)
        )


async def test_a_leftover_offline_is_named_and_yields_to_a_device_that_talks(tmp_path):
    topic = "zigbee2mqtt/wall/availability"
    old = [BRIDGE, (topic, b'{"state":"offline"}'), ("zigbee2mqtt/wall", b'{"state":"OFF"}')]
    async with plugged(tmp_path, ZIGBEE, old) as (rig, link):
        assert topic in await until(lambda: about_the_heater(rig))
        assert f"{topic} says 'offline', in a retained" in (await rig.power(HEATER)).detail
        await link.publish("zigbee2mqtt/wall", b'{"state":"ON"}')
        await rig.shows(HEATER, "on")
        assert ending(await rig.power(HEATER)) == ACCEPTED


def test_an_offline_that_was_heard_live_outlasts_a_repeat_of_the_cached_state():
    states = DeviceStates({"wall": DeviceSettings(preset="zigbee2mqtt", topic="wall").wiring()})
    cached = ("zigbee2mqtt/wall", b'{"state":"ON"}')
    for said in (BRIDGE, ("zigbee2mqtt/wall/availability", b"offline"), cached):
        list(states.hear(Message(*said, retained=False)))
    assert not states.observation("wall", 0).available


async def test_a_first_generation_shelly_is_asked_to_announce_itself(tmp_path):
    own = "shellies/shelly1-B929CC"
    async with Broker() as broker, connect(BrokerSettings(url=broker.url)) as link:
        await link.subscribe(f"{own}/command")
        async with gateway(tmp_path, table(broker.url, PRESETS[4][0]), "plugs") as rig:
            assert (await next_on(link, f"{own}/command")).payload == b"announce"
            await link.publish(f"{own}/online", b"true")
            await until(lambda: rig.seen(HEATER).available)
            assert ending(await rig.power(HEATER)) == ACCEPTED
