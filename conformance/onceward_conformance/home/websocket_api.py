"""The virtual home's WebSocket API.

As in Home Assistant, ids must rise, calls run side by side, and a plain user may do less.
"""

import asyncio
from typing import Any

import msgspec

from onceward_conformance.home.actions import ActionError, descriptions
from onceward_conformance.home.entities import Json
from onceward_conformance.home.household import Household
from onceward_conformance.home.server import Cut, Socket

_ADMIN_COMMANDS = ("fire_event", "script/config", "zwave_js/invoke_cc_api")
_OPEN_EVENTS = frozenset(
    {"state_changed", "service_registered", "service_removed", "core_config_updated"}
    | {f"{registry}_registry_updated" for registry in ("entity", "device", "area")}
)


class Client:
    """Serves one WebSocket connection, from its sign-in to its last call."""

    def __init__(self, home: Household, socket: Socket) -> None:
        self._home = home
        self._socket = socket
        self._is_admin: bool | None = None
        self._last_id = 0
        self._subscriptions: dict[int, str | None] = {}
        self._calls: set[asyncio.Task[None]] = set()

    async def serve(self) -> None:
        self._socket.send({"type": "auth_required", "ha_version": self._home.version})
        self._home._listeners.append(self._forward)
        try:
            async for data in self._socket.messages():
                message = msgspec.json.decode(data, type=Json)
                if self._is_admin is None:
                    self._sign_in(message)
                else:
                    self._take(message)
            # A call goes on after its caller has left.
            await asyncio.gather(*self._calls)
        except msgspec.DecodeError:
            self._socket.close()
        finally:
            self._home._listeners.remove(self._forward)
            for call in self._calls:
                call.cancel()

    def _sign_in(self, message: Json) -> None:
        token = message.get("access_token")
        if token in (self._home.token, self._home.plain_token):
            self._is_admin = token == self._home.token
            self._socket.send({"type": "auth_ok", "ha_version": self._home.version})
        else:
            self._home.failed_logins += 1
            self._socket.send({"type": "auth_invalid", "message": "Invalid access token"})
            self._socket.close()

    def _take(self, message: Json) -> None:
        number, command = message.get("id"), message.get("type")
        try:
            if not isinstance(number, int) or number <= self._last_id:
                raise ActionError("id_reuse", "Identifier values have to increase.")
            self._last_id = number
            if command in _ADMIN_COMMANDS and not self._is_admin:
                raise ActionError("unauthorized", "Unauthorized")
            if command in self._home._failing:
                raise ActionError("unknown_error", "Unknown error")
            if command in ("call_service", "fire_event"):
                call = asyncio.create_task(self._act(message))
                self._calls.add(call)
                call.add_done_callback(self._calls.discard)
            elif command not in self._home._withheld:
                self._answer(number, self._read(number, message))
        except ActionError as error:
            self._refuse(number, error)

    async def _act(self, message: Json) -> None:
        result: Json = {"context": {"id": "virtual"}}
        try:
            if message["type"] == "fire_event":
                data = message.get("event_data", {})
                await self._home._fire_for_client(str(message.get("event_type")), data)
            else:
                name = f"{message.get('domain')}.{message.get('service')}"
                data = {**message.get("service_data", {}), **message.get("target", {})}
                response = await self._home._call_action(name, data, is_admin=bool(self._is_admin))
                if message.get("return_response"):
                    result["response"] = response
            self._answer(message["id"], result)
        except ActionError as error:
            self._refuse(message["id"], error)
        except Cut:
            self._socket.cut()

    def _read(self, number: int, message: Json) -> Any:
        home, command = self._home, str(message.get("type"))
        lists = {
            "get_states": home._states,
            "config/entity_registry/list": home._rows,
            "config/device_registry/list": home._devices,
            "config/area_registry/list": home._areas,
        }
        if command in lists:
            return list(lists[command].values())
        match command:
            case "supported_features":
                return None
            case "get_config":
                return {
                    "state": "NOT_RUNNING" if home.starting else "RUNNING",
                    "version": home.version,
                    "unit_system": {"temperature": "°C"},
                }
            case "auth/current_user":
                return {"is_admin": self._is_admin, "is_owner": self._is_admin}
            case "get_services":
                return descriptions()
            case "subscribe_events":
                return self._subscribe(number, message.get("event_type"))
            case "zwave_js/invoke_cc_api" if message.get("method_name") == "get":
                return home.lock._report(*message["parameters"])
            case "zwave_js/invoke_cc_api" if message.get("method_name") == "getUsersCount":
                return home.lock.slots
            case "zwave_js/node_capabilities":
                return {"0": [{"id": 99, "name": "User Code"}]}
            case "script/config":
                if message.get("entity_id") not in home._scripts.keys() & home._states.keys():
                    raise ActionError("not_found", "Entity not found")
                return {"config": home._scripts[message["entity_id"]]}
        raise ActionError("unknown_command", "Unknown command.")

    def _subscribe(self, number: int, event: str | None) -> None:
        if event not in _OPEN_EVENTS and not self._is_admin:
            raise ActionError("unauthorized", "Unauthorized")
        self._subscriptions[number] = event

    def _forward(self, event: str, data: Json) -> None:
        for number, wanted in self._subscriptions.items():
            if wanted in (None, event):
                body = {"event_type": event, "data": data}
                self._socket.send({"id": number, "type": "event", "event": body})

    def _answer(self, number: int, result: Any) -> None:
        self._socket.send({"id": number, "type": "result", "success": True, "result": result})

    def _refuse(self, number: Any, error: ActionError) -> None:
        reason = {"code": error.code, "message": str(error)}
        self._socket.send({"id": number, "type": "result", "success": False, "error": reason})
