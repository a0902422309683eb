"""Every built-in capability and adapter passes the kit that a stranger's plugin must pass."""

from contextlib import asynccontextmanager
from importlib.metadata import entry_points
from types import SimpleNamespace

import anyio

from onceward import Limit, Traits
from onceward_adapters.esphome import plugin as esphome
from onceward_adapters.homeassistant import plugin as homeassistant
from onceward_adapters.mqtt import BrokerSettings, connect
from onceward_adapters.mqtt import plugin as mqtt
from onceward_conformance import AdapterKit, Broker, CapabilityKit, VirtualHome
from tests.support.esphome_device import Device

LOCK = Traits(kind="lock", origin="zwave_js")
MATTER_LOCK = Traits(kind="lock", origin="matter")
THERMOSTAT = Traits(
    kind="climate", features=1, limits=(Limit(name="temperature", min=45, max=82, unit="°F"),)
)
EXAMPLES = {
    "button.press.v1": ({}, Traits(kind="button")),
    "climate.temperature.set.v1": ({"celsius": 19.5}, THERMOSTAT),
    "cover.position.set.v1": (
        {"position": 40},
        Traits(kind="cover", device_class="blind", features=4),
    ),
    "entry.state.set.v1": ({"open": True}, Traits(kind="cover", device_class="garage", features=3)),
    "fan.speed.set.v1": ({"percent": 40}, Traits(kind="fan", features=1)),
    "light.brightness.set.v1": ({"percent": 40}, Traits(kind="light", modes=("brightness",))),
    "lock.state.set.v1": ({"locked": True}, LOCK),
    "media.playback.set.v1": ({"playing": True}, Traits(kind="media_player", features=16385)),
    "media.volume.set.v1": ({"percent": 40}, Traits(kind="media_player", features=4)),
    "device.power.set.v1": ({"value": True}, Traits(kind="light")),
    "event.fire.v1": ({"event": "onceward_ring", "device": "porch"}, Traits(kind="events")),
    "matter.clear_lock_code.v1": ({"code_slot": 3}, MATTER_LOCK),
    "matter.set_lock_code.v1": ({"code_slot": 3, "usercode": "493817"}, MATTER_LOCK),
    "media.stop.v1": ({}, Traits(kind="media_player", features=4096)),
    "mqtt.publish.v1": ({"topic": "a/b", "payload": "493817", "qos": 1}, Traits(kind="mqtt")),
    "script.run.v1": ({}, Traits(kind="approved_script")),
    "select.option.set.v1": ({"option": "a"}, Traits(kind="select", options=("a",))),
    "target.watch.v1": ({}, Traits(kind="sensor")),
    "voice.announce.v1": ({"message": "Dinner"}, Traits(kind="assist_satellite", features=1)),
    "zwave_js.clear_lock_usercode.v1": ({"code_slot": 3}, LOCK),
    "zwave_js.delete_user.v1": ({"code_slot": 3}, LOCK),
    "zwave_js.set_user_pin.v1": ({"code_slot": 3, "usercode": "493817"}, LOCK),
    "zwave_js.set_lock_usercode.v1": ({"code_slot": 3, "usercode": "493817"}, LOCK),
}

for point in entry_points(group="onceward"):
    module = point.load()
    for each in getattr(module, "register_capabilities", list)():
        example, target = EXAMPLES[each.id]
        globals()["test_" + each.id] = CapabilityKit(
            module,
            capability=each.id,
            examples=[example],
            targets=[target],
            refused_targets=[Traits(kind="siren")] * (not each.applies_to("siren")),
        )


def home_assistant_kit(transport):
    def settings(home, port, folder):
        keys = home.adapter_table(folder, transport=transport).split("\n", 2)[2]
        return keys.replace(home.url, f"http://127.0.0.1:{port}")

    return AdapterKit(
        homeassistant,
        type="homeassistant",
        peer=VirtualHome,
        settings=settings,
        target="light.lamp",
    )


@asynccontextmanager
async def esphome_device():
    async with Device() as device:
        yield SimpleNamespace(port=device.port, count=lambda: len(device.effects))


@asynccontextmanager
async def mqtt_device():
    async def listen():
        async for message in link:
            commands.append(message)

    commands = []
    async with (
        Broker() as broker,
        connect(BrokerSettings(url=broker.url)) as link,
        anyio.create_task_group() as tasks,
    ):
        await link.subscribe("cmnd/heater/POWER")
        tasks.start_soon(listen)
        yield SimpleNamespace(port=broker.port, count=lambda: len(commands))
        tasks.cancel_scope.cancel()


test_home_assistant_rest = home_assistant_kit("rest")
test_home_assistant_websocket = home_assistant_kit("websocket")
test_esphome = AdapterKit(
    esphome,
    type="esphome",
    peer=esphome_device,
    settings=lambda _, port, __: f'host = "127.0.0.1"\nport = {port}\nplaintext = true',
    target="switch.relay",
)
test_mqtt = AdapterKit(
    mqtt,
    type="mqtt",
    peer=mqtt_device,
    settings=lambda _, port, __: (
        f'url = "mqtt://127.0.0.1:{port}"\n[adapters.tried.devices.heater]\nkind = "switch"\n'
        'command_topic = "cmnd/heater/POWER"\npayload_on = "ON"\npayload_off = "OFF"'
    ),
    target="heater",
)
