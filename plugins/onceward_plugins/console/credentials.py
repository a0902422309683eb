"""The page of credentials. A token appears in the answer to its form, and never again."""

from typing import Annotated

from msgspec import Meta, Struct

from onceward import Host, Refusal, Transaction
from onceward_plugins.console.words import PageWords
from onceward_plugins.http import Call, Page, Redirect, Role, Web

_ROLES = {
    "caller": "Sends jobs through the API",
    "viewer": "Reads the console and metrics",
    "kiosk": "Opens wall-panel pages and sends jobs",
    "pass-manager": "Makes guest passes for listed devices, through the API",
    "admin": "Changes everything, grants included",
}


class NewCredential(Struct, frozen=True):
    """The form for a new credential."""

    name: str
    role: Role = "caller"
    note: str = ""


class Chosen(Struct, frozen=True):
    """The form that names one credential, or one session."""

    id: Annotated[str, Meta(max_length=64)]


class CredentialPages:
    """The handlers of the credentials' page and forms."""

    def __init__(self, host: Host, web: Web) -> None:
        self._host = host
        self._web = web

    async def show(self, call: Call) -> Page:
        """Every credential and every signed-in browser, newest first."""
        listed = self._web.credentials.all()[::-1]
        return Page(
            "console/credentials.html",
            live=[each for each in listed if each.revoked_at_ms is None],
            revoked=[each for each in listed if each.revoked_at_ms is not None],
            words=await PageWords.now(self._host),
            browsers=self._web.browsers.all(call),
            roles=_ROLES,
        )

    async def create(self, call: Call, form: NewCredential) -> Page:
        """Make a credential, and show its token this once."""
        caller, credentials = "api:" + form.name.removeprefix("api:"), self._web.credentials

        def issue(tx: Transaction) -> Page:
            made, token = credentials.issue(tx, caller, form.role, by=call.caller, note=form.note)
            return Page(
                "console/issued.html",
                sign_in=call.link("/sign-in"),
                credential=made,
                token=token,
                already_allowed=credentials.already_allowed(tx, made),
            )

        return await self._host.write(issue)

    async def revoke(self, call: Call, form: Chosen) -> Redirect:
        """End a credential and its sessions."""
        revoke = self._web.credentials.revoke
        if not await self._host.write(lambda tx: revoke(tx, form.id, by=call.caller)):
            raise Refusal("CREDENTIAL_NOT_FOUND", "No credential in force has this id.")
        return Redirect("/credentials", "The credential is revoked.")

    async def read_only_link(self, call: Call) -> Page:
        """Make a link that signs one browser in as a viewer."""
        link = call.link(self._web.browsers.link("viewer"))
        return Page("console/read_only_link.html", link=link)

    async def end_session(self, call: Call, form: Chosen) -> Redirect:
        """Sign one browser out."""
        await self._web.browsers.end(form.id, by=call.caller)
        return Redirect("/credentials", "That browser is signed out.")
