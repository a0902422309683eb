"""Turns presence readings into visits, each from an arrival to a departure.

A visit ends when someone reads as away, or times out. Not knowing never makes a departure.

Open visits live in memory and are stored only when they change, so staying home writes nothing.
"""

from collections.abc import Collection, Iterable, Mapping
from typing import Literal

from msgspec import Struct
from msgspec.structs import astuple, replace

from onceward import Transaction
from onceward_plugins.identity.presence import Reading
from onceward_plugins.identity.settings import IdentitySettings

CloseReason = Literal["departed", "timed_out"]


class Visit(Struct, frozen=True):
    """One person's stay at home. It is open until it has a `close_reason`."""

    person_id: int
    arrived_at_ms: int
    last_seen_at_ms: int
    close_reason: CloseReason | None = None
    estimated: bool = False
    """Nothing was known for a while after the last sighting, so they may have stayed longer."""
    sighted_until_ms: int = 0
    unseen: tuple[bool | None, int] | None = None
    """Whether they read as away or as unknown, and since when."""

    def at(self, now_ms: int) -> "Visit":
        """Presence is followed without gaps, so the last reading has held until now."""
        seen_ms = max(self.last_seen_at_ms, min(now_ms, self.sighted_until_ms))
        # `clock accept` can take the time back, and what was seen in a false future with it.
        return replace(self, last_seen_at_ms=max(self.arrived_at_ms, min(seen_ms, now_ms)))

    def interrupted(self, now_ms: int) -> "Visit":
        """The gateway can no longer watch. Time spent like this counts towards nothing."""
        estimated = self.estimated or self.unseen is None
        return replace(self.at(now_ms), sighted_until_ms=0, unseen=None, estimated=estimated)


def step(visit: Visit, reading: Reading, now_ms: int, settings: IdentitySettings) -> Visit:
    """An open visit after one more reading."""
    visit = visit.at(now_ms)
    if reading.home:
        until_ms = reading.sighted_until_ms
        return replace(visit, sighted_until_ms=until_ms, unseen=None, estimated=False).at(now_ms)
    since_ms = now_ms
    if visit.unseen and visit.unseen[0] is reading.home:
        since_ms = min(visit.unseen[1], now_ms)
    if reading.home is None:
        visit = visit.interrupted(now_ms)
    visit = replace(visit, sighted_until_ms=0, unseen=(reading.home, since_ms))
    settled = now_ms - since_ms >= settings.departure_grace_seconds * 1000
    if reading.home is False:
        return replace(visit, close_reason="departed") if settled else visit
    silent = settled and now_ms - visit.last_seen_at_ms >= settings.max_open_ms
    if silent or reading.lapsed_at_ms >= visit.last_seen_at_ms:
        return replace(visit, close_reason="timed_out")
    return visit


class VisitLog:
    """The open visits, and the changes to visits that have yet to be stored."""

    def __init__(self, stored: Iterable[Visit] = ()) -> None:
        self.open = {visit.person_id: visit for visit in stored}
        self.unsaved: dict[tuple[int, int], Visit] = {}

    def sample(
        self, readings: Mapping[int, Reading], now_ms: int, settings: IdentitySettings
    ) -> None:
        for person_id, reading in readings.items():
            if visit := self.open.get(person_id):
                self._put(step(visit, reading, now_ms, settings))
            elif reading.home:
                self._put(step(Visit(person_id, now_ms, now_ms), reading, now_ms, settings))

    def interrupt(self, now_ms: int) -> None:
        for visit in list(self.open.values()):
            self._put(visit.interrupted(now_ms))

    def keep_only(self, person_ids: Collection[int]) -> None:
        self.open = {who: visit for who, visit in self.open.items() if who in person_ids}

    def save(self, tx: Transaction, keep: int) -> None:
        """Store what changed. The latest sightings ride along, so a power cut loses less."""
        changed = dict(self.unsaved)
        for visit in (*changed.values(), *self.open.values()):
            row = astuple(visit)[:5]
            if not tx.execute(_SAVE, *row):
                tx.execute(_ADD, *row)
        tx.execute(_TRIM, keep)

        def saved() -> None:
            self.unsaved = {k: v for k, v in self.unsaved.items() if changed.get(k) is not v}

        tx.after_commit(saved)

    def _put(self, visit: Visit) -> None:
        before = self.open.pop(visit.person_id, None)
        if not visit.close_reason:
            self.open[visit.person_id] = visit
        in_sight = bool(visit.sighted_until_ms)
        if not before or visit.close_reason or in_sight != bool(before.sighted_until_ms):
            self.unsaved[visit.person_id, visit.arrived_at_ms] = visit


# Not an upsert, which would use up an id each time and so skew what `_TRIM` keeps.
_SAVE = """
    UPDATE identity_visits SET last_seen_at_ms = ?3, close_reason = ?4, estimated = ?5
    WHERE person_id = ?1 AND arrived_at_ms = ?2
"""
_ADD = """
    INSERT INTO identity_visits (person_id, arrived_at_ms, last_seen_at_ms, close_reason, estimated)
    SELECT id, ?2, ?3, ?4, ?5 FROM identity_people WHERE id = ?1
"""
_TRIM = """
    DELETE FROM identity_visits
    WHERE id <= (SELECT max(id) FROM identity_visits) - ? AND close_reason IS NOT NULL
"""


def load_open(tx: Transaction) -> list[Visit]:
    """The visits that were open when the gateway stopped. What happened since is not known."""
    query = """
        SELECT person_id, arrived_at_ms, last_seen_at_ms FROM identity_visits
        WHERE close_reason IS NULL
    """
    return [Visit(who, first, last, estimated=True) for who, first, last in tx.rows(query)]
