"""The reference Cloud as a process of its own, for `onceward conformance cloud` and `offer`.

It serves one gateway. Commands reach it by a socket in its folder.
"""

import secrets
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import anyio
import msgspec
from anyio.abc import SocketStream
from anyio.streams.buffered import BufferedByteReceiveStream
from msgspec import Struct

from onceward import OncewardError, Refusal, read_text
from onceward_adapters.mqtt import BrokerSettings
from onceward_conformance.cloud.enrolled import Enrolled
from onceward_conformance.cloud.reference import ReferenceCloud
from onceward_plugins.cloudlink.wire import MAX_MESSAGE_BYTES, POWER, key_bytes

WAIT_S = 45
_REPORT_S = 2
"""How long a gateway that has a session may take to report a target."""
_SOCKET = "cloud.sock"


class Order(Struct, frozen=True, kw_only=True):
    """The offer that a command asks the running Cloud to send."""

    capability: str
    target: str
    arguments: dict[str, Any]
    subject: str


async def serve(folder: Path, broker: BrokerSettings, say: Callable[[str], object]) -> None:
    """Keys and the gateway's id follow from `cloud.key`, so the table stays good across starts."""
    seed = _seed(folder)
    async with ReferenceCloud(broker, seed=seed) as cloud:
        gateway = cloud.enrol(str(uuid.UUID(bytes=cloud._terms.derive("id")[:16], version=4)))
        table = gateway.table(folder, key_file=folder.absolute() / "gateway.key")
        async with await anyio.create_unix_listener(folder / _SOCKET, mode=0o600) as listener:
            say(f"# The Cloud is up. Put this in the gateway's configuration:\n\n{table}")
            await listener.serve(lambda client: _answer(gateway, client))


async def order(folder: Path, wanted: Order) -> dict[str, Any]:
    """Have the running Cloud send an offer. Returns its receipt."""
    try:
        async with await anyio.connect_unix(folder / _SOCKET) as stream:
            await stream.send(msgspec.json.encode(wanted) + b"\n")
            answer: dict[str, Any] | str = msgspec.json.decode(await _line(stream))
    except (OSError, anyio.IncompleteRead, anyio.BrokenResourceError):
        raise OncewardError(
            f"No Cloud answers in {folder}. Start one: onceward conformance cloud {folder}"
        ) from None
    if isinstance(answer, str):
        raise OncewardError(answer)
    return answer


def _seed(folder: Path) -> bytes:
    path = folder / "cloud.key"
    if not path.exists():
        folder.mkdir(0o700, parents=True, exist_ok=True)
        path.touch(0o600)
        path.write_text(secrets.token_urlsafe(32) + "\n")
    return key_bytes(read_text(path, 1024).strip())


async def _line(stream: SocketStream) -> bytes:
    return await BufferedByteReceiveStream(stream).receive_until(b"\n", MAX_MESSAGE_BYTES)


async def _answer(gateway: Enrolled, client: SocketStream) -> None:
    gone = anyio.IncompleteRead, anyio.DelimiterNotFound, anyio.BrokenResourceError
    with suppress(*gone, msgspec.DecodeError):
        async with client:
            wanted = msgspec.json.decode(await _line(client), type=Order)
            await client.send(msgspec.json.encode(await _carry_out(gateway, wanted)) + b"\n")


async def _carry_out(gateway: Enrolled, wanted: Order) -> dict[str, Any] | str:
    target, arguments = wanted.target, wanted.arguments
    problem = "No gateway has opened a session. Check that it runs, and has this Cloud's table."
    with anyio.move_on_after(WAIT_S):
        await gateway.ready()
        with anyio.move_on_after(_REPORT_S) as reporting:
            await gateway.ready(target)
        if reporting.cancelled_caught:
            return f"The gateway does not expose {target}. Check the name, its grants and `expose`."
        try:
            if wanted.capability == POWER:
                offer = gateway.power(target, False, subject=wanted.subject)
                offer._intent["arguments"] = arguments
            else:
                offer = gateway.action(wanted.capability, target, arguments, subject=wanted.subject)
            problem = "No receipt came. `onceward cloudlink status` shows what was refused."
            receipt = await gateway.run(offer)
        except Refusal as refusal:
            return f"{refusal.detail} Check `control` and `offer_capabilities` in the gateway."
        return {
            "job_id": receipt.job_id,
            "stage": receipt.stage,
            "failure_code": receipt.failure_code or None,
            "physical_outcome": receipt.physical_outcome,
        }
    return problem
