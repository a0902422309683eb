"""Door codes for the locks of Zigbee2MQTT: an adapter, and a kind of lock. Slot N is its user N.

Zigbee2MQTT repeats what it has cached with every message. So a lock is read only if its `users`
are kept out of that cache, which makes each mention of a user the lock's own answer.
"""

from contextlib import suppress
from typing import Any

import anyio
import msgspec
from anyio.streams.memory import MemoryObjectSendStream
from msgspec import Struct

from onceward import (
    Adapter,
    AdapterHost,
    Binding,
    Capability,
    Located,
    Observation,
    Operation,
    Outcome,
    Refusal,
    Target,
    Traits,
    hookimpl,
)
from onceward_adapters.mqtt import (
    BrokerError,
    BrokerSettings,
    Connection,
    Message,
    NotSent,
    PublishDenied,
    connect,
)
from onceward_capabilities.locks import (
    CodeInSlot,
    CodeSlot,
    LockEvent,
    LockKind,
    Reading,
    code_capabilities,
    compare_code,
)

onceward_api = 1

ORIGIN = "zigbee2mqtt"
ARGUMENTS: dict[str, type[CodeSlot]] = {"set": CodeInSlot, "clear": CodeSlot}
METHODS = {"keypad": "keypad", "manual": "manual", "rf": "remote"}
ACTIONS = {
    **dict.fromkeys(("lock", "one_touch_lock", "key_lock", "auto_lock", "manual_lock"), "lock"),
    **dict.fromkeys(("unlock", "key_unlock", "manual_unlock"), "unlock"),
}


class ZigbeeSettings(BrokerSettings, frozen=True, kw_only=True):
    base_topic: str = "zigbee2mqtt"
    answer_s: float = 8
    """How long a lock has to answer. One on batteries listens only every few seconds."""


class Expose(Struct):
    type: str
    property: str = ""


class Definition(Struct):
    exposes: list[Expose] = []


class Device(Struct):
    ieee_address: str
    friendly_name: str
    definition: Definition | None = None
    disabled: bool = False

    def is_lock_with_codes(self) -> bool:
        exposes = self.definition.exposes if self.definition and not self.disabled else []
        return {"lock", "pin_code"} <= {each.property or each.type for each in exposes}


class Options(Struct):
    filtered_cache: list[str] = []


class Config(Struct):
    devices: dict[str, Options] = {}


class Info(Struct):
    config: Config


class Presence(Struct):
    state: str


class User(Struct):
    status: str
    pin_code: str | None = None


class Report(Struct):
    lock_state: str | None = None
    users: dict[int, User] = {}
    action: str | None = None
    action_user: int | None = None
    action_source_name: str | None = None


