"""The first page: whether the gateway can act, what needs the owner, and each plugin's panel.

A panel whose `show` fails is named in its place, and the rest of the page still shows.
"""

from typing import Literal

from msgspec import Struct

from onceward import Host, Refusal, Stage, Transaction, log_fault
from onceward_plugins.console import consents
from onceward_plugins.console.contributions import Card, Panel
from onceward_plugins.console.owner_grants import PREFIX
from onceward_plugins.console.steps import path_of
from onceward_plugins.console.words import PageWords
from onceward_plugins.http import Call, Page, Redirect

_UNKNOWN_FOR_MS = 24 * 3_600_000
_SHOWN = 5


class Switched(Struct, frozen=True):
    """The form of a panel's switch."""

    panel: str
    on: bool


class Pause(Struct, frozen=True):
    """The form of `POST /cloud/pause`."""

    paused: bool


class Review(Struct, frozen=True):
    """The form of `POST /cloud/set-aside`."""

    action: Literal["retry", "dismiss"]


class Replaced(Struct, frozen=True):
    """The form of `POST /targets/repin`."""

    target: str


class Overview:
    """The handlers of the overview and of its forms."""

    def __init__(self, host: Host) -> None:
        self._host = host

    async def show(self, call: Call) -> Page:
        """The page."""
        host = self._host
        recent = await host.history.receipts(limit=_SHOWN)
        unknown = await host.history.receipts(
            limit=_SHOWN + 1, stage=Stage.UNKNOWN, since_ms=host.clock.now_ms() - _UNKNOWN_FOR_MS
        )
        health, words = host.health(), await PageWords.now(host)
        # The page lists unknown outcomes one by one.
        findings = [each for each in await host.findings() if each.kind != "unknown"]
        panels = host.contributions(Panel)
        connections = {panel.name for panel in panels if panel.is_connection}
        return Page(
            "console/overview.html",
            waiting=await consents.waiting(host, call),
            health=health,
            links=[
                part
                for part in health.parts
                if part.role == "adapter"
                or part.detail
                or not part.ready
                or part.name in connections
            ],
            findings=sorted(findings, key=lambda each: each.level != "error"),
            unknown=unknown[:_SHOWN],
            more_unknown=len(unknown) > _SHOWN,
            cards=[(each.name, card) for each in panels if (card := await _card(each, words))],
            recent=recent,
            has_grant=bool(recent) or await host.read(self._has_grant),
            machine_ms=host.clock.wall_ms(),
            words=words,
            path_of=path_of,
        )

    def _has_grant(self, tx: Transaction) -> bool:
        """Whether the owner has made one. A plugin's own, as for reserved slots, does not count."""
        return any(self._host.grants.all(tx, prefix) for prefix in (PREFIX, "file:"))

    async def switch(self, call: Call, form: Switched) -> Redirect:
        """Move a panel's switch."""
        for panel in self._host.contributions(Panel):
            if panel.name == form.panel:
                return Redirect("/", await panel.switch(form.on, call.caller))
        raise Refusal("NOT_SUPPORTED", "No running plugin has this switch.")

    async def pause(self, call: Call, form: Pause) -> Redirect:
        """The Cloud's switch, at the address that programs written for 0.1 use."""
        return await self.switch(call, Switched("cloudlink", on=not form.paused))

    async def review_receipts(self, call: Call, form: Review) -> Redirect:
        """The same as `onceward cloudlink retry --all`, or `dismiss --all`."""
        count = await self._host.ask(f"cloudlink.{form.action}", int, job_id=None, by=call.caller)
        done = "offered to the Cloud anew" if form.action == "retry" else "dismissed"
        return Redirect("/", f"{count:,} receipt(s) {done}.")

    async def confirm_restore(self, call: Call) -> Redirect:
        """The same as `onceward confirm`."""
        await self._host.ask("restore.confirm", object, by=call.caller)
        return Redirect("/", "What was restored is in force again.")

    async def accept_clock(self, call: Call) -> Redirect:
        """The same as `onceward clock accept`."""
        await self._host.ask("clock.accept", int, by=call.caller)
        return Redirect("/", "The gateway now goes by this machine's clock.")

    async def repin(self, call: Call, form: Replaced) -> Redirect:
        """The same as `onceward targets repin`."""
        await self._host.ask("targets.repin", str, target=form.target, by=call.caller)
        return Redirect("/", f"The grants of {form.target} now hold what has that name.")


async def _card(panel: Panel, words: PageWords) -> Card | None:
    try:
        return await panel.show(words)
    except Exception as error:
        log_fault(f"The panel {panel.name}", error)
        return Card(title=panel.name, state="Failed", tone="bad", text="The log says where.")
