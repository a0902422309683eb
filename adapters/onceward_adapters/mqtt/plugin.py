"""The adapter `mqtt`, for declared devices on one broker.

A command is written once, and only the broker can accept it.
"""

from collections.abc import Hashable, Iterable, Iterator
from contextlib import suppress
from typing import Annotated, Literal

import anyio
import msgspec
from msgspec import Meta, Struct
from paho.mqtt.client import topic_matches_sub

from onceward import (
    Adapter,
    AdapterHost,
    Finding,
    Operation,
    Outcome,
    Point,
    Refusal,
    Target,
    Traits,
    hookimpl,
)
from onceward_adapters.mqtt import diagnosis, topics
from onceward_adapters.mqtt.connecting import Version, connect
from onceward_adapters.mqtt.connection import MAX_FILTERS, Connection, Message
from onceward_adapters.mqtt.device_states import DeviceStates
from onceward_adapters.mqtt.devices import DeviceSettings, Payload
from onceward_adapters.mqtt.errors import BrokerError, Denied, NotSent, PublishDenied
from onceward_adapters.mqtt.login import BrokerSettings
from onceward_adapters.redial import Redial
from onceward_adapters.state_changes import observe_if_changed

onceward_api = 1

MAX_DEVICES = 1000
ANSWER_S = 5
_RETAINED_S = 0.5
_TOPIC_EVENT = "topic:"
_SERVICE = Target(id="@mqtt", name="@mqtt", title="MQTT broker", traits=Traits(kind="mqtt"))

Name = Annotated[
    str,
    Meta(
        pattern=r"\A[A-Za-z0-9][A-Za-z0-9_.-]{0,63}\Z",
        description="Name a device with up to 64 letters, digits, dots, dashes and underscores.",
    ),
]


class MqttSettings(BrokerSettings, frozen=True, kw_only=True):
    """The table of an `mqtt` adapter."""

    client_id: Annotated[str, Meta(max_length=128)] = ""
    version: Annotated[Version, Meta(description='Choose "best", "5" or "3.1.1".')] = "best"
    devices: Annotated[dict[Name, DeviceSettings], Meta(max_length=MAX_DEVICES)] = {}


class Publication(Struct, frozen=True, forbid_unknown_fields=True):
    """One message to publish."""

    topic: str
    payload: Payload = ""
    qos: Literal[0, 1, 2] = 0
    retain: bool = False


