"""Questions to Home Assistant, for readers and for kinds of lock.

Its own error messages are not passed on here, since they may quote what was read.
"""

from typing import Any, TypeVar

import anyio
import msgspec

from onceward import Refusal
from onceward_adapters.homeassistant import effects
from onceward_adapters.homeassistant.rest import NoAnswer, NotSent, Reply
from onceward_adapters.homeassistant.session import Session

T = TypeVar("T")

_ANSWER_S = 14


def admin_required(what: str) -> Refusal:
    """The refusal of something that needs an administrator's token."""
    return Refusal(
        "PROVIDER_ADMIN_REQUIRED",
        f"Home Assistant keeps {what} for administrators. Give the gateway an administrator's "
        "token.",
    )


def disconnected() -> Refusal:
    """The refusal while there is no connection."""
    return Refusal("PROVIDER_UNAVAILABLE", "Home Assistant is not connected.")


def as_admin(session: Session, what: str) -> Session:
    """The session, if its token is an administrator's."""
    if not session.is_admin:
        raise admin_required(what)
    return session


async def ask(
    session: Session, what: str, command: dict[str, Any], shape: type[T], failed: Refusal
) -> T:
    """The answer to a command that causes no effect. An error or another shape raises `failed`."""
    with anyio.move_on_after(_ANSWER_S) as deadline:
        answer = await session.socket.ask(command)
    if deadline.cancelled_caught:
        raise Refusal("PROVIDER_TIMEOUT", f"Home Assistant did not answer in {_ANSWER_S} s.")
    if answer is None:
        raise disconnected()
    if not answer.success:
        raise admin_required(what) if effects.is_unauthorized(answer) else failed
    try:
        return msgspec.json.decode(answer.result, type=shape)
    except msgspec.DecodeError:
        raise failed from None


async def over_rest(session: Session, what: str, method: str, path: str, data: Any = None) -> Reply:
    """After one refusal it asks no more, since Home Assistant bans an address for failed logins."""
    if not session.rest_was_refused:
        try:
            reply = await session.rest.request(method, path, data)
        except (NotSent, NoAnswer):
            raise disconnected() from None
        if reply.status != 401:
            return reply
        session.rest_was_refused = True
    raise Refusal(
        "PROVIDER_UNAUTHORIZED",
        f"Home Assistant refused the token over REST, which {what} need. Run the check-up under "
        "Settings, or `onceward doctor`.",
    )
