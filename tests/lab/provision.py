"""Create tokens and config entries through Home Assistant's public API; write tokens.json."""

import asyncio
import json
import sys
import time
from pathlib import Path

import aiohttp

BASE = "http://127.0.0.1:8123"
CLIENT = BASE + "/"


async def wait_port(port, seconds=120):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        try:
            (await asyncio.open_connection("127.0.0.1", port))[1].close()
            return
        except OSError:
            await asyncio.sleep(0.1)
    sys.exit(f"nothing listens on port {port}")


async def post(http, path, token=None, **kw):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    async with http.post(BASE + path, headers=headers, **kw) as r:
        if r.status != 200:
            sys.exit(f"{path}: {r.status} {await r.text()}")
        return await r.json()


async def command(http, token, **msg):
    async with http.ws_connect(BASE + "/api/websocket") as ws:
        await ws.receive_json()
        await ws.send_json({"type": "auth", "access_token": token})
        await ws.receive_json()
        await ws.send_json({"id": 1, **msg})
        reply = await ws.receive_json()
        if not reply["success"]:
            sys.exit(f"{msg['type']}: {reply}")
        return reply["result"]


async def long_lived(http, user):
    flow = await post(
        http,
        "/auth/login_flow",
        json={"client_id": CLIENT, "handler": ["homeassistant", None], "redirect_uri": CLIENT},
    )
    done = await post(
        http,
        f"/auth/login_flow/{flow['flow_id']}",
        json={"client_id": CLIENT, "username": user, "password": "lab-" + user},
    )
    short = await post(
        http,
        "/auth/token",
        data={"grant_type": "authorization_code", "code": done["result"], "client_id": CLIENT},
    )
    return await command(
        http,
        short["access_token"],
        type="auth/long_lived_access_token",
        client_name="lab",
        lifespan=3650,
    )


async def add_entry(http, token, domain, answers):
    flow = await post(http, "/api/config/config_entries/flow", token, json={"handler": domain})
    done = await post(
        http, f"/api/config/config_entries/flow/{flow['flow_id']}", token, json=answers
    )
    if done["type"] != "create_entry":
        sys.exit(f"{domain}: {done}")


async def main(out):
    await wait_port(8123)
    async with aiohttp.ClientSession() as http:
        if out.exists():
            owner = json.loads(out.read_text())["owner"]
        else:
            owner = await long_lived(http, "owner")
            made = await command(
                http, owner, type="config/auth/create", name="plain", group_ids=["system-users"]
            )
            await command(
                http,
                owner,
                type="config/auth_provider/homeassistant/create",
                user_id=made["user"]["id"],
                username="plain",
                password="lab-plain",
            )
            out.touch(0o600)
            out.write_text(json.dumps({"owner": owner, "plain": await long_lived(http, "plain")}))
        have = {e["domain"] for e in await command(http, owner, type="config_entries/get")}
        if "zwave_js" not in have and out.with_name("zwave.pid").exists():
            await wait_port(3000)
            await add_entry(http, owner, "zwave_js", {"url": "ws://127.0.0.1:3000"})
        if "matter" not in have and out.with_name("matter.pid").exists():
            await wait_port(5580)
            await add_entry(http, owner, "matter", {"url": "ws://127.0.0.1:5580/ws"})
        if "mqtt" not in have:
            await add_entry(
                http,
                owner,
                "mqtt",
                {
                    "broker": "127.0.0.1",
                    "port": 1883,
                    "other_settings": {"set_client_cert": False, "set_ca_cert": "off"},
                },
            )


asyncio.run(main(Path(sys.argv[1])))
