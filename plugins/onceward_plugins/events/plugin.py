"""The `events` plugin's entry point, which hears ESPHome devices and submits their jobs.

An event becomes one job, of the device on whose connection it arrived, or one refusal.

Only a live event does anything. Nothing is queued for a reconnection, and nothing is replayed.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any
from uuid import uuid4

import anyio
from msgspec import Struct

from onceward import Capability, Finding, Host, Rate, Refusal, Request, Service, hookimpl
from onceward_plugins.events.floods import FloodGate
from onceward_plugins.events.grants import RouteGrants, Sender
from onceward_plugins.events.refusals import ADVICE, Refusals
from onceward_plugins.events.rules import Rules, screen
from onceward_plugins.events.settings import EventsSettings, check_fit

onceward_api = 1

_STALE_AFTER_MS = 60_000


class Message(Struct, frozen=True):
    """An event or an action call, as the ESPHome adapter passes it on."""

    name: str
    is_event: bool
    data: dict[str, str]
    data_template: dict[str, str]
    variables: dict[str, str]
    sender: Sender


class RouteView(Struct, frozen=True, kw_only=True):
    """One row of `onceward events routes`."""

    device: str
    event: str
    capability: str
    fires: str | None
    target: str | None
    rate: Rate


class Events(Service[EventsSettings]):
    """Listens to every ESPHome adapter, and judges each message by that device's rules."""

    settings_type = EventsSettings
    reloadable = ("devices",)

    @classmethod
    def check_settings(
        cls,
        settings: EventsSettings,
        capabilities: Mapping[str, Capability[Any]],
        adapter_types: Mapping[str, str],
    ) -> None:
        check_fit(settings, capabilities, adapter_types)

    def __init__(self, host: Host, settings: EventsSettings) -> None:
        super().__init__(host, settings)
        self._source = host.add_source("device")
        host.add_grant_check("device", lambda _: "A device may do only what its event routes say.")
        self._grants = RouteGrants(host)
        self._refusals = Refusals(host)
        self._rules: dict[str, Rules] = {}
        self._senders: dict[str, Sender] = {}
        self._gates: dict[tuple[str, str], FloodGate] = defaultdict(FloodGate)
        self._link_changed = anyio.Event()
        self._listening = False
        self._submitted = 0
        host.add_control("events.routes", self._routes)
        # Devices with no table are heard too, so that their attempts are on record.
        self._devices = [each for each in host.providers.values() if each.type == "esphome"]
        for device in self._devices:
            device.subscribe("device_message", Message, partial(self._hear, device.name))
            device.watch(status=lambda: self._link_changed.set())

    async def start(self) -> None:
        await self.host.read(self._grants.load)
        for provider in self.host.providers.values():
            if provider.type == "homeassistant":
                provider.watch(topology=self._update_grants)
        self._apply_settings()

    async def run(self) -> None:
        self._listening = True  # Not on a gateway that is only open to answer a command.
        while True:
            self._link_changed = anyio.Event()
            await self._meet_devices()
            await self._link_changed.wait()

    async def reloaded(self) -> None:
        self._refusals.forget()
        self._apply_settings()
        for device, event in list(self._gates):
            if event not in self._rules.get(device, Rules()).routes:
                del self._gates[device, event]
        await self.host.write(lambda _: None)  # The reload ends once its grants are stored.

    async def findings(self, *, probe: bool) -> list[Finding]:
        await self._meet_devices()
        found = [each for name in self._rules for each in self._device_findings(name)]
        return [*found, *self._refusals.findings()]

    def gauges(self) -> dict[str, float]:
        return {
            "routes": sum(len(rules.routes) for rules in self._rules.values()),
            "submitted": self._submitted,
            "refused": self._refusals.count,
        }

    def _hear(self, device: str, message: Message) -> None:
        if self._listening:
            try:
                self._route(device, message)
            except Refusal as refusal:
                self._refusals.add(device, message.name, refusal)

    def _route(self, device: str, message: Message) -> None:
        rules = self._rules.get(device) or Rules()
        if not message.is_event:
            raise Refusal("EVENT_ACTION_CALL", "A device never calls an action.")
        if rules.leaves(message.name):
            return
        screen(message.data, templated=bool(message.data_template or message.variables))
        rules.check_model(message.sender.model)
        event, values = rules.read(message.name, message.data)
        route = rules.routes[event]
        self._gates[device, event].admit(route.rate)
        if self._senders.get(device) != message.sender or not self._grants.stored:
            self._senders[device] = message.sender
            self._update_grants()
        target = self._grants.target(device, event)
        if target is None:
            raise Refusal("EVENT_NO_TARGET", f"No {route.own} of the device's own is known.")
        clock = self.host.clock
        self._submitted += 1
        self._source.submit(
            Request(
                job_id=f"device:{device}/{event}/{uuid4().hex}",
                caller=f"device:{device}",
                capability=route.capability_id,
                target=target,
                arguments=route.job_arguments(device, values),
                # Routes are untimed, so they must go on working while the clock is in doubt.
                expires_at_ms=None if clock.in_doubt else clock.now_ms() + _STALE_AFTER_MS,
            )
        )

    def _apply_settings(self) -> None:
        self._rules = {name: device.rules() for name, device in self.settings.devices.items()}
        self._update_grants()

    async def _meet_devices(self) -> None:
        for device in self._devices:
            with suppress(Refusal):  # One that is away stays as it was last seen.
                self._senders[device.name] = await device.read("device", Sender)
        self._update_grants()

    def _update_grants(self) -> None:
        self._grants.update(self.settings.devices, self._senders)

    def _device_findings(self, name: str) -> Iterator[Finding]:
        subject, rules, sender = f"events.{name}", self._rules[name], self._senders.get(name)
        if sender is None:
            return  # The adapter has its own finding.
        try:
            rules.check_model(sender.model)
        except Refusal as refusal:
            yield Finding("error", subject, refusal.detail, ADVICE[refusal.code])
            return
        for other, theirs in self._senders.items():
            if other != name and theirs.mac == sender.mac:
                advice = "Give each device one adapter. If these are two devices, one is lying."
                yield Finding("error", subject, f"{other} reports the same MAC.", advice)
        home = self.host.providers.get(self.settings.devices[name].adapter or "")
        for event, route in rules.routes.items():
            if home and home.loaded and not self._grants.target(name, event):
                detail = f"{event} has no target: {home.name} has no {route.own} at {sender.mac}."
                yield Finding("warning", subject, detail, ADVICE["EVENT_NO_TARGET"])

    async def _routes(self) -> list[RouteView]:
        await self._meet_devices()
        return [
            RouteView(
                device=device,
                event=event,
                capability=route.capability_id,
                fires=route.fire,
                target=self._named(self._grants.target(device, event)),
                rate=route.rate,
            )
            for device, rules in self._rules.items()
            for event, route in rules.routes.items()
        ]

    def _named(self, written: str | None) -> str | None:
        found = self.host.find_target(written or "")
        return found.name if found else written


@hookimpl
def register_service() -> type[Events]:
    return Events
