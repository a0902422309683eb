"""The console's pages for scripts.

An approval quotes the digest of the very page that it was given on.
"""

from datetime import datetime
from pathlib import Path

from msgspec import Struct

from onceward import Host
from onceward_plugins.http import Call, Page, Redirect, Web
from onceward_plugins.scripts.library import Library
from onceward_plugins.scripts.read_back import ReadBack, lock_capabilities, read_back
from onceward_plugins.scripts.routes import ADMINS, MAX_APPROVAL_BYTES, READERS
from onceward_plugins.scripts.runs import Name
from onceward_plugins.scripts.typed_terms import TypedTerms
from onceward_plugins.scripts.views import ApprovalView
from onceward_plugins.wording import Words

_LIST_FIELD = "allowed."
_RECENT_RUNS = 10


class ApprovalForm(Struct, frozen=True, kw_only=True):
    """The allow-lists come beside these, in one field for each template."""

    snapshot_digest: str
    callers: list[str] = []
    other_callers: str = ""
    empty: list[str] = []
    """The lists that also hold the empty text, which no line of a field can give."""
    starts: str | None = None
    ends: str | None = None
    max_uses: int | None = None
    ask: bool = False


class Pages:
    def __init__(self, host: Host, web: Web, library: Library) -> None:
        self._host = host
        self._web = web
        self._library = library
        one = "/scripts/{name}"
        web.add_assets("scripts", Path(__file__).parent)
        web.add_navigation("Scripts", "/scripts", order=60)
        web.add_page("GET", "/scripts", self.scripts, roles=READERS)
        web.add_page("GET", one, self.script, roles=READERS)
        web.add_page(
            "POST", f"{one}/approve", self.approve, roles=ADMINS, max_body_bytes=MAX_APPROVAL_BYTES
        )
        web.add_page("POST", f"{one}/revoke", self.revoke, roles=ADMINS)
        web.add_page("POST", f"{one}/read-back", self.read_back, roles=ADMINS)

    async def scripts(self, call: Call) -> Page:
        return Page("scripts/list.html", scripts=await self._library.all(call.role in ADMINS))

    async def script(self, call: Call, name: Name) -> Page:
        return await self._page(call, name, [])

    async def approve(self, call: Call, name: Name, form: ApprovalForm) -> Redirect:
        allowed = {
            field.removeprefix(_LIST_FIELD): _lines(str(text))
            for field, text in call.form.items()
            if field.startswith(_LIST_FIELD)
        }
        typed = TypedTerms(
            snapshot_digest=form.snapshot_digest,
            callers=[*form.callers, *form.other_callers.replace(",", " ").split()],
            allowed={key: each + [""] * (key in form.empty) for key, each in allowed.items()},
            starts=form.starts,
            ends=form.ends,
            max_uses=form.max_uses,
            ask=form.ask,
        )
        terms = typed.terms(await self._library.show(name), self._host.time_zone)
        script = await self._library.approve(name, terms, call.caller)
        return Redirect(f"/scripts/{name}", f"Approved. {script.detail}")

    async def revoke(self, call: Call, name: Name) -> Redirect:
        await self._library.revoke(name, call.caller)
        return Redirect("/scripts", f"The approval of {name} is revoked.")

    async def read_back(self, call: Call, name: Name) -> Page:
        return await self._page(call, name, await read_back(self._host, self._library, name))

    async def _page(self, call: Call, name: str, read_backs: list[ReadBack]) -> Page:
        script = await self._library.show(name, call.role in ADMINS)
        known = {
            each.caller: each.note
            for each in (*self._web.credentials.all(), *self._web.visitors())
            if each.revoked_at_ms is None and each.role != "viewer"
        }
        approved = script.approval.callers if script.approval else ()
        return Page(
            "scripts/script.html",
            script=script,
            read_backs=read_backs,
            callers={
                "api:admin": "The owner",
                call.caller: "You",
                **dict.fromkeys(approved, ""),
                **known,
            },
            approved_callers=approved,
            has_lock=any(step.capability in lock_capabilities(self._host) for step in script.steps),
            words=await Words.now(self._host),
            zone=self._host.time_zone,
            **self._limits(script.approval),
            runs=await self._host.history.receipts(
                limit=_RECENT_RUNS, target=f"{self._host.name}/{name}"
            ),
        )

    def _limits(self, approval: ApprovalView | None) -> dict[str, object]:
        """What the form starts with, so that approving a change lifts no limit by oversight."""

        def local(at_ms: int | None) -> str:
            moment = at_ms and datetime.fromtimestamp(at_ms / 1000, self._host.time_zone)
            return f"{moment:%Y-%m-%dT%H:%M}" if moment else ""

        if approval is None:
            return {"starts": "", "ends": "", "runs_left": ""}
        runs = approval.max_uses or 0
        return {
            "starts": local(approval.starts_at_ms),
            "ends": local(approval.ends_at_ms),
            "runs_left": runs - approval.used if runs > approval.used else runs or "",
        }


def _lines(text: str) -> list[str]:
    """Home Assistant strips what it renders, so space around a value could never match."""
    return [line.strip() for line in text.split("\n") if line.strip()]
