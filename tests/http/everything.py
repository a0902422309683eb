"""A gateway with every built-in service enabled, between a virtual home and a reference Cloud."""

import time
from contextlib import AsyncExitStack, asynccontextmanager
from importlib.metadata import entry_points

from onceward_conformance import Broker, VirtualHome
from tests.cloudlink.schemas import checked_cloud
from tests.http.samples import grant
from tests.support.inbox import Inbox
from tests.support.waiting import until
from tests.support.web import ADMIN_TOKEN, serving_config

TABLES = """
[plugins.http]
listen = "127.0.0.1:0"
guest_listen = "127.0.0.1:0"
public_url = "https://guests.example"
admin_token_file = "admin.token"
requests_per_s = 10000
trusted_proxies = ["127.0.0.1"]

[plugins.scripts]
adapter = "home"
folder = "scripts"

[plugins.identity]
adapter = "home"

[plugins.events]

[plugins.bookings]

[plugins.mcp]

[plugins.passes]
locks = [{ target = "home/lock.node_2", slots = [8, 9, 10] }]
"""
SCRIPT = """
sequence:
  - action: light.turn_on
    target: {entity_id: light.lamp}
"""


@asynccontextmanager
async def everything(folder):
    """A `Site`, with `cloud` for the Cloud's view of it."""
    async with (
        Broker() as broker,
        VirtualHome() as home,
        checked_cloud(broker.url) as cloud,
        AsyncExitStack() as stack,
    ):
        inbox = stack.enter_context(Inbox())
        seen = cloud.enrol()
        (folder / "admin.token").write_text(ADMIN_TOKEN)
        (folder / "scripts").mkdir()
        (folder / "scripts/lamp.yaml").write_text(SCRIPT)
        config = folder / "gateway.toml"
        tables = (home.adapter_table(folder), seen.table(folder), inbox.table(folder), TABLES)
        config.write_text("\n".join((*tables, grant("api:admin"), grant("cloud:user-homeowner"))))
        for path in folder.glob("*.*"):
            path.chmod(0o600)
        async with serving_config(config, home) as site:
            running = {part.name for part in site.host.health().parts}
            # The app has no route, and would make every link lead to Home Assistant's machine.
            assert running | {"app"} >= {
                point.name
                for point in entry_points(group="onceward")
                if point.module.startswith("onceward_plugins.")
            }
            assert await site.host.ask("faults", dict) == {}
            await until(lambda: site.host.health().ready)
            site.cloud = seen
            yield site


async def populate(site):
    """Make one of each thing that a path can name, and return those names."""
    await site.admin.post("/identity/register/guest", json={"device_id": "hall"})
    (person,) = (await site.admin.get("/identity/presence")).json()["people"]
    made = await site.admin.post(
        "/v1/passes",
        json={
            "name": "A guest",
            "ends_at": time.strftime("%Y-%m-%d 12:00", time.gmtime(time.time() + 3 * 86_400)),
            "targets": ["home/light.lamp"],
        },
    )
    return {"person_id": person["id"], "pass_id": made.json()["id"], "name": "lamp"}
