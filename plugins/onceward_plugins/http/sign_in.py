"""Signing a browser in and out. A link's secret stays in its fragment until a script posts it."""

import re
from typing import Annotated

from msgspec import Meta, Struct

from onceward import Host
from onceward_plugins.http.access import Access
from onceward_plugins.http.application import SIGN_IN
from onceward_plugins.http.calls import Call, Page, Redirect
from onceward_plugins.http.sessions import LIFE_S

# Browsers take `//host` and `/\\host` for another site.
_OWN_PATH = re.compile(r"/(?![/\\])[!-~]{0,2000}")


class Destination(Struct, frozen=True, kw_only=True):
    """Where a browser goes once it is signed in."""

    next: str = "/"

    @property
    def path(self) -> str:
        """`next` if it is one of the gateway's own pages, and otherwise the first page."""
        return self.next if _OWN_PATH.fullmatch(self.next) else "/"


class SignInForm(Destination, frozen=True, kw_only=True):
    """A token, or the secret of a sign-in link."""

    token: Annotated[str, Meta(max_length=512)]


class SignInPages:
    """The handlers of `/sign-in` and `/sign-out`."""

    def __init__(self, host: Host, access: Access) -> None:
        self._host = host
        self._access = access

    async def page(self, query: Destination) -> Page:
        """Ask for a token."""
        return Page("http/sign_in.html", next=query.path)

    async def enter(self, call: Call, form: SignInForm) -> Redirect:
        """Open a session, and set its cookie."""
        credential, secret = await self._access.sign_in(call.request, form.token)
        call._cookie = (secret, LIFE_S[credential.role])
        return Redirect(form.path)

    async def leave(self, call: Call) -> Redirect:
        """End the session, and clear its cookie."""
        if session := call._session:
            await self._host.write(lambda tx: self._access.sessions.close(tx, session))
        call._cookie = ("", 0)
        return Redirect(SIGN_IN)
