"""Keeps each calendar's stays in step with its readings and with the owner's answers.

One change runs at a time. A reading that fails or is empty changes no stay, and a pass is revoked
before its stay is noted as closed, so a crash between the two leaves no access open.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import partial
from secrets import token_hex

import anyio
from msgspec.structs import replace

from onceward import Host, Refusal, Transaction
from onceward_plugins.bookings import decisions, store
from onceward_plugins.bookings.decisions import Decision, Seen
from onceward_plugins.bookings.entries import entries_of
from onceward_plugins.bookings.events import Problem, Reading, Unreadable
from onceward_plugins.bookings.issuing import Issuing
from onceward_plugins.bookings.settings import Calendar
from onceward_plugins.bookings.sources import Source
from onceward_plugins.bookings.stays import Answer, Stay, entry_id
from onceward_plugins.bookings.store import Known, Row
from onceward_plugins.bookings.wording import caller_of
from onceward_plugins.passes import GuestPasses

EMPTY = "It is empty, although it had bookings."

_PAST_KEPT = 200


@dataclass
class Status:
    """How a calendar has been doing since the gateway started."""

    source: Source
    reading: anyio.Lock = field(default_factory=anyio.Lock)
    decision: Decision = field(default_factory=lambda: Decision(stays=[], questions=[], skipped=[]))
    problems: tuple[Problem, ...] = ()
    read_at_ms: int | None = None
    failures: int = 0
    failing_since_ms: int | None = None
    cause: str = ""


@dataclass
class _Draft:
    """One calendar's records while they are being changed."""

    rows: list[Row]
    stored: Known
    known: Known
    stays: list[Stay]


