"""The routes for history: visits, and who was home together.

Only an administrator may read them.
"""

import heapq

from msgspec import Struct

from onceward import Transaction
from onceward_plugins.identity import copresence, people
from onceward_plugins.identity.api.routes import (
    ADMIN,
    Id,
    Input,
    Limit,
    Named,
    Routes,
    Short,
    about,
    named,
)
from onceward_plugins.identity.history import StoredVisit
from onceward_plugins.identity.people import Person
from onceward_plugins.identity.visits import CloseReason


class Window(Input, frozen=True, kw_only=True):
    """How far back to look, and how many results to return."""

    since: Short | None = None
    limit: Limit = 200


class Company(Window, frozen=True, kw_only=True):
    """A query for time spent together, by everyone or with one person."""

    person_id: Id | None = None


class Visit(Struct, frozen=True, kw_only=True):
    id: int
    person_id: int
    name: str
    speak_name: str
    arrived_at: str
    last_seen_at: str
    departed_at: str | None
    close_reason: CloseReason | None
    departure_is_estimated: bool
    duration_seconds: int


class Visits(Struct, frozen=True):
    visits: list[Visit]


class Pair(Struct, frozen=True):
    """Two people, and how long both were home."""

    people: list[Named]
    seconds: int


class Overlap(Pair, frozen=True):
    """One stretch for which two people were both home."""

    started_at: str
    ended_at: str


class CoPresence(Struct, frozen=True):
    pairs: list[Pair]
    """Totals over the whole window, the longest first."""
    overlaps: list[Overlap]
    """The latest stretches together."""


class History(Routes):
    def register(self) -> None:
        self.add("GET", "/visits", self.all_visits, ADMIN)
        self.add("GET", "/people/{person_id}/visits", self.visits_of, ADMIN)
        self.add("GET", "/co-presence", self.co_presence, ADMIN)

    async def all_visits(self, query: Window) -> Visits:
        """Everyone's visits, the newest first."""
        return await self._visits(None, query)

    async def visits_of(self, person_id: Id, query: Window) -> Visits:
        """One person's visits, the newest first."""
        return await self._visits(people.get(self.home.roster, person_id).id, query)

    async def co_presence(self, query: Company) -> CoPresence:
        """Who was home at the same time as whom."""
        wanted, since_ms = query.person_id, self.time_ms("since", query.since) or 0
        if wanted is not None:
            people.get(self.home.roster, wanted)
        history = await self.home.history()

        def work_out(tx: Transaction) -> CoPresence:
            who = {person.id: Named(**named(person)) for person in people.load(tx).values()}
            spans = history.spans(tx, since_ms)
            if wanted is None:
                totals = copresence.time_together(spans)
            else:
                totals = copresence.time_with(spans, wanted)
            longest = heapq.nlargest(query.limit, totals, key=totals.__getitem__)
            pairs = [Pair([who[a], who[b]], totals[a, b] // 1000) for a, b in longest]
            latest = copresence.latest_overlaps(spans, wanted, query.limit) if pairs else []
            overlaps = [
                Overlap([who[a], who[b]], (end - start) // 1000, self.time(start), self.time(end))
                for end, start, a, b in latest
            ]
            return CoPresence(pairs, overlaps)

        return await self.host.read(work_out)

    async def _visits(self, person_id: int | None, query: Window) -> Visits:
        since_ms = self.time_ms("since", query.since) or 0
        history = await self.home.history()

        def read(tx: Transaction) -> Visits:
            roster, found = people.load(tx), history.newest(tx, person_id, since_ms, query.limit)
            return Visits([self._visit(each, roster[each.person_id]) for each in found])

        return await self.host.read(read)

    def _visit(self, visit: StoredVisit, person: Person) -> Visit:
        last_seen_at = self.time(visit.last_seen_at_ms)
        return Visit(
            id=visit.id,
            **about(person),
            arrived_at=self.time(visit.arrived_at_ms),
            last_seen_at=last_seen_at,
            departed_at=last_seen_at if visit.close_reason else None,
            close_reason=visit.close_reason,
            departure_is_estimated=bool(visit.close_reason and visit.estimated),
            duration_seconds=(visit.last_seen_at_ms - visit.arrived_at_ms) // 1000,
        )
