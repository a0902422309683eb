"""`VirtualHome`: a small furnished home on a loopback port.

Tests count effects here, not in the gateway.
"""

import json
import ssl
from functools import partial
from pathlib import Path
from typing import Self

import anyio

from onceward_conformance.home import rest_api
from onceward_conformance.home.household import Household
from onceward_conformance.home.server import Server
from onceward_conformance.home.websocket_api import Client


class VirtualHome(Household):
    """A stand-in for Home Assistant, to use as `async with VirtualHome() as home`.

    It starts with a lamp, a plug, a fan, a blind and a Z-Wave lock. Use it only from the event loop
    that entered it.
    """

    def __init__(self, port: int = 0, *, tls: ssl.SSLContext | None = None) -> None:
        super().__init__()
        self.port = port
        self._tls = tls
        self._server = Server(
            partial(rest_api.answer, self), lambda socket: Client(self, socket).serve()
        )
        self._furnish()

    async def __aenter__(self) -> Self:
        await self.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        with anyio.CancelScope(shield=True):
            await self.stop()

    @property
    def url(self) -> str:
        """What an adapter puts in its `url` setting. The port is known once it has started."""
        return f"{'https' if self._tls else 'http'}://127.0.0.1:{self.port}"

    def adapter_table(self, folder: Path, name: str = "home", transport: str = "rest") -> str:
        """The TOML that connects a gateway. The token is written to `ha.token` in `folder`."""
        token_file = folder / "ha.token"
        token_file.touch(0o600)
        token_file.write_text(self.token)
        return (
            f'[adapters.{name}]\ntype = "homeassistant"\nurl = "{self.url}"\n'
            f"token_file = {json.dumps(str(token_file.resolve()), ensure_ascii=False)}\n"
            f'transport = "{transport}"\n'
        )

    async def start(self) -> None:
        """Listen, on the same port as before."""
        self.port = await self._server.start(self.port, self._tls)

    async def stop(self) -> None:
        """Drop every connection and refuse new ones. States and counts stay."""
        await self._server.stop()

    async def restart(self) -> None:
        """Drop every connection, and listen again on the same port."""
        await self.stop()
        await self.start()

    def _furnish(self) -> None:
        lamp = {"brightness": None, "supported_color_modes": ["onoff"]}
        self.add("light.lamp", "off", lamp, device="Lamp", area="Living room")
        self.add("switch.plug", device="Plug", area="Kitchen")
        self.add("fan.fan", "off", {"percentage": 0, "supported_features": 49}, area="Bedroom")
        blind = {"device_class": "blind", "current_position": 0, "supported_features": 15}
        self.add("cover.blind", "closed", blind, area="Bedroom")
        self.add(
            "lock.node_2",
            "locked",
            {"friendly_name": "Front door"},
            platform="zwave_js",
            device="Front door",
            area="Hall",
        )
        self.add(
            "sensor.node_2_node_status",
            "alive",
            platform="zwave_js",
            device="Front door",
            category="diagnostic",
            translation_key="node_status",
        )
        self.add("input_text.guest_code", "1234", platform="input_text")
        data = {"topic": "lab/out", "payload": "{{ states('input_text.guest_code') }}"}
        self.set_script("announce", {"sequence": [{"action": "mqtt.publish", "data": data}]})

    def add_everyday_devices(self) -> None:
        """Add a dimmer, a thermostat, a TV, a garage door and a button."""
        dimmer = {"brightness": None, "supported_color_modes": ["brightness"]}
        self.add("light.dimmer", "off", dimmer, area="Living room")
        scale = {"min_temp": 7, "max_temp": 28, "target_temp_step": 0.5, "temperature_unit": "°C"}
        heating = {"temperature": 19, "current_temperature": 18.5, "hvac_modes": ["off", "heat"]}
        self.add("climate.hall", "heat", {**scale, **heating, "supported_features": 1}, area="Hall")
        tv = {"friendly_name": "TV", "volume_level": 0.2, "supported_features": 20485}
        self.add("media_player.tv", "paused", {**tv, "device_class": "tv"}, area="Living room")
        garage = {"friendly_name": "Garage door", "device_class": "garage", "supported_features": 3}
        self.add("cover.garage", "closed", garage, area="Garage")
        self.add("button.chime", "unknown", area="Hall")
