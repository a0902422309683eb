"""supervisor.py RUN: a stand-in for the Supervisor's API, its proxy to Core and its ingress.

A test says how things stand in RUN/supervisor.json: the app's `token`, `ports` and `mqtt`, and
whether Core `is_running`. The cookie `ingress_session` is simply a user's id.
"""

import asyncio
import json
import sys
from pathlib import Path

import aiohttp
from aiohttp import web

RUN = Path(sys.argv[1])
ADDRESS, APP, CORE = "172.30.32.2", "http://172.30.33.1:8470", "http://127.0.0.1:8123"
HOP = {"content-length", "content-encoding", "transfer-encoding"}
CLIENT = web.AppKey("client", aiohttp.ClientSession)
routes = web.RouteTableDef()


def state(key):
    return json.loads((RUN / "supervisor.json").read_text())[key]


def own_token():
    return json.loads((RUN / "tokens.json").read_text())["owner"]


def check_token(request):
    if request.headers.get("Authorization") != f"Bearer {state('token')}":
        raise web.HTTPUnauthorized


def check_core():
    if not state("is_running"):
        raise web.HTTPBadGateway


async def relay(request, url, headers):
    sent = {"params": request.query, "headers": headers, "data": await request.read()}
    try:
        async with request.app[CLIENT].request(
            request.method, url, allow_redirects=False, skip_auto_headers={"Content-Type"}, **sent
        ) as answer:
            kept = [
                (name, text) for name, text in answer.headers.items() if name.lower() not in HOP
            ]
            return web.Response(status=answer.status, headers=kept, body=await answer.read())
    except aiohttp.ClientError:
        raise web.HTTPBadGateway from None


@routes.get("/addons/self/info")
async def info(request):
    check_token(request)
    return web.json_response({"result": "ok", "data": {"network": state("ports")}})


@routes.get("/services/mqtt")
async def mqtt(request):
    check_token(request)
    if not state("mqtt"):
        return web.json_response({"result": "error", "message": "Service not enabled"}, status=400)
    return web.json_response({"result": "ok", "data": state("mqtt")})


@routes.get("/core/api/websocket")
async def websocket(request):
    check_core()
    app = web.WebSocketResponse()
    await app.prepare(request)
    await app.send_json({"type": "auth_required"})
    if (await app.receive_json())["access_token"] != state("token"):
        await app.send_json({"type": "auth_invalid", "message": "Invalid access"})
        return app
    await app.send_json({"type": "auth_ok"})

    async def pour(source, sink):
        async for message in source:
            await sink.send_str(message.data)
        await sink.close()

    async with request.app[CLIENT].ws_connect(f"{CORE}/api/websocket", max_msg_size=0) as core:
        await core.receive_json()
        await core.send_json({"type": "auth", "access_token": own_token()})
        await core.receive_json()
        await asyncio.gather(pour(app, core), pour(core, app), return_exceptions=True)
    return app


@routes.route("*", "/core/api/{path:.*}")
async def rest(request):
    check_token(request)
    check_core()
    headers = {"Authorization": f"Bearer {own_token()}", "Content-Type": request.content_type}
    return await relay(request, f"{CORE}/api/{request.match_info['path']}", headers)


@routes.route("*", "/ingress/{token}/{path:.*}")
async def ingress(request):
    if "ingress_session" not in request.cookies:
        raise web.HTTPUnauthorized
    headers = {
        name: text
        for name, text in request.headers.items()
        if name.lower() not in HOP and not name.lower().startswith("x-remote-user-")
    }
    headers["X-Forwarded-For"] += f", {request.remote}"
    if user_id := request.cookies["ingress_session"]:
        headers["X-Remote-User-Id"] = user_id
    return await relay(request, f"{APP}/{request.match_info['path']}", headers)


async def client(app):
    connector = aiohttp.TCPConnector(local_addr=(ADDRESS, 0))
    jar = aiohttp.DummyCookieJar()
    async with aiohttp.ClientSession(connector=connector, cookie_jar=jar) as app[CLIENT]:
        yield


server = web.Application()
server.add_routes(routes)
server.cleanup_ctx.append(client)
web.run_app(server, host=ADDRESS, port=80)
