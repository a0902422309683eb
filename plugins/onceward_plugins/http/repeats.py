"""One tap, one action: a request that is sent again gets the first one's answer.

A repeat is the same request under the same key, from the same browser or token. Only what was
carried out is remembered, so a refused request can be tried again.
"""

import hashlib
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, field

import anyio

from onceward_plugins.http.calls import Call, Reply
from onceward_plugins.http.errors import HttpError

KEY_FIELD = "idempotency-key"
"""The header, or the hidden field of a form."""
RESENT_AFTER = "x-onceward-resent-after"
"""A page's script sent this request so many whole seconds ago, and got no answer."""
KEEP_S = 600
MAX_KEPT = 200


@dataclass
class _Action:
    began_s: float
    turn: anyio.Lock = field(default_factory=anyio.Lock)
    is_done: bool = False
    answer: object = None


class Repeats:
    """Recent answers. They stay in memory, since one may hold a new token."""

    def __init__(self) -> None:
        self._actions: dict[bytes, _Action] = {}
        self._complete_since_s = time.monotonic()

    async def once(self, call: Call, body: bytes, act: Callable[[], Awaitable[object]]) -> object:
        """The answer of `act`, which is not called for a repeat."""
        name = _name(call, body)
        if name is None:
            return await act()
        now_s = time.monotonic()
        self._forget_old(now_s)
        if name not in self._actions:
            self._check_not_forgotten(call, now_s)
        action = self._actions.setdefault(name, _Action(now_s))
        async with action.turn:
            if action.is_done:
                return action.answer
            answer = await act()
            if _can_be_given_again(answer):
                action.is_done, action.answer = True, answer
            return answer

    def _forget_old(self, now_s: float) -> None:
        for name, action in list(self._actions.items()):
            if len(self._actions) <= MAX_KEPT and now_s - action.began_s < KEEP_S:
                return
            self._complete_since_s = action.began_s
            del self._actions[name]

    def _check_not_forgotten(self, call: Call, now_s: float) -> None:
        ago = call.request.headers.get(RESENT_AFTER, "")[:9]
        if ago.isdecimal() and now_s - int(ago) <= self._complete_since_s:
            raise HttpError(
                409,
                "REQUEST_CONFLICT",
                "This may have been done already: after a restart or a long wait, that is no "
                "longer known. Look first, and send it again only if it was not.",
            )


def _name(call: Call, body: bytes) -> bytes | None:
    request = call.request
    key = request.headers.get(KEY_FIELD) or call.form.get(KEY_FIELD)
    # A route for anyone checks its own secret, which a remembered answer would get round.
    if not key or call.credential is None or request.method in ("GET", "HEAD"):
        return None
    sender = call._session.digest if call._session else call.credential.id
    asked = (sender, key, request.method, request.scope["path"], request.scope["query_string"])
    return hashlib.sha256(repr(asked).encode() + body).digest()


def _can_be_given_again(answer: object) -> bool:
    reply = answer if isinstance(answer, Reply) else Reply(answer)
    return reply.status < 400 and not isinstance(reply.value, AsyncIterator | bytes)
