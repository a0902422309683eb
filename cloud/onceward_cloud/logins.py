"""Gateways' logins at a Mosquitto that has the dynamic security plugin.

Each login may use only its own gateway's topics, in its own direction. Every order can be repeated.
"""

import secrets
from contextlib import suppress
from typing import Any

import anyio
import msgspec

from onceward_adapters.mqtt import BrokerError
from onceward_cloud.keys import Keys
from onceward_cloud.outlet import Outlet, broker_unavailable
from onceward_cloud.settings import Broker
from onceward_plugins.cloudlink.wire import topic_root

_ORDERS = "$CONTROL/dynamic-security/v1"
_ANSWER_S = 10


class _Response(msgspec.Struct, rename="camel"):
    correlation_data: str = ""
    error: str = ""
    data: dict[str, Any] = {}


class _Responses(msgspec.Struct):
    responses: list[_Response]


class Logins:
    """Makes and deletes logins. Without `dynamic_security` it does nothing."""

    def __init__(self, broker: Broker, keys: Keys, outlet: Outlet) -> None:
        self._broker = broker
        self._keys = keys
        self._outlet = outlet
        self._awaited: dict[str, anyio.Event] = {}
        self._answers: dict[str, _Response] = {}
        if broker.dynamic_security:
            outlet.listeners[f"{_ORDERS}/response"] = self._hear

    async def admit_cloud(self) -> None:
        """Give the Cloud's own login its topics, which the broker's administrator lacks."""
        if not self._broker.dynamic_security:
            return
        username, role = self._broker.username, f"cloud-{self._broker.prefix}"
        own = await self._order("getClient", username=username)
        if role not in [each["rolename"] for each in own.get("client", {}).get("roles", ())]:
            root = topic_root(f"{self._broker.prefix}/+", "+")
            await self._create_role(role, sends=f"{root}down/#", receives=f"{root}up/#")
            await self._order("addClientRole", username=username, rolename=role)

    async def create(self, gateway_id: str, shard: int) -> str | None:
        """Make a login that is named after the gateway, and return its password."""
        if not self._broker.dynamic_security:
            return None
        root = topic_root(self._broker.prefix_of(shard), gateway_id)
        password = self._keys.secret("broker password", gateway_id)
        await self._create_role(gateway_id, sends=f"{root}up/#", receives=f"{root}down/#")
        await self._order(
            "createClient",
            done_if="already exists",
            username=gateway_id,
            password=password,
            clientid=f"onceward-{gateway_id}",
            roles=[{"rolename": gateway_id}],
        )
        return password

    async def delete(self, gateway_id: str) -> None:
        """Delete a gateway's login, which also disconnects it."""
        if self._broker.dynamic_security:
            await self._order("deleteClient", done_if="not found", username=gateway_id)
            await self._order("deleteRole", done_if="not found", rolename=gateway_id)

    async def _create_role(self, name: str, *, sends: str, receives: str) -> None:
        topics = {
            "publishClientSend": sends,
            "subscribePattern": receives,
            "publishClientReceive": receives,
        }
        acls = [{"acltype": kind, "topic": topic, "allow": True} for kind, topic in topics.items()]
        await self._order("createRole", done_if="already exists", rolename=name, acls=acls)

    async def _order(self, command: str, done_if: str = "", **members: Any) -> dict[str, Any]:
        connection, reference = await self._outlet.open(), secrets.token_hex(8)
        order = {"command": command, "correlationData": reference, **members}
        answered = self._awaited[reference] = anyio.Event()
        try:
            with anyio.move_on_after(_ANSWER_S):
                await connection.publish(_ORDERS, msgspec.json.encode({"commands": [order]}))
                await answered.wait()
        except BrokerError as error:
            raise broker_unavailable(error) from None
        finally:
            del self._awaited[reference]
            response = self._answers.pop(reference, None)
        if response is None:
            raise broker_unavailable(
                "Its dynamic security plugin does not answer. Check that it is loaded, and that "
                "username is its administrator."
            )
        if response.error and not (done_if and done_if in response.error):
            raise broker_unavailable(f"It answers {command} with: {response.error}.")
        return response.data

    def _hear(self, payload: bytes) -> None:
        with suppress(msgspec.DecodeError):
            for response in msgspec.json.decode(payload, type=_Responses).responses:
                if answered := self._awaited.get(response.correlation_data):
                    self._answers[response.correlation_data] = response
                    answered.set()
