"""Gives each open stay its pass, and keeps that pass to the stay's dates.

A pass and the note of whose it is are one commit, so no crash makes a second one. Nearer stays
come first, and a later one's pass never stands in the way of a nearer one's slot.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from onceward import Grant, Host, Refusal, Transaction
from onceward_plugins.bookings import store
from onceward_plugins.bookings.devices import grants_of
from onceward_plugins.bookings.settings import Calendar
from onceward_plugins.bookings.store import Issued, Row
from onceward_plugins.bookings.wording import caller_of, day_of
from onceward_plugins.passes import GuestPasses, PassTerms

SOON_DAYS = 14
MAX_AHEAD = 100
"""Passes are limited in number, so only this many of the nearest stays get theirs before time."""
SUSPENDED = "bookings.suspended"

_DAY_MS = 86_400_000
_MAX_NAME = 80


class Issuing:
    """`troubles` says, by calendar and stay, what keeps a pass from being as it should.

    `refused` says, by calendar and target, why no pass can hold that target now.
    """

    def __init__(self, host: Host, passes: GuestPasses) -> None:
        self._host = host
        self._passes = passes
        self.troubles: dict[str, dict[str, str]] = {}
        self.refused: dict[str, dict[str, str]] = {}

    async def settle(self, name: str, calendar: Calendar) -> None:
        """Make and change what one calendar's stays need. What is refused is tried next time."""
        host, now_ms = self._host, self._host.clock.now_ms()
        rows, suspended = await host.read(lambda tx: (store.rows(tx), tx.recall(SUSPENDED, bool)))
        rows = [row for row in rows if not row.stay.closed and now_ms < row.stay.entry.ends_at_ms]
        grants, troubles = await self._grants(name, calendar), {}
        # A door code does not wait for a lamp's adapter. The lamp is added when that is back.
        needed = calendar.locks or (() if grants else (*calendar.targets, *calendar.remote_entry))
        providers = (host.providers.get(each.partition("/")[0]) for each in needed)
        is_loaded = all(each.loaded for each in providers if each)
        for rank, row in enumerate(rows):
            if suspended or row.calendar != name or not (row.issued or _is_due(row, rank, now_ms)):
                continue
            terms = self._terms(row, calendar, grants)
            later = _later_passes(row, rows[rank:], now_ms)
            try:
                if row.issued:
                    await self._change(row, row.issued, terms, later)
                    if terms.locks and _follows_another(row, rows[:rank], now_ms):
                        await self._passes.check_slots(row.issued.pass_id, later)
                elif is_loaded:
                    await self._issue(row, terms, later)
            except Refusal as refusal:
                troubles[row.stay.id] = refusal.detail
        self.troubles[name] = troubles

    async def _grants(self, name: str, calendar: Calendar) -> list[Grant]:
        """What a pass cannot hold is left out, so that it keeps no guest from the door."""
        grants, refused = [], {}
        for grant in grants_of(self._host, calendar)[0]:
            if why := await self._passes.objection(grant):
                refused[grant.targets[0]] = why
            else:
                grants.append(grant)
        self.refused[name] = refused
        return grants

    async def _issue(self, row: Row, terms: PassTerms, later: list[str]) -> None:
        def note(tx: Transaction, pass_id: str) -> None:
            store.keep_issued(tx, row.stay.id, Issued(pass_id, terms))

        await self._passes.issue(terms, caller_of(row.calendar), then=note, ahead_of=later)

    async def _change(self, row: Row, issued: Issued, terms: PassTerms, later: list[str]) -> None:
        # The dates go first, since a device that is refused must not keep a guest from the door.
        dates = replace(issued.terms, starts_at_ms=terms.starts_at_ms, ends_at_ms=terms.ends_at_ms)
        for was, to in ((issued.terms, dates), (dates, terms)):
            if was != to:
                by, now = caller_of(row.calendar), Issued(issued.pass_id, to)
                await self._passes.change(issued.pass_id, was, to, by, ahead_of=later)
                await self._note(row, now)

    async def _note(self, row: Row, issued: Issued) -> None:
        await self._host.write(lambda tx: store.keep_issued(tx, row.stay.id, issued))

    def _terms(self, row: Row, calendar: Calendar, grants: list[Grant]) -> PassTerms:
        entry = row.stay.entry
        # A device that is away for a moment stays in the passes that have it.
        listed = {*calendar.targets, *calendar.remote_entry}
        away = [
            each
            for each in (row.issued.terms.grants if row.issued else ())
            if each.targets[0] in listed and not self._host.find_target(each.targets[0])
        ]
        unnamed = f"Guest of {day_of(entry.starts_at_ms, self._host.time_zone)}"
        return PassTerms(
            name=entry.name[:_MAX_NAME] or unnamed,
            starts_at_ms=entry.starts_at_ms,
            ends_at_ms=entry.ends_at_ms,
            grants=tuple(
                sorted((*grants, *away), key=lambda each: (each.targets, each.capability))
            ),
            locks=calendar.locks,
        )


def _is_due(row: Row, rank: int, now_ms: int) -> bool:
    entry = row.stay.entry
    is_repeat = bool(entry.occurrence) and entry.days_ms is None
    is_early = rank < MAX_AHEAD and not is_repeat and entry.ends_at_ms < now_ms + 366 * _DAY_MS
    return is_early or entry.starts_at_ms < now_ms + SOON_DAYS * _DAY_MS


def _later_passes(row: Row, rows: Sequence[Row], now_ms: int) -> list[str]:
    after_ms = max(now_ms, row.stay.entry.starts_at_ms)
    return [e.issued.pass_id for e in rows if e.issued and e.issued.terms.starts_at_ms > after_ms]


def _follows_another(row: Row, nearer: Sequence[Row], now_ms: int) -> bool:
    """Whether a nearer stay may have taken its slot. Once it has begun, its pass says so itself."""
    entry = row.stay.entry
    return now_ms < entry.starts_at_ms and any(each.stay.entry.overlaps(entry) for each in nearer)
