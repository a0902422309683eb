"""The official SDK's client, with a bearer token."""

from contextlib import asynccontextmanager

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

POWER, DIM, LOCK = "device.power.set.v1", "light.brightness.set.v1", "lock.state.set.v1"


@asynccontextmanager
async def assistant(url, token, **options):
    headers = {"Authorization": f"Bearer {token}"}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=60, trust_env=False, verify=False) as http,
        Client(streamable_http_client(f"{url}/mcp", http_client=http), **options) as client,
    ):
        yield client
