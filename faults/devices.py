"""A household's devices that are not in Home Assistant: plugs on a Mosquitto, and ESPHome relays.

Effects are counted at the provider: in the broker's own log, and in the device.
"""

import re
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import anyio.to_thread

from tests.support.esphome_device import KEY, Device
from tests.support.mosquitto import Mosquitto

PLUGS = [f"plugs/plug{number}" for number in range(40)]
RELAYS = [f"porch/switch.relay{number}" for number in range(40)]
BROKER_PASSWORD = "the-plugs'-broker-password"
DEVICE_KEY: str = KEY

_PUBLISH = re.compile(r"Received PUBLISH from .*'(plugs/plug\d+)', \.\.\. \((\d) bytes\)")


class Devices:
    def __init__(self, broker: Any, porch: Any) -> None:
        self.broker, self.porch = broker, porch

    async def restart(self, adapter: str) -> None:
        if adapter == "plugs":
            await anyio.to_thread.run_sync(self.broker.restart)
        else:
            await self.porch.stop()
            await self.porch.start()

    def effects(self) -> Iterator[str]:
        """The mark of every command so far."""
        for topic, size in _PUBLISH.findall(self.broker.log):
            yield f"{topic} {int(size) == len('ON')}"
        for name, value in map(str.split, self.porch.effects):
            yield f"porch/switch.{name} {value == 'on'}"


@asynccontextmanager
async def devices(folder: Path) -> AsyncIterator[Devices]:
    users = {"onceward": BROKER_PASSWORD}
    with Mosquitto(folder / "plugs", users=users, extra="log_type all") as broker:
        async with Device(key=KEY) as porch:
            for relay in RELAYS:
                porch.add("Switch", relay.rpartition(".")[2], state=False)
            yield Devices(broker, porch)