class CalendarFollower:
    """Reads calendars and takes the owner's answers, for the polling and the console's pages."""

    def __init__(self, host: Host, calendars: Callable[[], Mapping[str, Calendar]]) -> None:
        self.host = host
        self.calendars = calendars
        (self.passes,) = host.contributions(GuestPasses)
        self.issuing = Issuing(host, self.passes)
        self._statuses: dict[str, Status] = {}
        self._changing = anyio.Lock()

    def status(self, name: str) -> Status:
        """How one calendar is doing."""
        return self._statuses.setdefault(name, Status(Source(self.host)))

    async def load(self) -> None:
        """Recall what waits for the owner, and forget removed calendars. No pass is changed."""
        async with self._changing:
            calendars = self.calendars()
            self._statuses = {name: self.status(name) for name in calendars}
            await self.host.write(lambda tx: store.forget_removed(tx, calendars))
            for name in calendars:
                draft = await self._draft(name)
                self._show(name, draft, await self._decide(name, draft, is_fresh=False))

    async def poll(self, name: str) -> None:
        """Read a calendar, and follow what it says."""
        if (calendar := self.calendars().get(name)) is None:
            raise _has_changed()
        status = self.status(name)
        async with status.reading:  # An older answer must not be applied after a newer one.
            await self._poll(name, calendar, status)

    async def _poll(self, name: str, calendar: Calendar, status: Status) -> None:
        try:
            reading, cause = await status.source.read(calendar), ""
        except Unreadable as error:
            reading, cause = None, str(error)
        now_ms = self.host.clock.now_ms()
        stays = (each for each in status.decision.stays if not each.closed)
        if reading and reading.is_empty and not all(decisions.is_leaving(s, now_ms) for s in stays):
            reading, cause = None, EMPTY
        await self.follow(name, reading)
        status.cause, status.failures = cause, status.failures + 1 if cause else 0
        status.failing_since_ms = (status.failing_since_ms or now_ms) if cause else None
        status.read_at_ms = status.read_at_ms if cause else now_ms

    async def follow(self, name: str, reading: Reading | None = None) -> None:
        """Bring a calendar's passes up to date, with a new reading or else the last good one."""
        async with self._changing:
            if name in self.calendars() and not self.host.clock.in_doubt:
                draft = await self._draft(name, reading)
                await self._apply(name, draft, is_fresh=bool(reading and not reading.is_empty))

    async def answer(self, name: str, question_id: str, answer: Answer, by: str) -> None:
        """Settle a question that waits for the owner."""

        def change(draft: _Draft, now: Decision) -> None:
            question = next((each for each in now.questions if each.id == question_id), None)
            if question is None or answer not in question.answers:
                raise _has_changed()
            now_ms = self.host.clock.now_ms()
            draft.stays = decisions.answered(now.stays, question, answer, now_ms, _new_id)
            if answer == "several":
                days = draft.known.turnovers | question.turnovers(self.host.time_zone)
                draft.known = replace(draft.known, turnovers=days)

        await self._as_owner(name, change, "bookings.answered", by, answer=answer)

    async def give_pass(self, name: str, shown: str, by: str) -> None:
        """Overrule the rules, or an earlier ending, for the entry with this `entry_id`."""

        def change(draft: _Draft, now: Decision) -> None:
            entries = [*now.skipped, *(each.entry for each in now.stays if each.closed == "owner")]
            entry = next((each for each in entries if entry_id(each) == shown), None)
            if entry is None or entry.skip in ("cancelled", "instant"):
                raise _has_changed()
            draft.stays = decisions.overruled(now.stays, entry, _new_id)

        await self._as_owner(name, change, "bookings.overruled", by, answer="pass")

    async def end_stay(self, name: str, stay_id: str, by: str) -> None:
        """Revoke a stay's pass, or see that it never gets one."""

        def change(draft: _Draft, now: Decision) -> None:
            if not any(each.id == stay_id for each in now.stays):
                raise _has_changed()
            draft.stays = [replace(s, closed="owner") if s.id == stay_id else s for s in now.stays]

        await self._as_owner(name, change, "bookings.overruled", by, answer="end")

    async def _as_owner(
        self, name: str, change: Callable[[_Draft, Decision], None], kind: str, by: str, answer: str
    ) -> None:
        self.host.clock.require_trusted()
        async with self._changing:
            if name not in self.calendars():
                raise _has_changed()
            draft = await self._draft(name)
            change(draft, await self._decide(name, draft, is_fresh=False))
            await self._revoke_closed(draft.rows, draft.stays, by)
            await self._apply(name, draft, is_fresh=False)
            await self.host.write(lambda tx: tx.audit(kind, calendar=name, answer=answer, by=by))

    async def _draft(self, name: str, reading: Reading | None = None) -> _Draft:
        calendars, zone = self.calendars(), self.host.time_zone
        # A calendar that was renamed finds its stays again, and makes no second passes.
        uids = {each.uid for each in reading.events if each.uid} if reading else set()

        def work(tx: Transaction) -> _Draft:
            rows = [
                row
                for row in store.rows(tx)
                if row.calendar == name
                or (row.calendar not in calendars and row.stay.entry.uid in uids)
            ]
            stored = store.known(tx, name)
            since = datetime.fromtimestamp(tx.now_ms / 1000, zone).date() - timedelta(days=1)
            turnovers = frozenset(day for day in stored.turnovers if day >= since)
            stays = filter(None, (self._with_its_pass(tx, row) for row in rows))
            return _Draft(rows, stored, Known(reading or stored.reading, turnovers), list(stays))

        return await self.host.read(work)

    def _with_its_pass(self, tx: Transaction, row: Row) -> Stay | None:
        """A stay is closed if the owner has cut its pass short, and is over if the pass ran out."""
        if row.issued is None or row.stay.closed:
            return row.stay
        found, given_ms = self.passes.find(tx, row.issued.pass_id), row.issued.terms.ends_at_ms
        if found and found.state not in ("ended", "revoked"):
            return row.stay
        has_run_out = given_ms <= tx.now_ms and not (found and found.state == "revoked")
        return None if has_run_out else replace(row.stay, closed="owner")

    async def _decide(self, name: str, draft: _Draft, *, is_fresh: bool) -> Decision:
        calendar, zone = self.calendars()[name], self.host.time_zone
        reading, now_ms = draft.known.reading, self.host.clock.now_ms()

        def work() -> Decision:
            seen = Seen(
                entries=entries_of(reading.events, calendar, zone, draft.known.turnovers),
                unread={each.uid for each in reading.problems},
                counts_absence=is_fresh,
            )
            absent_ms = round(calendar.absent_s * 1000)
            return decisions.decide(draft.stays, seen, now_ms, absent_ms, _new_id)

        return await anyio.to_thread.run_sync(work)

    async def _apply(self, name: str, draft: _Draft, *, is_fresh: bool) -> None:
        calendar = self.calendars()[name]
        decision = await self._decide(name, draft, is_fresh=is_fresh)
        await self._revoke_closed(draft.rows, decision.stays, caller_of(name))
        before = {row.stay for row in draft.rows if row.calendar == name}
        kept = [*decision.stays, *_past(draft.rows, decision, self.host.clock.now_ms())]
        changed = [each for each in kept if each not in before]
        gone = {row.stay.id for row in draft.rows} - {each.id for each in kept}

        def work(tx: Transaction) -> None:
            store.keep_known(tx, name, draft.known)
            store.keep_stays(tx, name, changed)
            store.forget_stays(tx, gone)

        if changed or gone or draft.known != draft.stored:
            await self.host.write(work)
        self._show(name, draft, decision)
        await self.issuing.settle(name, calendar)

    async def _revoke_closed(self, rows: list[Row], stays: list[Stay], by: str) -> None:
        closed = {each.id for each in stays if each.closed}
        for row in rows:
            if row.issued and row.stay.id in closed and not row.stay.closed:
                pass_id = row.issued.pass_id
                found = await self.host.read(partial(self.passes.find, pass_id=pass_id))
                if found and found.state not in ("ended", "revoked"):
                    await self.passes.revoke(pass_id, by)

    def _show(self, name: str, draft: _Draft, decision: Decision) -> None:
        status = self.status(name)
        status.decision, status.problems = decision, draft.known.reading.problems


def _past(rows: list[Row], decision: Decision, now_ms: int) -> list[Stay]:
    """The latest stays that are over, with nothing about their guests.

    They go by count and never by age, since a wrong clock may have ended them.
    """
    current = {each.id for each in decision.stays}
    stays = (row.stay for row in rows if row.stay.id not in current)
    over = [each for each in stays if 0 < each.entry.ends_at_ms <= now_ms]
    return [
        replace(each, entry=replace(each.entry, title="", name="", who=frozenset(), reservation=""))
        for each in over[-_PAST_KEPT:]
    ]


def _new_id() -> str:
    return token_hex(8)


def _has_changed() -> Refusal:
    return Refusal("BOOKING_CONFLICT", "This has changed since the page was shown. Reload it.")
