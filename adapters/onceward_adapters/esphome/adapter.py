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
from onceward_adapters.esphome import entities
from onceward_adapters.esphome.entities import Address, Identity
from onceward_adapters.esphome.known_device import Badge, KnownDevice
from onceward_adapters.esphome.link import CONNECT_S, Link, connected
from onceward_adapters.esphome.settings import EsphomeSettings
from onceward_adapters.redial import Redial
from onceward_adapters.state_changes import observe_if_changed

MESSAGES = "device_message"


class Session(msgspec.Struct, frozen=True):
    """A live connection, and where its entities are."""

    link: Link
    sender: Identity
    addresses: dict[str, Address]


class EsphomeAdapter(Adapter[EsphomeSettings]):
    """Switches and observes one device over its native API."""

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
        data = operation.data
        is_power = operation.name == "power.set" and target.traits.kind in entities.SWITCHED
        if not (is_power and len(data) == 1 and isinstance(data.get("on"), bool)):
            raise Refusal(
                "OPERATION_DENIED", f"{target.name} does not take this operation or data."
            )
        if target.traits.category:  # Whichever capability asks.
            raise Refusal("TARGET_EXCLUDED", f"{target.name} may restart or reset the device.")

    async def invoke(self, target: Target, operation: Operation) -> Outcome:
        session = self._session
        if not session or target.name not in session.addresses:
            return Outcome.not_sent("The device is not connected.")
        with self._redial.calling():
            return await session.link.switch(session.addresses[target.name], operation.data["on"])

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
            link.client.subscribe_states(lambda state: self._observe(targets, state))
            if MESSAGES in self.host.subscriptions:
                link.client.subscribe_service_calls(lambda call: self._pass_on(sender, call))
            addresses = {target.name: address for address, target in targets.items()}
            try:
                self._session = Session(link, sender, addresses)
                self.host.set_status(True, f"Connected to {sender.name} ({sender.mac}).")
                await link.ended.wait()
            finally:
                self._session = None
        raise OncewardError("The device stopped answering. It may be asleep or away.")

    def _observe(self, targets: dict[Address, Target], state: api.EntityState) -> None:
        if (target := targets.get(entities.address(state))) and not target.excluded:
            observe_if_changed(
                self.host, target.name, entities.observation(state, self.host.clock.now_ms())
            )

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
