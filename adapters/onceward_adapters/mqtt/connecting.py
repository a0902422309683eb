"""Opening a connection to a broker, in the best version of MQTT that is allowed.

Each connection has a client of its own and a clean session, so it inherits no old message.
"""

import secrets
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Literal

import anyio

from onceward_adapters.mqtt.connection import Connection
from onceward_adapters.mqtt.errors import BrokerError, NoMqtt5
from onceward_adapters.mqtt.login import BrokerSettings

CONNECT_TIMEOUT_S = 8

Version = Literal["3.1.1", "5", "best"]


@asynccontextmanager
async def connect(
    settings: BrokerSettings,
    *,
    client_id: str = "",
    version: Version = "3.1.1",
    on_drop: Callable[[str], object] | None = None,
    will_topic: str | None = None,
) -> AsyncIterator[Connection]:
    """Connect once, or raise `BrokerError`. `best` is MQTT 5 if the broker has it.

    `on_drop` hears the topic of each incoming message that is past a limit. The broker
    publishes a message on `will_topic` when the connection ends, however it ends.
    """
    client_id = client_id or f"onceward{secrets.token_hex(7)}"
    try:
        connection = await _open(
            settings, client_id, "5" if version == "best" else version, on_drop, will_topic
        )
    except NoMqtt5:
        if version != "best":
            raise
        connection = await _open(settings, client_id, "3.1.1", on_drop, will_topic)
    try:
        yield connection
    finally:
        connection.close()


async def _open(
    settings: BrokerSettings,
    client_id: str,
    version: Literal["3.1.1", "5"],
    on_drop: Callable[[str], object] | None,
    will_topic: str | None,
) -> Connection:
    with anyio.move_on_after(CONNECT_TIMEOUT_S):
        connection = Connection(settings, client_id, version, on_drop, will_topic)
        await connection._open()
        return connection
    raise BrokerError(f"{settings.url} did not answer in {CONNECT_TIMEOUT_S} s. Check the broker.")
