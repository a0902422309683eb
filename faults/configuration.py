"""A household's `gateway.toml`, in the parts that faults edit and the rest."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from faults.devices import BROKER_PASSWORD, DEVICE_KEY, PLUGS, RELAYS
from faults.traffic import ANNOUNCE, ASKING, POWER, ROAMING, SATELLITES, SWITCHES

ADMIN, TOKEN = "api:admin", "the-campaign's-admin-token"
LOCK = "lock.node_2"
PROVIDER_TIMEOUT_S = 3
FEWEST_KEPT = 1000
"""The least that `[retention]` takes."""


def grant(who: str, capability: str, targets: Sequence[str], **more: object) -> str:
    keys = {"who": who, "capability": capability, "targets": targets, **more}
    return "[[grants]]\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in keys.items())


def at_home(*entities: str) -> list[str]:
    return [f"home/{entity}" for entity in entities]


@dataclass
class Configuration:
    """The tables that need a peer's address are added to `tables` by whoever has it."""

    path: Path
    plugs_port: int
    porch_port: int
    http_port: int
    tables: list[str] = field(default_factory=list)
    passing: list[str] = field(default_factory=list)
    """Tables that one fault adds, and takes away again."""
    edition: int = 0
    """With a new one, a reload makes the MQTT adapter connect afresh."""

    def write_secret(self, name: str, text: str) -> None:
        (file := self.path.with_name(name)).touch(0o600)
        file.write_text(text)

    def write_first(self) -> None:
        self.path.with_name("scripts").mkdir()
        self.write_secret("admin.token", TOKEN)
        self.write_secret("plugs.password", BROKER_PASSWORD)
        self.write_secret("porch.key", DEVICE_KEY)
        for who in (ADMIN, "cloud:user-homeowner"):
            self.tables.append(grant(who, POWER, at_home(*SWITCHES)))
            self.tables.append(grant(who, ANNOUNCE, at_home(*SATELLITES)))
        self.tables.append(grant(ADMIN, POWER, PLUGS + RELAYS))
        self.tables.append(grant(ADMIN, ANNOUNCE, at_home(ROAMING)))
        self.tables.append(grant(ADMIN, ANNOUNCE, at_home(ASKING), ask=True))
        self.write()

    def write(self) -> None:
        plugs = (f'devices.{plug.partition("/")[2]}.command_topic = "{plug}"' for plug in PLUGS)
        own = f"""
            data_dir = "disk"
            time_zone = "Europe/Paris"
            [adapters.porch]
            type = "esphome"
            host = "127.0.0.1"
            port = {self.porch_port}
            key_file = "porch.key"
            [plugins.http]
            listen = "127.0.0.1:{self.http_port}"
            admin_token_file = "admin.token"
            requests_per_s = 100000
            [plugins.scripts]
            adapter = "home"
            folder = "scripts"
            [plugins.passes]
            code_length = 10
            retry_s = 3
            locks = [{{ target = "home/{LOCK}", slots = {list(range(1, 11))} }}]
            [adapters.plugs]
            type = "mqtt"
            url = "mqtt://127.0.0.1:{self.plugs_port}"
            username = "onceward"
            password_file = "plugs.password"
            client_id = "edition-{self.edition}"
        """
        lines = (*map(str.strip, own.splitlines()), *plugs, *self.passing, *self.tables)
        # A gateway that is starting must not find half a file.
        (draft := self.path.with_suffix(".draft")).write_text("\n".join(lines))
        draft.replace(self.path)
