"""A gateway with scripts above the virtual home, driven through its HTTP API."""

import itertools
import textwrap
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from onceward_conformance import VirtualHome
from tests.support.waiting import until
from tests.support.web import ADMIN_TOKEN, serving_config

EXAMPLE = (Path(__file__).parents[2] / "examples/scripts/guest_code.yaml").read_text()
CODE = "049381"
CODES = {"0.usercode": [CODE, "720416"]}

LAMP = "{action: light.turn_on, target: {entity_id: light.lamp}}"
PLUG = "{action: switch.turn_on, target: {entity_id: switch.plug}}"
FAN = "{action: fan.turn_off, target: {entity_id: fan.fan}}"


def sequence(*steps):
    return "sequence:\n" + "".join(f"  - {step}\n" for step in steps)


def publish(payload, topic="out"):
    return f"action: mqtt.publish\n    data:\n      topic: {topic}\n      payload: {payload}"


def set_code(code, slot=3):
    data = f"data:\n      code_slot: {slot}\n      usercode: {code}"
    return f"action: zwave_js.set_lock_usercode\n    target: {{entity_id: lock.node_2}}\n    {data}"


def configure(folder, adapter_table, extra="", listen="127.0.0.1:0"):
    (folder / "scripts").mkdir(exist_ok=True)
    (folder / "admin.token").write_text(ADMIN_TOKEN)
    config = folder / "gateway.toml"
    config.write_text(
        f'data_dir = "data"\ntime_zone = "Europe/Paris"\n{adapter_table}\n'
        f'[plugins.http]\nlisten = "{listen}"\nadmin_token_file = "admin.token"\n'
        f'[plugins.scripts]\nadapter = "home"\nfolder = "scripts"\n{textwrap.dedent(extra)}'
    )
    return config


def stored_bytes(folder):
    return b"".join(path.read_bytes() for path in (folder / "data").rglob("*") if path.is_file())


class Owner:
    _run_ids = itertools.count()

    def __init__(self, folder, admin):
        self.folder, self.admin = folder, admin

    def save(self, text, name="it"):
        (self.folder / "scripts" / f"{name}.yaml").write_bytes(text.encode())

    async def show(self, name="it"):
        answer = await self.admin.get(f"/v1/scripts/{name}")
        assert answer.status_code == 200, answer.text
        return answer.json()

    async def state(self, name="it"):
        return (await self.show(name))["state"]

    async def try_approving(self, name="it", allowed=None, **terms):
        digest = (await self.show(name))["snapshot_digest"] or ""
        body = {"snapshot_digest": digest, "callers": ["api:admin"], "allowed": allowed or {}}
        return await self.admin.post(f"/v1/scripts/{name}/approval", json=body | terms)

    async def approve(self, text=None, allowed=None, name="it", **terms):
        if text:
            self.save(text, name)
        answer = await self.try_approving(name, allowed, **terms)
        assert answer.status_code == 200, answer.text
        return answer.json()

    async def run(self, run_id=None, name="it", client=None):
        body = {"run_id": run_id or f"run-{next(self._run_ids)}"}
        answer = await (client or self.admin).post(f"/v1/scripts/{name}/runs", json=body)
        assert answer.status_code == 200, answer.text
        return answer.json()

    async def result(self, *arguments, **options):
        """The failure code of a run, or its stage if it has none."""
        run = await self.run(*arguments, **options)
        return run["failure_code"] or run["stage"]


@asynccontextmanager
async def opened(config, home=None, **options):
    async with serving_config(config, **options) as site:
        await until(lambda: site.host.providers["home"].ready)
        await site.host.write(lambda _: None)  # Grants take hold of their targets in a commit.
        owner = Owner(config.parent, site.admin)
        owner.site, owner.host, owner.home = site, site.host, home
        yield owner


@pytest.fixture
async def home():
    async with VirtualHome() as home:
        home.set_state("input_text.guest_code", CODE)
        yield home


@pytest.fixture
def config(tmp_path, home):
    return configure(tmp_path, home.adapter_table(tmp_path))


@pytest.fixture
async def owner(config, home):
    async with opened(config, home) as owner:
        yield owner
