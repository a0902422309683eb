"""A Cloud and the homes that join it, set up by the commands that people use."""

import json
import secrets
from contextlib import AsyncExitStack, asynccontextmanager

import anyio
import httpx
import psycopg

from onceward import edit_config, open_gateway
from onceward_cloud import open_cloud
from onceward_conformance import VirtualHome
from tests.cloudlink.bench import command
from tests.support.waiting import free_port, until

POWER = "device.power.set.v1"
LAMP = "home/light.lamp"
POSTGRESQL = "postgresql://postgres@127.0.0.1"


def grant(who="cloud:admin", capability=POWER, target=LAMP):
    return f'\n[[grants]]\nwho = "{who}"\ncapability = "{capability}"\ntargets = ["{target}"]\n'


def new_database():
    name = f"cloud_{secrets.token_hex(4)}"
    with psycopg.connect(POSTGRESQL, autocommit=True) as server:
        server.execute(f"CREATE DATABASE {name}")
    return f"{POSTGRESQL}/{name}"


async def succeeds(*arguments):
    result = await command(*arguments)
    assert result.exit_code == 0, (result.output, result.exception)
    return result.stdout


class Home:
    """A gateway's folder, and the virtual home that counts its effects."""

    def __init__(self, folder, devices, grants):
        folder.mkdir()
        self.folder, self.devices, self.config = folder, devices, folder / "gateway.toml"
        self.config.write_text(devices.adapter_table(folder) + grants)

    async def join(self, invitation, *options):
        return await command("cloudlink", "join", invitation, *options, "-c", self.config)

    def hurry(self):
        quick = {"handshake_retry_s": 0.3, "resend_s": 0.2, "coalesce_s": 0.01}
        edit_config(self.config, {"plugins.cloudlink": quick})

    def running(self):
        return open_gateway(self.config)

    async def status(self):
        return json.loads(await succeeds("cloudlink", "status", "--json", "-c", self.config))


class Site:
    """A Cloud's folder. `cloud` is its Python API, and `api` its HTTP API as the administrator."""

    def __init__(self, folder, stack):
        self.folder, self.stack = folder, stack
        self.config = folder / "cloud/cloud.toml"
        self.address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{self.address}"

    async def init(self, *options, **settings):
        await succeeds("cloud", "init", self.config.parent, "--listen", self.address, *options)
        lines = "".join(f"{key} = {value}\n" for key, value in {"shards": 2, **settings}.items())
        self.config.write_text(lines + self.config.read_text())
        self.token = self.config.with_name("admin.token").read_text().strip()
        self.api = await self.client(self.token)
        self.cloud = await self.stack.enter_async_context(open_cloud(self.config))

    async def client(self, token, url=None):
        headers = {"authorization": f"Bearer {token}", "connection": "close"}
        client = httpx.AsyncClient(
            base_url=url or self.url, headers=headers, trust_env=False, timeout=60, verify=False
        )
        return await self.stack.enter_async_context(client)

    def worker(self, listen=None):
        return open_cloud(self.config, serving=True, listen=listen)

    async def run(self, *arguments):
        return await succeeds("cloud", *arguments, "-c", self.config)

    async def new_home(self, name, grants=None):
        devices = await self.stack.enter_async_context(VirtualHome())
        return Home(self.folder / name, devices, grants or grant())

    async def enrol(self, name="flat", *options, grants=None):
        home = await self.new_home(name, grants)
        invited = await self.cloud.invite(name)
        result = await home.join(invited.invitation, "--control", *options)
        assert result.exit_code == 0, (result.output, result.exception)
        home.hurry()
        return home

    @asynccontextmanager
    async def online(self, home):
        async with home.running() as host:
            await self.ready(home.folder.name)
            yield host

    async def ready(self, name="flat"):
        async def reported():
            targets = await self.cloud.targets(name)
            return targets and all(each.current for each in targets)

        await until(reported)

    async def becomes(self, name="flat", **wanted):
        async def reached():
            gateway = await self.cloud.gateway(name)
            return all(getattr(gateway, field) == value for field, value in wanted.items())

        await until(reached)

    async def post(self, job_id, name="flat", api=None, **changes):
        job = {"job_id": job_id, "capability": POWER, "target": LAMP, "arguments": {"value": True}}
        return await (api or self.api).post(f"/v1/gateways/{name}/jobs", json=job | changes)

    async def outcome(self, job_id, name="flat", api=None, **changes):
        """The status, and the failure code or else the stage."""
        response = await self.post(job_id, name, api, **changes)
        return response.status_code, response.json()["failure_code"] or response.json()["stage"]

    async def kinds(self):
        return [entry.kind for entry in reversed(await self.cloud.record())]


ACCEPTED = 200, "provider-accepted"


@asynccontextmanager
async def founded(folder, *options, **settings):
    async with AsyncExitStack() as stack:
        site = Site(folder, stack)
        await site.init(*options, **settings)
        yield site


@asynccontextmanager
async def sending(site, *names):
    """Send jobs all the while. Yields the list of their outcomes."""
    outcomes, is_over = [], False

    async def keep_sending(name):
        while not is_over:
            outcomes.append(await site.outcome(secrets.token_hex(8), name))

    async with anyio.create_task_group() as tasks:
        for name in names:
            tasks.start_soon(keep_sending, name)
        yield outcomes
        count = len(outcomes)
        await until(lambda: len(outcomes) > count + len(names))
        is_over = True
