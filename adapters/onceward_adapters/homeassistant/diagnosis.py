"""What the owner should know of a connection that is up.

Nothing here risks a ban.
"""

import anyio

from onceward import Finding
from onceward_adapters.homeassistant.actions import STANDARD_ACTIONS
from onceward_adapters.homeassistant.rest import NoAnswer, NotSent
from onceward_adapters.homeassistant.session import Session
from onceward_adapters.homeassistant.settings import TO_RELOAD

_PROBE_S = 5
_PROXY_ADVICE = "A proxy must pass on all of /api, with the Authorization header."


async def findings(name: str, session: Session, *, probe: bool) -> list[Finding]:
    """The token's rights and, with `probe`, whether the REST API answers."""
    found = [_rights(name, session)]
    if session.actions is STANDARD_ACTIONS:
        detail = "Home Assistant could not list its actions, so only the standard ones are called."
        found.append(Finding("ok", name, detail))
    if session.rest_was_refused:
        detail = "Home Assistant refused the token over REST, so calls now use the WebSocket."
        advice = (
            f"Check that the token's user may control devices. {_PROXY_ADVICE} Then {TO_RELOAD}."
        )
        found.append(Finding("warning", name, detail, advice))
    elif probe and (fault := await _rest_fault(session)):
        detail = f"The WebSocket works, but the REST API {fault}."
        found.append(
            Finding("error" if session.uses_rest else "warning", name, detail, _PROXY_ADVICE)
        )
    return found


def _rights(name: str, session: Session) -> Finding:
    if session.is_admin:
        return Finding("ok", name, "The token is an administrator's: every capability can work.")
    return Finding(
        "warning",
        name,
        "The token is not an administrator's. Power works. These cannot: mqtt.publish.v1, "
        "zwave_js.set_lock_usercode.v1, zwave_js.clear_lock_usercode.v1, event.fire.v1, "
        "templates, reading scripts, and a lock's read-back and keypad events.",
        f"If you need any of them, use an administrator's token. Then {TO_RELOAD}.",
    )


async def _rest_fault(session: Session) -> str | None:
    try:
        with anyio.fail_after(_PROBE_S):
            reply = await session.rest.request("GET", "/")
    except (NotSent, NoAnswer, TimeoutError):
        return "does not answer"
    session.rest_was_refused |= reply.status == 401
    if reply.status != 200:
        return f"answers {reply.status}"
    return None if reply.body.startswith(b"{") else "answers with some other page"
