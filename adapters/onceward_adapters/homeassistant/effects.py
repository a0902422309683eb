"""One effect on either transport, and an honest account of its answer.

Only a refusal that comes before an action runs is `rejected`. An integration's error is `unknown`:
a lock has stored a code and then failed to acknowledge it.
"""

import re
from typing import Any

import msgspec

from onceward import Operation, Outcome, Target
from onceward_adapters.homeassistant import wire
from onceward_adapters.homeassistant.actions import RESPONDING
from onceward_adapters.homeassistant.boundary import FIRE, PUBLISH
from onceward_adapters.homeassistant.late_refusals import REFUSES_LATE
from onceward_adapters.homeassistant.rest import NoAnswer, NotSent, Reply, Rest
from onceward_adapters.homeassistant.websocket import WebSocket

_NO_RIGHT = "Home Assistant does not let the token's user do this."
_UNAUTHORIZED = Outcome.rejected(_NO_RIGHT, "PROVIDER_UNAUTHORIZED")
_NOT_SENT = Outcome.not_sent("Home Assistant could not be reached.")
_CUT = Outcome.unknown("The connection was lost before Home Assistant answered.")
_ACCEPTED = Outcome.accepted("Home Assistant accepted the call.")

_REFUSED_STATUSES = (403, 404, 405, 413, 415, 429)
_PROXY_FAILURES = (502, 504)
_REFUSED_CODES = ("not_found", "unknown_command", "id_reuse")
# A driver's error may quote a code, also in hex, where the pipeline would not recognise it.
_NUMBERS = re.compile(r"\b(0x)?(?=[a-f]*\d)[0-9a-f]{4,}\b", re.IGNORECASE)


async def over_rest(rest: Rest, target: Target, operation: Operation) -> Outcome:
    """Send an operation once over REST, and judge the reply."""
    if operation.name == FIRE:
        path, data = f"/events/{operation.data['event']}", operation.data.get("data", {})
    else:
        path, data = f"/services/{operation.name.replace('.', '/')}", _addressed(target, operation)
        path += "?return_response" * (operation.name in RESPONDING)
    try:
        return _judge_reply(await rest.request("POST", path, data), target, operation)
    except NotSent:
        return _NOT_SENT
    except NoAnswer:
        return _CUT


async def over_websocket(socket: WebSocket, target: Target, operation: Operation) -> Outcome:
    """Send an operation once over the WebSocket, and judge the answer."""
    if not socket.is_open:
        return _NOT_SENT
    if operation.name == FIRE:
        command = {
            "type": "fire_event",
            "event_type": operation.data["event"],
            "event_data": operation.data.get("data", {}),
        }
    else:
        data = _addressed(target, operation)
        command = call_command(operation.name, data, responds=operation.name in RESPONDING)
    answer = await socket.ask(command)
    return _judge_answer(answer, target) if answer else _CUT


def call_command(action: str, data: dict[str, Any], *, responds: bool = False) -> dict[str, Any]:
    """The WebSocket command that calls an action."""
    domain, _, service = action.partition(".")
    command = {"type": "call_service", "domain": domain, "service": service, "service_data": data}
    return {**command, "return_response": True} if responds else command


def is_unauthorized(answer: wire.Message) -> bool:
    """A refused command has a code of its own. A refused action has only these words."""
    return bool(answer.error.code == "unauthorized" or answer.error.message == "Unauthorized")


def lacked_a_right(outcome: Outcome) -> bool:
    """Whether an effect ended as it did because the token's user may not do it."""
    return outcome in (_UNAUTHORIZED, _in_part(_UNAUTHORIZED))


def _addressed(target: Target, operation: Operation) -> dict[str, Any]:
    if operation.name == PUBLISH:
        return operation.data
    return {**operation.data, "entity_id": target.name}


def _judge_reply(reply: Reply, target: Target, operation: Operation) -> Outcome:
    if reply.status == 200:
        # A proxy's sign-in page is a 200 too.
        if reply.body.startswith(_opening(operation)):
            return _ACCEPTED
        return Outcome.unknown("The answer was 200, but not in Home Assistant's form.")
    if reply.status == 401:
        return _refused(target, _UNAUTHORIZED)
    if reply.status in _PROXY_FAILURES:
        return Outcome.unknown(
            f"A proxy answered {reply.status}, before or after it passed the call on."
        )
    try:
        message = msgspec.json.decode(reply.body, type=wire.Error).message
    except (ValueError, RecursionError):
        message = ""
    detail = _quote(f"Home Assistant answered {reply.status}", message)
    if reply.status == 400:
        return _invalid(target, detail)
    return (Outcome.rejected if reply.status in _REFUSED_STATUSES else Outcome.unknown)(detail)


def _opening(operation: Operation) -> bytes:
    if operation.name in RESPONDING:
        return b'{"changed_states"'
    return b"{" if operation.name == FIRE else b"["


def _judge_answer(answer: wire.Message, target: Target) -> Outcome:
    if answer.success:
        return _ACCEPTED
    if is_unauthorized(answer):
        return _refused(target, _UNAUTHORIZED)
    code = answer.error.code
    detail = _quote(f"Home Assistant answered {code}", answer.error.message)
    if code in ("invalid_format", "service_validation_error"):
        return _invalid(target, detail)
    return (Outcome.rejected if code in _REFUSED_CODES else Outcome.unknown)(detail)


def _invalid(target: Target, detail: str) -> Outcome:
    if target.traits.origin in REFUSES_LATE:
        return Outcome.unknown(f"Its integration says this also after trying. {detail}")
    return _refused(target, Outcome.rejected(detail))


def _refused(target: Target, rejection: Outcome) -> Outcome:
    """An entity that passes a call on gives the same answer when only its second step fails."""
    return _in_part(rejection) if target.caution else rejection


def _in_part(rejection: Outcome) -> Outcome:
    return Outcome.unknown(f"It may have acted in part. {rejection.detail}")


def _quote(answered: str, message: Any) -> str:
    words = _NUMBERS.sub("(hidden)", str(message)[:4096]) if message else ""
    return f"{answered}: {words}" if words else f"{answered}."
