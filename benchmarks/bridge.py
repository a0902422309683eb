"""The plain bridge that the gateway is compared with: MQTT in, a Home Assistant call, MQTT out.

It checks nothing and stores nothing. It uses what was found fastest with these libraries: a bare
transport for each call in flight, no client around it, and no Nagle delay.
"""

import asyncio
import socket
import ssl
import sys
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

import aiomqtt
import httpx
import msgspec

ROOT = "bench/bridge"


class Job(msgspec.Struct):
    job_id: str
    action: str
    entity_id: str


async def serve(broker_url: str, home_url: str, token: str) -> None:
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    no_tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    idle: list[httpx.AsyncHTTPTransport] = []
    decode = msgspec.json.Decoder(Job).decode

    @cache
    def url(action: str) -> httpx.URL:
        return httpx.URL(f"{home_url}/api/services/switch/{action}")

    async def carry_out(job: Job) -> None:
        body = msgspec.json.encode({"entity_id": job.entity_id})
        request = httpx.Request("POST", url(job.action), headers=headers, content=body)
        transport = idle.pop() if idle else httpx.AsyncHTTPTransport(verify=no_tls, trust_env=False)
        response = await transport.handle_async_request(request)
        await response.aread()
        idle.append(transport)
        if response.status_code == 200:
            await client.publish(f"{ROOT}/reply", job.job_id, qos=1)

    broker = urlsplit(broker_url)
    client = aiomqtt.Client(
        broker.hostname or "",
        broker.port or 1883,
        max_inflight_messages=256,
        socket_options=[(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)],
    )
    client.pending_calls_threshold = sys.maxsize
    async with client, asyncio.TaskGroup() as tasks:
        await client.subscribe([(f"{ROOT}/job", 1), (f"{ROOT}/ack", 1)])
        print("ready", flush=True)
        async for message in client.messages:
            if message.topic.value.endswith("/job"):
                tasks.create_task(carry_out(decode(message.payload)))


if __name__ == "__main__":
    asyncio.run(serve(sys.argv[1], sys.argv[2], Path(sys.argv[3]).read_text()))