class MqttAdapter(Adapter[MqttSettings]):
    """Commands and observes the declared devices."""

    settings_type = MqttSettings
    reloadable = MqttSettings.__struct_fields__

    def __init__(self, host: AdapterHost, settings: MqttSettings) -> None:
        super().__init__(host, settings)
        self._redial = Redial(host)
        self._link: Connection | None = None
        self._unheard: list[str] = []
        self._applied: tuple[MqttSettings, Hashable] | None = None

    async def start(self) -> None:
        self._applied = self.settings, self.settings.login
        self._version = self.settings.version
        devices = self.settings.devices
        self._wirings = {name: device.wiring() for name, device in devices.items()}
        self._states = DeviceStates(self._wirings)
        self.host.set_topology([_SERVICE, *(_target(*each) for each in devices.items())])

    async def reloaded(self) -> None:
        if self._applied != (self.settings, self.settings.login):
            self._redial.again()
            await self.start()

    async def run(self) -> None:
        await self._redial.run(self._stay_connected)

    def check(self, target: Target, operation: Operation) -> None:
        message = self._publication(target, operation)
        payload = message.payload.encode()
        if self._link and (why := self._link._objection(message.topic, payload, message.retain)):
            raise Refusal("OPERATION_DENIED", why)

    async def invoke(self, target: Target, operation: Operation) -> Outcome:
        try:
            message = self._publication(target, operation)
        except Refusal as refusal:  # The configuration was reloaded after the check.
            return Outcome.not_sent(refusal.detail, refusal.code)
        if not (link := self._link):
            return Outcome.not_sent("The broker is not connected.")
        with self._redial.calling():
            return await _publish(link, message)

    async def findings(self, *, probe: bool) -> Iterable[Finding]:
        found = list(self._link_findings(self._link)) if self._link else []
        found += self._twins()
        if probe:
            # While the link is down, its own status already says why.
            probed = await diagnosis.probe(self.settings, self.host.name)
            status = f"{self._redial.failure} "
            found += [each for each in probed if not status.startswith(f"{each.detail} ")]
        return found

    async def _stay_connected(self) -> None:
        settings = self.settings
        states = self._states = DeviceStates(self._wirings)
        events = [name for name in self.host.subscriptions if name.startswith(_TOPIC_EVENT)]
        async with connect(settings, client_id=settings.client_id, version=self._version) as link:
            if link.version == "5":
                # A handshake that is cut looks like an older broker, which would hide denials.
                self._version = "5"
            filters = {*states.names_by_topic, *(each[len(_TOPIC_EVENT) :] for each in events)}
            self._unheard = await _subscribe(link, sorted(filters))
            for topic, payload in {
                each.greeting for each in self._wirings.values() if each.greeting
            }:
                with suppress(NotSent):
                    link.send(topic, payload.encode())
            # Retained messages follow at once. Without them, a device that is there is refused.
            with anyio.move_on_after(_RETAINED_S):
                while states.is_awaited():
                    self._receive(await anext(link), states, events)
            self._report(states, self._wirings)
            try:
                self._link = link
                self.host.set_status(True, f"Connected with MQTT {link.version}.")
                async for message in link:
                    self._receive(message, states, events)
            finally:
                self._link = None

    def _receive(self, message: Message, states: DeviceStates, events: list[str]) -> None:
        names = list(states.hear(message))
        if self._link:
            self._report(states, names)
        for event in events:
            if topic_matches_sub(event.removeprefix(_TOPIC_EVENT), message.topic):
                try:
                    payload = message.payload.decode()
                except UnicodeDecodeError:
                    return
                data = {"topic": message.topic, "payload": payload, "retained": message.retained}
                self.host.emit(event, data)

    def _report(self, states: DeviceStates, names: Iterable[str]) -> None:
        if states is self._states:  # Otherwise it listens for the devices of before a reload.
            for name in names:
                observe_if_changed(
                    self.host, name, states.observation(name, self.host.clock.now_ms())
                )

    def _publication(self, target: Target, operation: Operation) -> Publication:
        wiring = self._wirings.get(target.name)
        on = operation.data.get("on")
        if wiring and operation.name == "power.set" and len(operation.data) == 1:
            if isinstance(on, bool):
                payload = wiring.payload_on if on else wiring.payload_off
                return Publication(wiring.command_topic, payload)
        elif target == _SERVICE and operation.name == "mqtt.publish":
            try:
                return self._allowed(msgspec.convert(operation.data, Publication))
            except msgspec.ValidationError:
                pass  # Its message could quote the payload.
        raise Refusal("OPERATION_DENIED", f"{target.name} does not take this operation or data.")

    def _allowed(self, message: Publication) -> Publication:
        if message.qos == 2:
            raise Refusal(
                "OPERATION_DENIED", "At QoS 2 a denial would pass for acceptance. Use qos 0 or 1."
            )
        if why := topics.unfit(message.topic):
            raise Refusal("TOPIC_DENIED", f"The topic is refused: {why}.")
        if topics.within(message.topic, "homeassistant"):
            raise Refusal("TOPIC_DENIED", "That topic belongs to Home Assistant's discovery.")
        for name, wiring in self._wirings.items():
            if message.topic in wiring.topics or any(
                topics.within(message.topic, branch) for branch in wiring.branches
            ):
                raise Refusal(
                    "TOPIC_DENIED",
                    f"The topic belongs to {self.host.name}/{name}. Grant power on that instead.",
                )
        return message

    def _twins(self) -> Iterator[Finding]:
        """A table that was copied and not changed gives one relay a second name."""
        first: dict[tuple[str, str], str] = {}
        for name, wiring in self._wirings.items():
            other = first.setdefault((wiring.command_topic, wiring.payload_on), name)
            if other != name:
                detail = f"It takes the same command as {other}, so a grant on either covers both."
                advice = "Correct its topic or channel, or remove one of the two."
                yield Finding("warning", f"{self.host.name}/{name}", detail, advice)

    def _link_findings(self, link: Connection) -> Iterator[Finding]:
        subject = self.host.name
        if link.version != "5" and self.settings.version == "best":
            detail = "The broker has no MQTT 5, so a publish that its ACL denies looks accepted."
            advice = 'Upgrade the broker, or set version = "3.1.1" to accept that.'
            yield Finding("warning", subject, detail, advice)
        if link.dropped:
            detail = f"{link.dropped:,} incoming messages were too large or came too fast."
            yield Finding("warning", subject, detail, "The log names their topics.")
        for topic in self._unheard:
            detail = f"The subscription to {topic!r} is refused, so nothing is heard there."
            yield Finding("warning", subject, detail, "Check its spelling and the broker's ACL.")
        if link._objection("", b"", False):
            detail = "The broker takes only QoS 0, so every job is refused."
            yield Finding("error", subject, detail, "Let it take QoS 1: in Mosquitto, max_qos.")
        for name in self._wirings:
            yield from self._device_findings(name)

    def _device_findings(self, name: str) -> Iterator[Finding]:
        subject = f"{self.host.name}/{name}"
        if absence := self._states.absence(name):
            advice = "Check that the device is on, and its topic and the broker's ACL."
            if "retained" in absence:
                advice += " If it is left over, publish an empty retained message there."
            yield Finding("warning", subject, f"{absence}, so its jobs are refused.", advice)
        if heard := self._states.other_channels(name):
            wanted = self._wirings[name].state[0].field
            detail = f"It has reported {', '.join(heard)}, but no {wanted}, so jobs may do nothing."
            advice = 'Set channel to what follows state_ in the right one, such as "left".'
            yield Finding("warning", subject, detail, advice)


