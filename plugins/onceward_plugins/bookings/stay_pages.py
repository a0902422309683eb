"""The console's Bookings page: the questions that wait, the arrivals, and each guest's message.

A message holds a door code, so only an admin sees one, and only by asking for it.
"""

import re
from typing import Annotated

from msgspec import Meta, Struct

from onceward import Refusal, Transaction
from onceward_plugins.bookings import findings, store
from onceward_plugins.bookings.entries import WHY_SKIPPED
from onceward_plugins.bookings.following import EMPTY, CalendarFollower
from onceward_plugins.bookings.issuing import SOON_DAYS, SUSPENDED
from onceward_plugins.bookings.settings import CalendarName
from onceward_plugins.bookings.stays import Answer, Stay, entry_id
from onceward_plugins.bookings.wording import time_of
from onceward_plugins.http import Call, Page, Redirect, Web
from onceward_plugins.passes import PassState

Id = Annotated[str, Meta(max_length=16)]

_SHOWN = 30


class Listing(Struct, frozen=True):
    """The page's query. Without `all`, only the nearest stays show."""

    all: bool = False


class Named(Struct, frozen=True):
    """Names a calendar."""

    name: CalendarName


class Choice(Struct, frozen=True):
    """Names one stay, entry or question of a calendar."""

    calendar: CalendarName
    id: Id


class Reply(Choice, frozen=True):
    """The owner's answer to a question."""

    answer: Answer


class Arrival(Struct, frozen=True):
    """A stay, and how its pass stands."""

    calendar: str
    stay: Stay
    pass_id: str | None
    held: PassState | None
    trouble: str


class StayPages:
    """The handlers of `/bookings`."""

    def __init__(self, follower: CalendarFollower) -> None:
        self._follower = follower
        self._host = follower.host

    def register(self, web: Web) -> None:
        """Add the pages, and their entry in the menu."""
        web.add_page("GET", "/bookings", self._listing, roles=("admin", "viewer"))
        web.add_page("POST", "/bookings/answer", self._answer, roles=("admin",))
        web.add_page("POST", "/bookings/give", self._give, roles=("admin",))
        web.add_page("POST", "/bookings/end", self._end, roles=("admin",))
        web.add_page("POST", "/bookings/message", self._message, roles=("admin",))
        web.add_page("POST", "/bookings/read", self._read, roles=("admin",))
        web.add_navigation("Bookings", "/bookings", order=41)

    async def _listing(self, query: Listing) -> Page:
        follower, zone = self._follower, self._host.time_zone
        arrivals = await self._host.read(self._arrivals)
        statuses = {name: follower.status(name) for name in follower.calendars()}
        decided = [(name, each.decision) for name, each in statuses.items()]
        skipped = [(name, entry) for name, each in decided for entry in each.skipped]
        shown = None if query.all else _SHOWN
        return Page(
            "bookings/stays.html",
            statuses=statuses,
            left_out={name: findings.left_out(follower, name) for name in statuses},
            questions=[
                (name, question, findings.asked(question, zone))
                for name, each in decided
                for question in each.questions
            ],
            arrivals=arrivals[:shown],
            skipped=sorted(skipped, key=lambda each: each[1].starts_at_ms)[:shown],
            is_cut=not query.all and max(len(arrivals), len(skipped)) > _SHOWN,
            suspended=await self._host.read(lambda tx: tx.recall(SUSPENDED, bool)),
            entry_id=entry_id,
            why_skipped=WHY_SKIPPED,
            empty=EMPTY,
            soon_days=SOON_DAYS,
            at_ms=self._host.clock.now_ms(),
        )

    async def _answer(self, call: Call, form: Reply) -> Redirect:
        await self._follower.answer(form.calendar, form.id, form.answer, call.caller)
        return Redirect("/bookings", "Your answer is saved.")

    async def _give(self, call: Call, form: Choice) -> Redirect:
        await self._follower.give_pass(form.calendar, form.id, call.caller)
        return Redirect("/bookings", "It now counts as a stay.")

    async def _end(self, call: Call, form: Choice) -> Redirect:
        await self._follower.end_stay(form.calendar, form.id, call.caller)
        return Redirect("/bookings", "That stay has no pass now, and will not get one.")

    async def _read(self, form: Named) -> Redirect:
        await self._follower.poll(form.name)
        return Redirect("/bookings")

    async def _message(self, call: Call, form: Choice) -> Page:
        arrivals = await self._host.read(self._arrivals)
        found = next((each for each in arrivals if each.stay.id == form.id), None)
        if not (found and found.pass_id and found.held) or found.held.state in ("ended", "revoked"):
            raise Refusal("BOOKING_CONFLICT", "This stay has no pass now. Reload the page.")
        link, code = await self._follower.passes.secrets(found.pass_id, call.caller)
        zone = self._host.time_zone
        fields = {
            "name": found.stay.entry.name or "guest",
            "start": time_of(found.held.starts_at_ms, zone),
            "end": time_of(found.held.ends_at_ms, zone),
            "link": link,
            "code": code or "",
        }
        lines = self._follower.calendars()[found.calendar].message.splitlines()
        text = "\n".join(line for line in lines if code or "{code}" not in line)
        message = re.sub(r"\{(\w+)\}", lambda each: fields.get(each[1], each[0]), text)
        is_public = bool(self._host.need(Web).public_url)
        return Page("bookings/message.html", arrival=found, message=message, is_public=is_public)

    def _arrivals(self, tx: Transaction) -> list[Arrival]:
        follower = self._follower
        return [
            Arrival(
                row.calendar,
                row.stay,
                row.issued.pass_id if row.issued else None,
                follower.passes.find(tx, row.issued.pass_id) if row.issued else None,
                follower.issuing.troubles.get(row.calendar, {}).get(row.stay.id, ""),
            )
            for row in store.rows(tx)
            if row.calendar in follower.calendars() and tx.now_ms < row.stay.entry.ends_at_ms
        ]
