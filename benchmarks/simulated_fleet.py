"""`python -m benchmarks.simulated_fleet CONFIG COUNT`: gateways that only keep a session alive.

Each enrols its own key, opens its own broker connection, and signs its handshake, fleet report and
heartbeats. It has no devices. A heartbeat that goes unanswered ends the whole program.
"""

import asyncio
import random
import secrets
import sys
import time
import uuid
from pathlib import Path
from urllib.parse import urlsplit

from onceward_cloud import Cloud, open_cloud
from onceward_plugins.cloudlink import wire
from onceward_plugins.cloudlink.handshake import hello_for
from onceward_plugins.cloudlink.wire.fleet import REPORT, REPORT_SCHEMA, GatewayKey
from onceward_plugins.cloudlink.wire.session import VERSION, Accepted, opening
from onceward_plugins.cloudlink.wire.signing import signed_uplink

_AT_ONCE = 16
_PATIENCE_S = 60
_CONNECT, _PUBLISH, _PUBACK, _SUBSCRIBE = 0x10, 0x32, 0x40, 0x82


class Link:
    """As much of MQTT 3.1.1 at QoS 1 as one question at a time needs.

    Thousands of full clients, each with its timers, would take the processor from what is measured.
    """

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, root: str):
        self._reader, self._writer, self._root = reader, writer, root

    async def open(self, client_id: str) -> None:
        self._write(_CONNECT, _text("MQTT") + b"\x04\x02\x00\x00" + _text(client_id))
        await self._read()
        self._write(_SUBSCRIBE, b"\x00\x01" + _text(self._root + "down/#") + b"\x01")
        await self._read()

    async def ask(self, message: wire.Members) -> tuple[wire.Message, wire.Members]:
        """Publish a message, and return the Cloud's next one."""
        topic, payload = wire.encode(message, self._root)
        self._write(_PUBLISH, _text(topic) + b"\x00\x01" + payload)
        async with asyncio.timeout(_PATIENCE_S):
            while (packet := await self._read())[0] != _PUBLISH:
                pass
        body = packet[1]
        end = 2 + int.from_bytes(body[:2])
        self._write(_PUBACK, body[end : end + 2])
        return wire.decode(body[end + 2 :], body[2:end].decode().removeprefix(self._root))

    def _write(self, kind: int, body: bytes) -> None:
        high, low = divmod(len(body), 128)
        self._writer.write(bytes([kind, low | 128, high] if high else [kind, low]) + body)

    async def _read(self) -> tuple[int, bytes]:
        kind, length = await self._reader.readexactly(2)
        if length >= 128:
            length += ((await self._reader.readexactly(1))[0] - 1) * 128
        return kind, await self._reader.readexactly(length)


def _text(text: str) -> bytes:
    return len(text).to_bytes(2) + text.encode()


async def _live(cloud: Cloud, name: str, turns: asyncio.Semaphore) -> None:
    async with turns:
        invitation = wire.Invitation.parse((await cloud.invite(name)).invitation)
        seed = secrets.token_bytes(32)
        key = GatewayKey.of(seed, invitation.gateway_id)
        joined = await cloud._enrol(wire.JoinRequest(secret=invitation.secret, key=key))
        signer, broker = wire.Signer(key.key_id, seed), urlsplit(joined.broker_url)
        streams = await asyncio.open_connection(broker.hostname, broker.port)
        link = Link(*streams, wire.topic_root(joined.prefix, joined.gateway_id))
        await link.open(joined.gateway_id)
        accepted = await _shake_hands(link, joined, signer)
        trusted = [invitation.offer_key_id]
        report = accepted.binding.message(
            REPORT, REPORT_SCHEMA, sequence="1", run_id=str(uuid.uuid4()), offer_key_ids=trusted
        )
        await link.ask({**report, "message_authentication": signer.sign(report)})
    interval_s = accepted.heartbeat_interval_ms / 1000
    await asyncio.sleep(random.uniform(0, interval_s))
    while True:
        now_ms = str(time.time_ns() // 1_000_000)
        beat = accepted.binding.message("heartbeat", observed_at_ms=now_ms, cursors=[])
        await link.ask({**beat, "message_authentication": signer.sign(signed_uplink(beat))})
        await asyncio.sleep(interval_s)


async def _shake_hands(link: Link, joined: wire.Enrolment, signer: wire.Signer) -> Accepted:
    request = {
        **opening("session-challenge-request"),
        "gateway_id": joined.gateway_id,
        "credential_binding": {"credential_id": joined.credential_id, "generation": "1"},
        "offered_protocol_versions": [VERSION],
        "client_nonce": secrets.token_urlsafe(32),
        "resume": [],
    }
    challenge, _ = await link.ask(request)
    assert isinstance(challenge, wire.Challenge)
    accepted, _ = await link.ask(hello_for(request, challenge, signer))
    assert isinstance(accepted, Accepted)
    return accepted


async def _main(config: Path, count: int) -> None:
    turns = asyncio.Semaphore(_AT_ONCE)
    async with open_cloud(config) as cloud, asyncio.TaskGroup() as tasks:
        for number in range(count):
            tasks.create_task(_live(cloud, f"simulated-{number}", turns))


if __name__ == "__main__":
    asyncio.run(_main(Path(sys.argv[1]), int(sys.argv[2])))
