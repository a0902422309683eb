"""`POST /mcp`: hands an authenticated request to the official SDK, and its tool calls to `Tools`.

The SDK keeps no session, checks no schema and knows no caller, so nothing is left to it but the
protocol. Every request passes the gateway's own guards first.
"""

import ipaddress
from collections.abc import Callable
from importlib.metadata import version
from typing import Any
from urllib.parse import urlsplit

import anyio
import msgspec
from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.datastructures import Headers
from starlette.types import Message

from onceward import Host
from onceward_plugins.http import Call, HttpError, Reply, Web
from onceward_plugins.mcp import descriptions
from onceward_plugins.mcp.settings import McpSettings
from onceward_plugins.mcp.tools import Client, Tools

_CLIENT = "onceward.client"


class Endpoint:
    """One stateless MCP server, shared by all callers."""

    def __init__(self, host: Host, web: Web, settings: Callable[[], McpSettings]) -> None:
        self._web = web
        self._settings = settings
        self._tools = Tools(host, web, settings)
        self._clients: set[Client] = set()
        self._running = anyio.Event()

    async def run(self) -> None:
        """Serve until cancelled."""
        server = Server(
            "onceward",
            version=version("onceward"),
            instructions=descriptions.INSTRUCTIONS,
            on_list_tools=_list_tools,
            on_call_tool=self._call_tool,
        )
        self._manager = StreamableHTTPSessionManager(server, stateless=True, json_response=True)
        async with self._manager.run():
            self._running.set()
            await anyio.sleep_forever()

    def end_waits(self) -> None:
        """Treat every client as gone, so that none acts on a later yes."""
        for client in self._clients:
            client.leave()

    async def post(self, call: Call, body: bytes) -> Reply[bytes]:
        """The Model Context Protocol, over its Streamable HTTP transport."""
        self._check_host_and_origin(call.request.headers)
        await self._running.wait()
        client = Client(call)
        self._clients.add(client)
        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(_notice_leaving, client)
                sent = await self._exchange(client, body)
                tasks.cancel_scope.cancel()
        finally:
            self._clients.remove(client)
            client.leave()
        return _as_reply(*sent)

    async def _exchange(self, client: Client, body: bytes) -> list[Message]:
        """Let the SDK answer a body that has been read already, and collect what it sends."""
        unread: list[Message] = [{"type": "http.request", "body": body}]
        sent: list[Message] = []

        async def receive() -> Message:
            if not unread:
                await anyio.sleep_forever()
            return unread.pop()

        async def send(message: Message) -> None:
            sent.append(message)

        scope = {**client.call.request.scope, _CLIENT: client}
        await self._manager.handle_request(scope, receive, send)
        return sent

    async def _call_tool(
        self, context: ServerRequestContext[Any], asked: types.CallToolRequestParams
    ) -> types.CallToolResult:
        assert context.request
        client = context.request.scope[_CLIENT]
        result = await self._tools.call(client, asked.name, asked.arguments or {})
        return types.CallToolResult(
            content=[types.TextContent(text=msgspec.json.encode(result.brief).decode())],
            structured_content=msgspec.json.decode(msgspec.json.encode(result.whole)),
            is_error=result.is_error,
        )

    def _check_host_and_origin(self, headers: Headers) -> None:
        """A web page must not reach it, whether under its own name or under a name that it owns."""
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        named = (*self._settings().allowed_hosts, _name(self._web.public_url or ""))
        name = _name(f"//{host}")
        if not (_is_local(name) or (name and name in map(str.lower, named))):
            detail = "The gateway is not known by this name. Add it to plugins.mcp.allowed_hosts."
            raise HttpError(421, "HOST_DENIED", detail)
        if origin is not None and origin.lower().partition("://")[2] != host:
            raise HttpError(403, "CSRF_REFUSED", "Another site sent this request.")


def _as_reply(start: Message, *rest: Message) -> Reply[bytes]:
    body = b"".join(each.get("body", b"") for each in rest)
    media_type = Headers(raw=start["headers"]).get("content-type", "text/plain")
    if start["status"] >= 400 and media_type.startswith("text/"):
        # The SDK refuses some headers in plain text, and the API's errors are all JSON.
        raise HttpError(start["status"], "INVALID_REQUEST", body.decode())
    return Reply(body, start["status"], media_type)


async def _list_tools(*_: object) -> types.ListToolsResult:
    return types.ListToolsResult(tools=[types.Tool(**each) for each in descriptions.TOOLS])


async def _notice_leaving(client: Client) -> None:
    while (await client.call.request.receive())["type"] != "http.disconnect":
        pass
    client.leave()


def _name(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""


def _is_local(name: str) -> bool:
    """Whether no stranger's name server can make this name lead to the gateway."""
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return name == "localhost" or name.endswith(".local")
    return True