class Zigbee2Mqtt(Adapter[ZigbeeSettings]):
    settings_type = ZigbeeSettings

    def __init__(self, host: AdapterHost, settings: ZigbeeSettings) -> None:
        super().__init__(host, settings)
        self.link: Connection | None = None
        self.asking: list[tuple[str | None, int, MemoryObjectSendStream[User]]] = []
        self.start_afresh()
        host.contribute(ZigbeeLocks(self))

    def start_afresh(self) -> None:
        self.is_online = self.is_listed = False
        self.options: dict[str, Options] | None = None
        self.offline: set[str] = set()
        self.states: dict[str, str] = {}
        self.heard: set[str | None] = set()

    async def run(self) -> None:
        while True:
            self.start_afresh()
            try:
                async with connect(self.settings) as self.link:
                    await self.subscribe("bridge/state", "bridge/info", "bridge/devices")
                    async for message in self.link:
                        with suppress(msgspec.DecodeError):
                            await self.receive(message)
            except* BrokerError as errors:
                self.host.set_status(False, str(errors.exceptions[0]))
            await anyio.sleep(1)

    def check(self, target: Target, operation: Operation) -> None:
        try:
            msgspec.convert(operation.data, ARGUMENTS[operation.name])
        except (KeyError, msgspec.ValidationError):
            raise Refusal("OPERATION_DENIED", "A lock only sets or clears one code.") from None

    async def invoke(self, target: Target, operation: Operation) -> Outcome:
        # The digits go as text, or a leading zero would be lost. With none, the slot is cleared.
        code = {"user": operation.data["code_slot"], "pin_code": operation.data.get("usercode")}
        try:
            await self.publish(target, "set", code)
        except NotSent as error:
            return Outcome.not_sent(str(error))
        except PublishDenied as error:
            return Outcome.rejected(str(error))
        except BrokerError as error:
            return Outcome.unknown(str(error))
        return Outcome.accepted("The broker took it. Only a reading shows what the lock did.")

    async def ask(self, lock: Target, slot: int) -> User:
        """The lock's own word on one user."""
        if "users" not in (self.options or {}).get(str(lock.id), Options()).filtered_cache:
            raise Refusal(
                "TARGET_UNAVAILABLE",
                f"{lock.name} cannot be read. In Zigbee2MQTT, add users to its filtered_cache.",
            )
        # What was cached before that option was set comes once more, in the next message.
        if lock.id not in self.heard:
            await self.ask_once(lock, slot)
        return await self.ask_once(lock, slot)

    async def ask_once(self, lock: Target, slot: int) -> User:
        sender, answers = anyio.create_memory_object_stream[User](1)
        self.asking.append(question := (lock.id, slot, sender))
        with sender, answers, anyio.move_on_after(self.settings.answer_s), suppress(BrokerError):
            try:
                await self.publish(lock, "get", {"user": slot})
                return await answers.receive()
            finally:
                self.asking.remove(question)
        raise Refusal("TARGET_UNAVAILABLE", f"{lock.name} did not answer about slot {slot}.")

    async def publish(self, lock: Target, verb: str, code: dict[str, Any]) -> None:
        if not (self.link and self.host.provider.ready):
            raise NotSent("Zigbee2MQTT is not connected.")
        # By its address, which a rename cannot hand to another lock.
        topic = f"{self.settings.base_topic}/{lock.id}/{verb}"
        await self.link.publish(topic, msgspec.json.encode({"pin_code": code}))

    async def subscribe(self, *topics: str) -> None:
        if self.link and topics:
            await self.link.subscribe(*(f"{self.settings.base_topic}/{each}" for each in topics))

    async def receive(self, message: Message) -> None:
        topic = message.topic.removeprefix(f"{self.settings.base_topic}/")
        locks = self.host.provider.targets
        if topic == "bridge/state":
            self.is_online = is_online(message)
        elif topic == "bridge/info":
            self.options = msgspec.json.decode(message.payload, type=Info).config.devices
            self.heard.clear()
        elif topic == "bridge/devices":
            await self.list_locks(msgspec.json.decode(message.payload, type=list[Device]))
        elif topic in locks:
            report = msgspec.json.decode(message.payload, type=Report)
            if not message.retained:
                self.pass_on(locks[topic], report)
            if report.lock_state:
                self.states[topic] = report.lock_state
            self.observe(topic)
        elif (name := topic.removesuffix("/availability")) in locks:
            (self.offline.discard if is_online(message) else self.offline.add)(name)
            self.observe(name)
        ready = self.is_online and self.is_listed and self.options is not None
        self.host.set_status(ready, "" if ready else "Waiting for Zigbee2MQTT.")

    async def list_locks(self, devices: list[Device]) -> None:
        traits = Traits(kind="lock", origin=ORIGIN)
        locks = {each.friendly_name: each for each in devices if each.is_lock_with_codes()}
        self.host.set_topology(
            Target(id=each.ieee_address, name=name, title=name, traits=traits)
            for name, each in locks.items()
        )
        await self.subscribe(*locks, *(f"{name}/availability" for name in locks))
        for name in locks:
            self.observe(name)
        self.is_listed = True

    def observe(self, name: str) -> None:
        available, state = name not in self.offline, self.states.get(name)
        now_ms = self.host.clock.now_ms()
        self.host.observe(
            name, Observation(available=available, state=state, observed_at_ms=now_ms)
        )

    def pass_on(self, lock: Target, report: Report) -> None:
        self.heard.add(lock.id)
        for asked, slot, sender in self.asking:
            if asked == lock.id and slot in report.users:
                with suppress(anyio.WouldBlock):
                    sender.send_nowait(report.users[slot])
        if report.action:
            action = ACTIONS.get(report.action, "other")
            method = METHODS.get(report.action_source_name or "", "other")
            by_code = method == "keypad" and report.action in ("lock", "unlock")
            slot_used = report.action_user if by_code else None
            event = LockEvent(lock.name, lock.id, action, method, slot_used, report.action)
            self.host.emit("lock_event", msgspec.to_builtins(event))


def is_online(message: Message) -> bool:
    return msgspec.json.decode(message.payload, type=Presence).state == "online"


def only_zigbee(target: Traits) -> None:
    if target.origin != ORIGIN:
        raise Refusal("CAPABILITY_DENIED", "This lock does not belong to Zigbee2MQTT.")


SET_CODE, CLEAR_CODE = code_capabilities(
    "zigbee2mqtt.set_lock_code.v1",
    "zigbee2mqtt.clear_lock_code.v1",
    title="Zigbee2MQTT",
    check_target=only_zigbee,
    highest_slot=65_533,
)


class ZigbeeLocks(LockKind):
    title = "Zigbee2MQTT"
    set_code, clear_code = SET_CODE.id, CLEAR_CODE.id
    names_slot = True

    def __init__(self, adapter: Zigbee2Mqtt) -> None:
        self.adapter = adapter

    async def fits(self, lock: Located) -> bool:
        return lock.provider is self.adapter.host.provider

    async def read(self, lock: Located, slot: int, code: str | None) -> Reading:
        seen = lock.provider.observation(lock.target)
        if not (seen and seen.available):
            raise Refusal("TARGET_UNAVAILABLE", f"{lock.target.name} is unavailable.")
        user = await self.adapter.ask(lock.target, slot)
        if user.status == "available":
            return "empty"
        if user.status not in ("enabled", "disabled"):
            raise Refusal("SLOT_NOT_FOUND", f"The lock has no slot {slot}.")
        reading = compare_code(user.pin_code, code)
        return reading if user.status == "enabled" or reading == "differs" else "inactive"


@hookimpl
def register_adapter() -> type[Zigbee2Mqtt]:
    return Zigbee2Mqtt


@hookimpl
def register_capabilities() -> list[Capability[Any]]:
    return [SET_CODE, CLEAR_CODE]


@hookimpl
def register_bindings() -> list[Binding[Any]]:
    def binding(capability: Capability[Any], verb: str) -> Binding[Any]:
        return Binding(
            capability=capability.id,
            adapter="zigbee2mqtt",
            operations=(verb,),
            translate=lambda given, _: Operation(verb, msgspec.structs.asdict(given)),
        )

    return [binding(SET_CODE, "set"), binding(CLEAR_CODE, "clear")]
