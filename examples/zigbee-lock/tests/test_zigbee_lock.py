import json
from contextlib import AsyncExitStack, asynccontextmanager

import anyio
import onceward_zigbee_lock

from onceward_adapters.mqtt import BrokerSettings, connect
from onceward_conformance import Broker, LockKit

ADDRESS = "0x000d6f0011223344"


class FakeZigbee2Mqtt:
    """One lock behind Zigbee2MQTT 2.14, with the converters of zigbee-herdsman-converters 26."""

    slots = 30

    def __init__(self, url, link):
        self.url, self.link = url, link
        self.name = "front"
        self.options = {"filtered_cache": ["users"]}
        self.pins, self.disabled, self.cache = {}, set(), {"lock_state": "locked"}
        self.answers = self.is_reachable = True

    def codes(self):
        return self.pins

    def users(self):
        return self.pins.keys()

    def program(self, slot, code, *, enabled=True):
        self.pins[slot] = code
        (self.disabled.discard if enabled else self.disabled.add)(slot)

    def press(self, slot):
        self.report(action="unlock", action_user=slot, action_source=0, action_source_name="keypad")
        self.report(state="UNLOCK", lock_state="unlocked")

    def silence(self):
        self.answers = False

    async def retain(self, topic, value):
        await self.link.publish(f"zigbee2mqtt/{topic}", json.dumps(value).encode(), retain=True)

    async def announce(self):
        exposes = [{"type": "lock"}, {"type": "composite", "property": "pin_code"}]
        lock = {"ieee_address": ADDRESS, "friendly_name": self.name}
        hub = {"ieee_address": "0x00124b0000000001", "friendly_name": "Coordinator"}
        await self.retain("bridge/info", {"config": {"devices": {ADDRESS: self.options}}})
        await self.retain("bridge/devices", [hub, lock | {"definition": {"exposes": exposes}}])
        await self.set_reachable(self.is_reachable)
        await self.retain("bridge/state", {"state": "online"})

    async def set_reachable(self, reachable):
        self.is_reachable = reachable
        state = "online" if reachable else "offline"
        await self.retain(f"{self.name}/availability", {"state": state})

    def report(self, **new):
        """Each message is the cache with the news merged in. Actions are never cached."""
        message = self.cache | new
        if "users" in new:
            message["users"] = self.cache.get("users", {}) | new["users"]
        left_out = ("action", *self.options.get("filtered_cache", ()))
        self.cache = {key: value for key, value in message.items() if not key.startswith(left_out)}
        self.link.send(f"zigbee2mqtt/{self.name}", json.dumps(message).encode())

    async def serve(self):
        async for message in self.link:
            _, device, verb = message.topic.split("/")
            given = json.loads(message.payload)["pin_code"]
            # An unknown device, a user out of range and a lock out of reach are only logged.
            if (
                device in (ADDRESS, self.name)
                and 0 <= given["user"] < self.slots
                and self.is_reachable
            ):
                getattr(self, verb)(given["user"], given.get("pin_code"))

    def set(self, user, code):
        if code is None:
            self.pins.pop(user, None)
        elif str(code) not in self.pins.values():  # The lock's refusal is not passed on.
            self.program(user, str(code))

    def get(self, user, _):
        if not self.answers:
            return self.report(battery=80)
        found = {"status": "disabled" if user in self.disabled else "enabled"}
        if user not in self.pins:
            found = {"status": "available"}
        elif self.options.get("expose_pin"):
            found["pin_code"] = self.pins[user]
        return self.report(users={str(user): found})


@asynccontextmanager
async def zigbee2mqtt(url=None, fake=FakeZigbee2Mqtt):
    async with AsyncExitStack() as stack:
        url = url or (await stack.enter_async_context(Broker())).url
        link = await stack.enter_async_context(connect(BrokerSettings(url=url)))
        tasks = await stack.enter_async_context(anyio.create_task_group())
        peer = fake(url, link)
        await link.subscribe("zigbee2mqtt/+/set", "zigbee2mqtt/+/get")
        await peer.announce()
        tasks.start_soon(peer.serve)
        yield peer
        tasks.cancel_scope.cancel()


def config(peer, folder):
    return f'[adapters.zigbee]\ntype = "zigbee2mqtt"\nurl = "{peer.url}"\nanswer_s = 1\n'


test_lock = LockKit(
    {"zigbee2mqtt": onceward_zigbee_lock}, peer=zigbee2mqtt, config=config, lock="zigbee/front"
)
