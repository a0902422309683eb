"""The queries over stored visits.

An open visit reaches to its latest sighting, which only memory holds.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from msgspec import Struct

from onceward import Transaction
from onceward_plugins.identity.copresence import Span
from onceward_plugins.identity.visits import CloseReason, Visit


class StoredVisit(Struct, frozen=True):
    id: int
    person_id: int
    arrived_at_ms: int
    last_seen_at_ms: int
    close_reason: CloseReason | None
    estimated: int


@dataclass(frozen=True)
class VisitHistory:
    """Reads the stored visits, and brings the open ones up to date from `open`."""

    open: Mapping[int, Visit]

    def newest(
        self, tx: Transaction, person_id: int | None, since_ms: int, limit: int
    ) -> list[StoredVisit]:
        """The visits that were still going on at `since_ms`, or began later."""
        query = f"""
            SELECT {", ".join(StoredVisit.__struct_fields__)} FROM identity_visits
            WHERE (?1 IS NULL OR person_id = ?1) AND (last_seen_at_ms >= ?2 OR close_reason IS NULL)
            ORDER BY id DESC LIMIT ?3
        """
        rows = tx.rows(query, person_id, since_ms, limit)
        return [
            StoredVisit(id, who, first, last if closed else self._seen(who, last), closed, rough)
            for id, who, first, last, closed, rough in rows
        ]

    def totals(self, tx: Transaction) -> dict[int, tuple[int, int]]:
        """By person, the number of visits and the time of the last sighting."""
        query = """
            SELECT person_id, count(*), max(last_seen_at_ms) FROM identity_visits GROUP BY person_id
        """
        return {who: (count, self._seen(who, last)) for who, count, last in tx.rows(query)}

    def spans(self, tx: Transaction, since_ms: int) -> list[Span]:
        """Time at home, cut off at `since_ms`."""
        query = """
            SELECT person_id, max(arrived_at_ms, ?1), last_seen_at_ms FROM identity_visits
            WHERE last_seen_at_ms > max(arrived_at_ms, ?1) AND close_reason IS NOT NULL
        """
        stored_open = """
            SELECT person_id, max(arrived_at_ms, ?), last_seen_at_ms FROM identity_visits
            WHERE close_reason IS NULL
        """
        spans: list[Span] = tx.rows(query, since_ms)
        for who, first, last in tx.rows(stored_open, since_ms):
            if self._seen(who, last) > first:
                spans.append((who, first, self._seen(who, last)))
        return spans

    def _seen(self, person_id: int, stored_ms: int) -> int:
        visit = self.open.get(person_id)
        return visit.last_seen_at_ms if visit else stored_ms
