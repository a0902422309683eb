"""The virtual home and the real one behind the same few verbs. Effects are counted at the home."""

import itertools
import json
from contextlib import asynccontextmanager

import anyio
from websockets.asyncio.client import connect

from onceward_conformance import VirtualHome

READS = ("zwave_js.get_lock_usercode", "zwave_js.invoke_cc_api")
LATE = ("switch.relay", "event.bell", "lock.node_2", "switch.pair")
"""Those of integrations that are set up after Home Assistant has started."""


class Virtual:
    def __init__(self, home):
        self.home = home
        self.url, self.token, self.plain_token = home.url, home.token, home.plain_token
        box = {"device": "Porch box", "model": "Box 2", "area": "Porch", "mac": "AA:BB:CC:00:11:22"}
        home.add("switch.relay", platform="mqtt", **box)
        home.add("switch.first", platform="mqtt")
        home.add("switch.second", platform="mqtt")
        home.add("switch.reset", platform="mqtt", category="config")
        home.add("button.reboot", "unknown", {"device_class": "restart"}, platform="mqtt")
        home.add("select.mode", "unknown", {"options": ["day", "night"]}, platform="mqtt")
        home.add("switch.shell", platform="command_line")
        for name, other in (("pair", "switch.plug"), ("mixed", "switch.shell")):
            members = {"entity_id": ["switch.relay", other]}
            home.add(f"switch.{name}", "off", members, platform="group")
        home._rows["light.lamp"]["platform"] = "template"

    async def effects(self):
        return [tuple(call) for call in self.home.calls]

    async def rename(self, old, new):
        self.home.rename(old, new)

    async def set_state(self, entity_id, state, **attributes):
        self.home.set_state(entity_id, state, **attributes)

    async def set_lamp_online(self, online):
        self.home.set_state("light.lamp", "off" if online else "unavailable")

    async def fire(self, event, data):
        self.home.fire(event, data)


class Real:
    def __init__(self, lab, socket):
        self.lab = lab
        self.url, self.token, self.plain_token = lab.url, lab.token, lab.plain_token
        self._socket = socket
        self._ids = itertools.count(1)
        self._effects = []

    async def command(self, type, **more):
        number = next(self._ids)
        await self._socket.send(json.dumps({"id": number, "type": type, **more}))
        while (message := json.loads(await self._socket.recv()))["type"] == "event":
            self._note(message["event"])
        assert (message["id"], message.get("success", True)) == (number, True), message
        return message.get("result")

    def _note(self, event):
        # What an entity does in turn has the same context as the call that caused it.
        context, data = event["context"]["id"], event["data"]
        if event["event_type"].startswith("onceward_"):
            fired = {"event": event["event_type"], "data": data}
            self._effects.append((context, "event.fire", None, fired))
        elif event["event_type"] == "call_service" and data["domain"] != "input_boolean":
            action, given = f"{data['domain']}.{data['service']}", data["service_data"]
            if action not in READS and all(context != each[0] for each in self._effects):
                self._effects.append((context, action, given.pop("entity_id", None), given))

    async def effects(self):
        await self.command("ping")
        return [effect[1:] for effect in self._effects]

    async def rename(self, old, new):
        await self.command("config/entity_registry/update", entity_id=old, new_entity_id=new)

    async def set_state(self, entity_id, state, **attributes):
        body = {"state": state, "attributes": attributes}
        self.lab.api.post(f"/states/{entity_id}", json=body).raise_for_status()

    async def set_lamp_online(self, online):
        action = f"input_boolean.turn_{'on' if online else 'off'}"
        self.lab.call(action, entity_id="input_boolean.online")

    async def fire(self, event, data):
        await self.command("fire_event", event_type=event, event_data=data)


@asynccontextmanager
async def virtual_home():
    async with VirtualHome() as home:
        yield Virtual(home)


@asynccontextmanager
async def real_home(lab, late=LATE):
    url = f"ws{lab.url.removeprefix('http')}/api/websocket"
    async with connect(url, proxy=None, max_size=None, max_queue=None) as socket:
        await socket.recv()
        await socket.send(json.dumps({"type": "auth", "access_token": lab.token}))
        await socket.recv()
        home = Real(lab, socket)
        with anyio.fail_after(60):
            while any(lab.state(name) in (None, "unavailable") for name in late):
                await anyio.sleep(0.1)
        for event in ("call_service", "onceward_test"):
            await home.command("subscribe_events", event_type=event)
        yield home
