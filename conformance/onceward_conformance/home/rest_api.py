"""The virtual home's REST API.

It keeps Home Assistant's statuses, and its habit of answering 200 to a call that did nothing.
"""

import msgspec

from onceward_conformance.home.actions import ActionError
from onceward_conformance.home.entities import Json
from onceward_conformance.home.household import Household
from onceward_conformance.home.server import Request, Response

_NOT_FOUND = Response(404, b"404: Not Found")


async def answer(home: Household, request: Request) -> Response:
    token = request.authorization.removeprefix("Bearer ")
    try:
        if token not in (home.token, home.plain_token):
            raise ActionError("unauthorized", "Unauthorized")
        route = request.path.split("/")[1:]
        if request.method == "GET":
            return _get(home, route)
        data = msgspec.json.decode(request.body or b"{}", type=Json)
        return await _post(home, route, data, request.query, is_admin=token == home.token)
    except msgspec.DecodeError:
        return _json({"message": "Data should be valid JSON."}, 400)
    except ActionError as error:
        if str(error) == "Unauthorized":
            home.failed_logins += 1
            return Response(401, b"401: Unauthorized")
        if error.code in ("invalid_format", "not_found"):
            return Response(400, b"400: Bad Request")
        return _json({"message": str(error)}, 500 if error.code == "home_assistant_error" else 400)


def _get(home: Household, route: list[str]) -> Response:
    match route:
        case ["api", ""]:
            return _json({"message": "API running."})
        case ["api", "core", "state"]:
            return _json({"state": "NOT_RUNNING" if home.starting else "RUNNING"})
        case ["api", "states"]:
            return _json(list(home._states.values()))
        case ["api", "states", entity_id] if entity_id in home._states:
            return _json(home._states[entity_id])
    return _NOT_FOUND


async def _post(
    home: Household, route: list[str], data: Json, query: str, *, is_admin: bool
) -> Response:
    match route:
        case ["api", "services", domain, service]:
            response = await home._call_action(f"{domain}.{service}", data, is_admin=is_admin)
            if "return_response" in query:
                return _json({"changed_states": [], "service_response": response})
            return _json([])
        case ["api", "template" | "events", *_] if not is_admin:
            raise ActionError("unauthorized", "Unauthorized")
        case ["api", "template"]:
            return Response(200, home._render(str(data.get("template"))).encode())
        case ["api", "events", event]:
            await home._fire_for_client(event, data)
            return _json({"message": f"Event {event} fired."})
    return _NOT_FOUND


def _json(value: object, status: int = 200) -> Response:
    return Response(status, msgspec.json.encode(value), "application/json")