async def _subscribe(link: Connection, filters: list[str], at_once: int = MAX_FILTERS) -> list[str]:
    """Returns those refused. Few go at once, as a broker drops retained messages that pile up."""
    refused = []
    for start in range(0, len(filters), at_once):
        batch = filters[start : start + at_once]
        try:
            with anyio.fail_after(ANSWER_S):
                await link.subscribe(*batch)
        except (Denied, ValueError):
            refused += batch if len(batch) == 1 else await _subscribe(link, batch, 1)
        except TimeoutError:
            raise BrokerError("The broker did not answer a subscription. Check it.") from None
    return refused


async def _publish(link: Connection, message: Publication) -> Outcome:
    try:
        with anyio.move_on_after(ANSWER_S):
            await link.publish(message.topic, message.payload.encode(), retain=message.retain)
            return Outcome.accepted(f"The broker acknowledged it (MQTT {link.version}).")
    except NotSent as error:
        return Outcome.not_sent(str(error))
    except PublishDenied as error:
        return Outcome.rejected(str(error))
    except BrokerError as error:
        return Outcome.unknown(f"{error} The message was not acknowledged, and is not sent again.")
    # Later commands would pile up behind this one, and all act when the broker recovers.
    silence = f"The broker did not acknowledge a message in {ANSWER_S} s."
    link.close(silence)
    return Outcome.unknown(f"{silence} It may still deliver it.", "PROVIDER_TIMEOUT")


def _target(name: str, device: DeviceSettings) -> Target:
    return Target(
        id=name,
        name=name,
        title=device.title or name,
        traits=Traits(kind=device.kind, origin=device.preset or "mqtt"),
        points=(Point(key="is_on", type="boolean"),),
    )


@hookimpl
def register_adapter() -> type[MqttAdapter]:
    """Offer the adapter to the gateway."""
    return MqttAdapter
