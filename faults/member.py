"""One gateway of a fleet, with a home, a data folder and a broker login of its own."""

import secrets
from contextlib import suppress
from pathlib import Path
from typing import Any

import anyio

from onceward import Refusal, SecretFile, Stage
from onceward.runtime import control_socket
from onceward_adapters.mqtt import BrokerSettings
from onceward_conformance import VirtualHome
from onceward_conformance.cloud.enrolled import Enrolled
from onceward_plugins.cloudlink.wire.messages import topic_root

LAMP = "home/light.lamp"

_GRANT = f"""
[[grants]]
who = "cloud:user-homeowner"
capability = "device.power.set.v1"
targets = ["{LAMP}"]
"""
_OFFER_AGAIN_S = 5


class Failed(Exception):
    """A gateway of the fleet broke a promise, or a step did not finish."""


def new_login(folder: Path) -> SecretFile:
    folder.mkdir()
    password = SecretFile(folder / "broker.password", secrets.token_hex(16))
    password.path.touch(0o600)
    password.path.write_text(password.text)
    return password


class Member:
    """Configures one gateway, sends it jobs, and checks its home's calls against them."""

    def __init__(
        self, login: BrokerSettings, cloud: Enrolled, home: VirtualHome, settings: dict[str, Any]
    ) -> None:
        assert login.password_file
        self.login, self.cloud, self.home = login, cloud, home
        self.folder = login.password_file.path.parent
        self.config = self.folder / "gateway.toml"
        self.root = topic_root("aether", cloud.gateway_id)
        self.jobs = 0
        self._settings = {
            "username": login.username,
            "password_file": login.password_file.path,
            **settings,
        }
        self._write()

    async def ask(self, control: str) -> Any:
        return await control_socket.call(self.folder / "data", control, {})

    async def reload(self, **settings: Any) -> None:
        self._settings.update(settings)
        self._write()
        await self.ask("reload")

    async def switch(self) -> None:
        """One job, offered until its receipt comes. It must have exactly one effect, here."""
        self.jobs += 1
        on = bool(self.jobs % 2)
        offer = self.cloud.power(LAMP, on, lifetime_ms=600_000)
        while offer.job_id not in self.cloud.receipts:
            with anyio.move_on_after(_OFFER_AGAIN_S):
                with suppress(Refusal):
                    self.cloud.send(offer)
                await self.cloud.receipt(offer)
        receipt = self.cloud.receipts[offer.job_id]
        if receipt.stage != Stage.PROVIDER_ACCEPTED:
            raise Failed(f"{self.folder.name}: {receipt.stage}, {receipt.failure_code}")
        self.check_effects()

    def check_effects(self) -> None:
        wanted = [f"light.turn_{'off' if number % 2 else 'on'}" for number in range(self.jobs)]
        if (got := [call.action for call in self.home.calls]) != wanted:
            raise Failed(f"{self.folder.name}: after {self.jobs} jobs, its home has had {got}")

    def _write(self) -> None:
        adapter = self.home.adapter_table(self.folder)
        self.config.write_text(adapter + self.cloud.table(self.folder, **self._settings) + _GRANT)
