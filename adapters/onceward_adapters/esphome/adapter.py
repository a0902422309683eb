"""The adapter for one ESPHome device.

Nothing is sent to a device, or taken from it, unless it is the known one.
"""

import re
from collections.abc import Iterable

import aioesphomeapi as api
import anyio
import msgspec

from onceward import (
    Adapter,
    AdapterHost,
    Finding,
    OncewardError,
    Operation,
    Outcome,
    Refusal,
    Target,
)
from onceward_adapters.esphome import entities, operations, states
from onceward_adapters.esphome.entities import Address, Identity
from onceward_adapters.esphome.known_device import Badge, KnownDevice
from onceward_adapters.esphome.link import CONNECT_S, Link, connected
from onceward_adapters.esphome.settings import EsphomeSettings
from onceward_adapters.redial import Redial
from onceward_adapters.state_changes import observe_if_changed

MESSAGES = "device_message"


class Session(msgspec.Struct, frozen=True):
    """A live connection, and the entities that it listed."""

    link: Link
    sender: Identity
    listed: dict[str, api.EntityInfo]
    """By target name."""


class EsphomeAdapter(Adapter[EsphomeSettings]):
    """Operates and observes one device over its native API."""

    settings_type = EsphomeSettings
    reloadable = EsphomeSettings.__struct_fields__

    def __init__(self, host: AdapterHost, settings: EsphomeSettings) -> None:
        super().__init__(host, settings)
        self._applied = settings
        self._redial = Redial(host)
        self._known = KnownDevice(host)
        self._session: Session | None = None
        host.add_reader("device", self._device)
        host.add_control(f"esphome.accept.{host.name}", self._accept)

    async def start(self) -> None:
        await self._known.load()

    async def reloaded(self) -> None:
        if self._applied != self.settings:
            self._applied = self.settings
            self._redial.again()

    async def run(self) -> None:
        await self._redial.run(self._stay_connected)

    def check(self, target: Target, operation: Operation) -> None:
        operations.check(target, operation)

    async def invoke(self, target: Target, operation: Operation) -> Outcome:
        session = self._session
        if not session or target.name not in session.listed:
            return Outcome.not_sent("The device is not connected.")
        entity = session.listed[target.name]
        with self._redial.calling():
            return await session.link.command(
                lambda client: operations.send(client, target, entity, operation)
            )

    async def findings(self, *, probe: bool) -> Iterable[Finding]:
        if not self.settings.plaintext:
            return []
        detail = "The link is plaintext: anyone on the network can command or imitate the device."
        advice = "Add api.encryption to its firmware, and give the key in key_file."
        return [Finding("warning", self.host.name, detail, advice)]

    async def _stay_connected(self) -> None:
        settings = self.settings
        async with connected(settings) as (link, info):
            sender = entities.identity(info, encrypted=not settings.plaintext)
            if not re.fullmatch(r"([0-9a-f]{2}:){5,7}[0-9a-f]{2}", sender.mac):
                raise OncewardError(
                    "The device gives no MAC address to go by. Update its firmware."
                )
            await self._known.admit(Badge(sender.name, sender.mac))
            with anyio.fail_after(CONNECT_S):
                listed, _ = await link.client.list_entities_services()
            if len(listed) > entities.MAX_ENTITIES:
                raise OncewardError(f"The device has over {entities.MAX_ENTITIES:,} entities.")
            targets = entities.targets(info, listed)
            self.host.set_topology(targets.values())
            by_address = {entities.address(each): each for each in listed}
            by_name = {target.name: by_address[address] for address, target in targets.items()}
            link.client.subscribe_states(lambda state: self._observe(targets, by_name, state))
            if MESSAGES in self.host.subscriptions:
                link.client.subscribe_service_calls(lambda call: self._pass_on(sender, call))
            try:
                self._session = Session(link, sender, by_name)
                self.host.set_status(True, f"Connected to {sender.name} ({sender.mac}).")
                await link.ended.wait()
            finally:
                self._session = None
        raise OncewardError("The device stopped answering. It may be asleep or away.")

    def _observe(
        self,
        targets: dict[Address, Target],
        listed: dict[str, api.EntityInfo],
        state: api.EntityState,
    ) -> None:
        if (target := targets.get(entities.address(state))) and not target.excluded:
            seen = states.observation(target, listed[target.name], state, self.host.clock.now_ms())
            observe_if_changed(self.host, target.name, seen)

    def _pass_on(self, sender: Identity, call: api.HomeassistantServiceCall) -> None:
        """As plain data: no action is called, and no template is rendered."""
        message = {
            "name": call.service,
            "is_event": call.is_event,
            "data": call.data,
            "data_template": call.data_template,
            "variables": call.variables,
            "sender": msgspec.to_builtins(sender),
        }
        self.host.emit(MESSAGES, message)

    async def _device(self) -> Identity:
        if not self._session:
            raise Refusal("PROVIDER_UNAVAILABLE", f"{self.host.name} is not connected.")
        return self._session.sender

    async def _accept(self, mac: str) -> str:
        badge = await self._known.accept(mac)
        self._redial.again(f"Connecting to {badge}.")
        return str(badge)
