"""The browsers that are signed in, as the owner sees them. Nothing here reveals a cookie."""

from functools import partial
from typing import Literal

from msgspec import Struct

from onceward import Host, Refusal, Transaction
from onceward_plugins.http.access import Access
from onceward_plugins.http.application import SIGN_IN
from onceward_plugins.http.calls import Call
from onceward_plugins.http.credentials import Role
from onceward_plugins.http.sessions import Session


class SignedIn(Struct, frozen=True, kw_only=True):
    """One browser's session."""

    id: str
    caller: str
    role: Role
    created_at_ms: int
    is_own: bool
    """It is the one that asks."""


class Browsers:
    """Lists and ends sessions and makes sign-in links, as `web.browsers`."""

    def __init__(self, host: Host, access: Access) -> None:
        self._host = host
        self._access = access

    def all(self, call: Call) -> list[SignedIn]:
        """Every session that still works, newest first."""
        return [
            SignedIn(
                id=session.id,
                caller=credential.caller,
                role=session.role,
                created_at_ms=session.created_at_ms,
                is_own=session is call._session,
            )
            for session, credential in self._access.signed_in()[::-1]
        ]

    async def end(self, session_id: str, *, by: str) -> None:
        """Sign one browser out. Its token, and that token's other sessions, keep working."""
        for session, credential in self._access.signed_in():
            if session.id == session_id:
                end = partial(self._close, session, credential.caller, by)
                return await self._host.write(end)
        raise Refusal("NOT_FOUND", "That browser is not signed in any more.")

    def link(self, role: Literal["admin", "viewer"]) -> str:
        """The path of a link that signs one browser in, once."""
        return f"{SIGN_IN}#token={self._access.new_link(role)}"

    def _close(self, session: Session, who: str, by: str, tx: Transaction) -> None:
        self._access.sessions.close(tx, session)
        tx.audit("session.ended", who=who, by=by)
