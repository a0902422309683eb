"""Write a small data folder with every plugin and only test keys, as data/NAME beside this file.

`expected.json` holds what the gateway then answered, and the secrets that it had handed out.
"""

import json
import shutil
import sys
import tempfile
import time
from contextlib import asynccontextmanager
from pathlib import Path

import anyio

from onceward_conformance import Broker, ReferenceCloud, VirtualHome
from tests.core.rig import LAMP, PLUG, POWER, START_MS, grant
from tests.http.everything import SCRIPT, TABLES
from tests.support.esphome_device import Device
from tests.support.waiting import until
from tests.support.web import ADMIN_TOKEN, serving_config

FOLDERS = Path(__file__).with_name("data")
JOB = {"job_id": "old", "capability": POWER, "target": LAMP, "arguments": {"value": True}}
PHOTO = b"\x89PNG\r\n\x1a\n" + bytes(24)
ANSWERS = (
    "/v1/jobs/old",
    "/v1/passes",
    "/v1/scripts/lamp",
    "/v1/timeline?limit=200",
    "/identity/people",
    "/identity/visits",
    "/identity/device-access/events",
)
ADAPTERS = """
[adapters.porch]
type = "esphome"
host = "127.0.0.1"
port = {port}
plaintext = true

[adapters.plugs]
type = "mqtt"
url = "{url}"
devices.heater = {{ preset = "tasmota", topic = "heater" }}

[plugins.events.devices.porch.routes.ring]
capability = "device.power.set.v1"
target = "plugs/heater"
arguments = {{ value = true }}
"""


@asynccontextmanager
async def household(folder, now_ms, lock_codes=(), plugins=None):
    """The same peers each time, around the data folder in `folder`, with the clock at `now_ms`."""
    offset_ms = now_ms - time.time_ns() // 10**6
    async with (
        Broker() as broker,
        VirtualHome() as home,
        Device() as device,
        ReferenceCloud(broker.url, seed=b"test keys only") as cloud,
    ):
        cloud._terms.clock_offset_ms, wire = offset_ms, []
        cloud.relay = lambda _, payload, carry: wire.append(payload) or carry()
        seen = cloud.enrol("33333333-3333-4333-8333-333333333333")
        home.lock.codes.update(lock_codes)
        home.add("device_tracker.pble_phone", "home", platform="private_ble_device")
        (folder / "admin.token").write_text(ADMIN_TOKEN)
        (folder / "scripts").mkdir()
        (folder / "scripts/lamp.yaml").write_text(SCRIPT)
        tables = (
            'time_zone = "UTC"',
            home.adapter_table(folder),
            seen.table(folder),
            TABLES,
            *(f"[plugins.{name}]" for name in plugins or ()),
            ADAPTERS.format(port=device.port, url=broker.url),
            grant(LAMP, who="api:admin", more="max_uses = 1"),
            grant(LAMP, who="cloud:user-homeowner"),
        )
        (folder / "gateway.toml").write_text("\n".join(tables))
        async with serving_config(
            folder / "gateway.toml",
            home,
            plugins=plugins,
            wall_ms=lambda: time.time_ns() // 10**6 + offset_ms,
        ) as site:
            await until(lambda: all(part.ready for part in site.host.health().parts))
            site.cloud, site.seen, site.device, site.wire = cloud, seen, device, wire
            site.broker = broker
            yield site


async def answers(site):
    found = {path: (await site.admin.get(path)).raise_for_status().json() for path in ANSWERS}
    link = await site.host.ask("cloudlink.status", dict)
    return found | {
        "paused": link["paused"],
        "jobs": await site.host.ask("jobs", list, limit=100),
        "tokens": await site.host.ask("tokens.list", list),
    }


async def live_a_little(site):
    async def post(path, **body):
        return (await site.admin.post(path, json=body)).raise_for_status().json()

    await post("/v1/jobs", **JOB)
    await post("/v1/jobs", **JOB | {"job_id": "refused", "target": PLUG})
    await until(lambda: site.device.listeners)
    site.device.send_event("esphome.ring")
    await until(lambda: site.host.history.receipts(caller="device:porch"))

    script = (await site.admin.get("/v1/scripts/lamp")).json()
    terms = {"snapshot_digest": script["snapshot_digest"], "callers": ["api:admin"], "allowed": {}}
    await post("/v1/scripts/lamp/approval", **terms)
    await post("/v1/scripts/lamp/runs", run_id="old-run")

    order = {"name": "A guest", "ends_at": "2027-01-20", "targets": [PLUG]}
    issued = await post("/v1/passes", **order, locks=["home/lock.node_2"])

    async def code_is_set():
        return (await site.admin.get("/v1/passes")).json()["passes"][0]["codes"][0][
            "state"
        ] == "set"

    await until(code_is_set)
    site.home.press_keypad(8)

    photo = (await site.admin.post("/identity/register/photo", content=PHOTO)).json()
    person = await post("/identity/register", name="A resident", photo_id=photo["photo_id"])
    path = f"/identity/people/{person['person_id']}"
    await post(f"{path}/device-grants", entity_id="fan.fan")
    await site.admin.get("/identity/device-access?person_id=1&entity_id=fan.fan")
    token = (await post(f"{path}/credentials"))["token"]

    # The Cloud never hears of this job, so its receipt stays in the outbox.
    await site.seen.ready(LAMP)
    site.cloud.relay = lambda topic, _, carry: "/up/" in topic or carry()
    offer = site.seen.power(LAMP, False)
    site.seen.send(offer)

    async def receipt_waits():
        return (await site.host.ask("cloudlink.status", dict))["pending_receipts"]

    await until(receipt_waits)
    await site.host.ask("cloudlink.pause", dict, paused=True, by="command")
    return {"link": issued["link"], "code": issued["code"], "token": token, "offer": offer.job_id}


async def write(name):
    with tempfile.TemporaryDirectory() as scratch:
        async with household(Path(scratch), START_MS) as site:
            expected = {"handed_out": await live_a_little(site), "answers": await answers(site)}
        shutil.copytree(Path(scratch, "data"), FOLDERS / name / "data")
    (FOLDERS / name / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")


if __name__ == "__main__":
    anyio.run(write, sys.argv[1])
