import re
from functools import partial

import anyio.to_thread
from click.testing import CliRunner

from onceward import Service, hookimpl
from onceward.cli.main import main
from onceward_plugins.http import Web
from tests.support.web import serving

JOB = {
    "job_id": "job-1",
    "capability": "device.power.set.v1",
    "target": "home/light.lamp",
    "arguments": {"value": True},
}


def grant(who):
    return (
        f'[[grants]]\nwho = "{who}"\ncapability = "device.power.set.v1"\n'
        'targets = ["home/light.lamp"]\n'
    )


async def run_command(folder, *words, **options):
    words = [*words, "-c", str(folder / "gateway.toml")]
    return await anyio.to_thread.run_sync(
        partial(CliRunner().invoke, main, words, catch_exceptions=False, **options)
    )


async def sign_in(site, token):
    """A client that holds a session cookie, and no token."""
    client = site.connect()
    answer = await client.post("/sign-in", data={"token": token})
    assert answer.status_code == 303, answer.text
    return client


async def csrf_of(client):
    page = await client.get("/jobs")
    return re.search(r'name="csrf" content="(\w+)"', page.text)[1]


class Plugin:
    """A stranger's plugin, enabled by `[plugins.extra]`, that calls `add(web)`."""

    onceward_api = 1

    def __init__(self, add):
        self._add = add

    @hookimpl
    def register_service(self):
        add = self._add

        class Extra(Service):
            needs = ("http",)

            def __init__(self, host, settings):
                super().__init__(host, settings)
                add(host.need(Web))

            def gauges(self):
                return {"oldest_seconds": 2.5}

        return Extra


def serving_routes(folder, add, **options):
    return serving(folder, "[plugins.extra]\n", plugins={"extra": Plugin(add)}, **options)
