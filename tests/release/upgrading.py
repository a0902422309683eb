"""A household on real peers, whose gateway is a process of whichever version is asked for."""

import os
import shutil
from contextlib import asynccontextmanager
from pathlib import Path

import anyio
import httpx

from onceward_conformance import ReferenceCloud
from tests.homeassistant.homes import real_home
from tests.support.processes import GatewayProcess
from tests.support.waiting import free_port, until

ADMIN = "the-admin-token-of-this-test"
POWER, POSITION = "device.power.set.v1", "cover.position.set.v1"
CONFIG = """
time_zone = "Europe/Paris"

[adapters.home]
type = "homeassistant"
url = "{url}"
token_file = "ha.token"

[plugins.http]
listen = "127.0.0.1:{port}"
admin_token_file = "admin.token"

[plugins.scripts]
adapter = "home"
folder = "scripts"

[plugins.identity]
adapter = "home"

[plugins.passes]
locks = [{{ target = "home/lock.node_2", slots = [8, 9] }}]

[plugins.cover]

{cloudlink}
[[grants]]
who = "api:tablet"
capability = "device.power.set.v1"
targets = ["home/light.lamp"]
max_uses = 1

[[grants]]
name = "twice"
who = "api:tablet"
capability = "device.power.set.v1"
targets = ["home/fan.fan"]
max_uses = 2
ends_at = "2999-01-31 18:00"

[[grants]]
who = "api:tablet"
capability = "device.power.set.v1"
targets = ["home/switch.plug"]

[[grants]]
who = "api:tablet"
capability = "cover.position.set.v1"
targets = ["home/cover.blind"]

[[grants]]
who = "cloud:user-homeowner"
capability = "device.power.set.v1"
targets = ["home/light.lamp"]

[[grants]]
who = "api:sitter"
capability = "device.power.set.v1"
targets = ["home/switch.plug"]
max_uses = 1

[[grants]]
who = "api:cleaner"
capability = "device.power.set.v1"
targets = ["home/switch.plug"]
max_uses = 2
"""


class Household:
    """`version` is `old` or `new`, the two installs that upgrade.sh makes."""

    def __init__(self, folder, home, cloud):
        self.folder, self.home, self.cloud = folder, home, cloud
        self.seen = cloud.enrol()
        self.config = folder / "gateway.toml"
        self.version = "old"
        self._installs = Path(os.environ["INSTALLS"])
        self._port = free_port()
        tables = CONFIG.format(url=home.url, port=self._port, cloudlink=self.seen.table(folder))
        self.config.write_text(tables)
        for name, secret in (("ha.token", home.token), ("admin.token", ADMIN)):
            (folder / name).touch(0o600)
            (folder / name).write_text(secret)
        shutil.copytree(self._installs / "source/examples/scripts", folder / "scripts")

    @property
    def _program(self):
        return self._installs / self.version / "bin/onceward"

    async def command(self, *arguments, status=0):
        """What it printed, or its complaint if it must fail."""
        done = await anyio.run_process([self._program, *arguments], cwd=self.folder, check=False)
        assert done.returncode == status, (done.stdout + done.stderr).decode()
        return (done.stderr if status else done.stdout).decode().strip()

    @asynccontextmanager
    async def running(self, killed=False):
        gateway, sessions = GatewayProcess(self.config, self._program), self.seen.sessions
        await anyio.to_thread.run_sync(gateway.start)
        try:
            url = f"http://127.0.0.1:{self._port}"
            async with httpx.AsyncClient(base_url=url, trust_env=False, timeout=30) as self._web:
                with anyio.fail_after(60):
                    await self.seen.ready("home/light.lamp", after=sessions)
                yield
            assert killed or await anyio.to_thread.run_sync(gateway.stop) == 0
            assert "Traceback" not in gateway.log
        finally:
            gateway.kill()

    async def request(self, method, path, token=ADMIN, **more):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return await self._web.request(method, path, headers=headers, **more)

    async def get(self, path):
        return (await self.request("GET", path)).raise_for_status().json()

    async def post(self, path, token=ADMIN, /, **body):
        return (await self.request("POST", path, token, json=body)).raise_for_status().json()

    async def job(self, token, job_id, entity_id):
        """Its failure code, or else its stage."""
        is_cover = entity_id.startswith("cover.")
        capability, arguments = (
            (POSITION, {"position": 40}) if is_cover else (POWER, {"value": True})
        )
        job = {"capability": capability, "target": f"home/{entity_id}", "arguments": arguments}
        receipt = await self.post("/v1/jobs", token, job_id=job_id, **job)
        return receipt.get("failure_code") or receipt["stage"]

    async def code_is(self, issued, state):
        async def reached():
            return (await self.get(f"/v1/passes/{issued['id']}"))["codes"][0]["state"] == state

        await until(reached, 60)

    @asynccontextmanager
    async def causing(self, *effects):
        """Hold that Home Assistant gets exactly these calls meanwhile."""
        before = len(await self.home.effects())
        yield
        since = (await self.home.effects())[before:]
        named = [(action, each if isinstance(each, str) else each[0]) for action, each, _ in since]
        assert named == list(effects)


@asynccontextmanager
async def household(lab, folder):
    async with (
        real_home(lab, late=("lock.node_2",)) as home,
        ReferenceCloud(lab.broker_url, requests_per_minute=None) as cloud,
    ):
        try:
            yield Household(folder, home, cloud)
        finally:
            if lab.state("switch.kettle"):
                await home.rename("switch.kettle", "switch.plug")
