"""The routes that find people who have not visited for long, and delete people.

A filter only selects. What is deleted, for good, is the list of ids that a human approved.
"""

from collections.abc import Iterable
from typing import Annotated

from msgspec import Meta, Struct

from onceward import Refusal, Transaction
from onceward_plugins.http import Call
from onceward_plugins.identity import access_log, people, photos, times
from onceward_plugins.identity.api.routes import (
    ADMIN,
    Done,
    Id,
    Input,
    Named,
    Routes,
    Short,
    WrittenId,
    named,
)
from onceward_plugins.identity.people import Person, Roster


class Filter(Input, frozen=True, kw_only=True):
    last_visit_before: Short


class Stale(Named, frozen=True, kw_only=True):
    """Someone who was last seen before the filter's time."""

    created_at: str
    last_visit_at: str
    last_visit_is_estimated: bool
    visit_count: int
    currently_home: bool


class StalePeople(Struct, frozen=True):
    last_visit_before: str
    candidates: list[Stale]
    generated_at: str


class Approved(Input, frozen=True, kw_only=True):
    """The people whom the owner has chosen to delete."""

    person_ids: Annotated[list[WrittenId], Meta(max_length=people.MAX_PEOPLE)]
    unless_seen_since: Short | None = None
    """If any of them has been home since this time, nobody is deleted."""


class Pruned(Done, frozen=True, kw_only=True):
    deleted: list[int]
    not_found: list[int]


class Pruning(Routes):
    def register(self) -> None:
        self.add("GET", "/prune/candidates", self.candidates, ADMIN)
        self.add("POST", "/people/prune", self.prune, ADMIN)
        self.add("DELETE", "/people/{person_id}", self.delete, ADMIN)

    async def candidates(self, query: Filter) -> StalePeople:
        """Everyone last seen before a time. Registration stands in for a visit never made."""
        before_ms = times.parse("last_visit_before", query.last_visit_before, self.host.time_zone)
        totals = await self.host.read((await self.home.history()).totals)
        found = []
        for person in people.by_name(self.home.roster.values()):
            count, last_ms = totals.get(person.id, (0, person.created_at_ms))
            if last_ms < before_ms:
                stale = Stale(
                    **named(person),
                    created_at=self.time(person.created_at_ms),
                    last_visit_at=self.time(last_ms),
                    last_visit_is_estimated=not count,
                    visit_count=count,
                    currently_home=self.home.reading(person).home is True,
                )
                found.append(stale)
        return StalePeople(self.time(before_ms), found, self.time(self.host.clock.now_ms()))

    async def prune(self, call: Call, body: Approved) -> Pruned:
        """Delete exactly these people."""
        since_ms = self.time_ms("unless_seen_since", body.unless_seen_since)
        history = await self.home.history()

        def prune(tx: Transaction, roster: Roster) -> Pruned:
            wanted = set(map(int, body.person_ids))
            deleted = sorted(wanted & roster.keys())
            leaving = [roster[each] for each in deleted]
            if since_ms is not None:
                seen = {who for who, (_, at_ms) in history.totals(tx).items() if at_ms >= since_ms}
                if back := [p.name for p in leaving if p.id in seen or self.home.reading(p).home]:
                    detail = f"Nobody was deleted, since {', '.join(back)} came home meanwhile."
                    raise Refusal("PRUNE_CONFLICT", detail)
            self._erase(tx, leaving, call.caller)
            return Pruned(deleted=deleted, not_found=sorted(wanted - roster.keys()))

        return await self.home.change(prune, erase=True)

    async def delete(self, call: Call, person_id: Id) -> Done:
        """Delete a person with their devices, rights, credentials, photos and visits."""
        await self.home.change_person(
            person_id, lambda tx, person: self._erase(tx, [person], call.caller), erase=True
        )
        return Done()

    def _erase(self, tx: Transaction, leaving: Iterable[Person], by: str) -> None:
        for person in leaving:
            self.home.rights.erase(tx, person, by)
            self.web.credentials.erase(tx, person.caller, by=by)
            access_log.anonymise(tx, person.id)
            # A photo from a refused registration belongs to nobody, but may show this person.
            photos.clear(tx, None)
            people.delete(tx, person, by)
