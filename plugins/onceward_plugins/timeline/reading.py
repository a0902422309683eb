"""Jobs, changes, refusals, lock events and gaps, merged newest first.

Paging neither skips nor repeats a line.
"""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from onceward import AuditEntry, Host, Receipt, canonical_json
from onceward_plugins.timeline import lines, lock_events
from onceward_plugins.timeline.gaps import find_gaps, find_lock_gaps
from onceward_plugins.timeline.moments import Moment, Scope
from onceward_plugins.timeline.names import Names
from onceward_plugins.wording import Words

_SCAN = 20_000
_KINDS = {"refusals": ("request.refused", "request.flood"), "observations": (lock_events.KIND,)}

Chain = Literal["changes", "observations", "refusals"]


class Cursor(Struct, frozen=True):
    """Go on from this time, after so many of the lines that have exactly that time."""

    at_ms: int
    skip: int

    def __str__(self) -> str:
        return f"{self.at_ms}-{self.skip}"


class Reading:
    """One reader's view, with the names as they are now."""

    def __init__(self, host: Host, words: Words, names: Names, scope: Scope) -> None:
        self._host = host
        self._names = names
        self._words = words
        self._scope = scope
        self._by_time = False

    async def page(self, limit: int, cursor: Cursor | None) -> tuple[list[Moment], Cursor | None]:
        """Up to `limit` lines after the cursor, and the next cursor if more remain."""
        scope, words, skip = self._scope, self._words, cursor.skip if cursor else 0
        if cursor:
            scope = replace(scope, until_ms=min(scope.until_ms, cursor.at_ms + 1))
        need = skip + limit + 1
        # Once a clock was put back, the order of the record is no longer that of its dates.
        self._by_time = bool(
            await self._host.history.entries("changes", kinds=("clock.accepted",), limit=1)
        )
        receipts = await self._receipts(scope, need)
        changes = await self._entries("changes", scope, need)
        refusals = await self._entries("refusals", scope, need)
        events = await self._entries("observations", scope, need)
        # The sort is stable, so within one millisecond an effect comes after its cause.
        moments = [
            *await self._gaps(scope, need),
            *(lines.lock_event(event, words, self._host) for event in events),
            *(lines.refusal(entry, words) for entry in refusals),
            *(lines.job(receipt, words, self._host) for receipt in receipts),
            *(lines.change(entry, words, self._host) for entry in changes),
        ]
        moments.sort(key=lambda moment: -moment.at_ms)
        taken, following = moments[: skip + limit], None
        if len(moments) > len(taken):
            last_ms = taken[-1].at_ms
            following = Cursor(last_ms, sum(moment.at_ms == last_ms for moment in taken))
        echoes, now_ms = _echoes(changes, words), self._host.clock.now_ms()
        shown = (moment for moment in taken[skip:] if moment.reference not in echoes)
        return [lines.doubted(each) if each.at_ms > now_ms else each for each in shown], following

    async def _receipts(self, scope: Scope, limit: int) -> list[Receipt]:
        found: list[Receipt] = []
        for target, since_ms, until_ms in _searches(scope):
            found += await self._host.history.receipts(
                limit=limit,
                caller=scope.who,
                target=target,
                since_ms=since_ms,
                until_ms=until_ms,
                by_time=self._by_time,
            )
        return [
            replace(each, target=self._names.current(each.target, each.received_at_ms or 0))
            for each in found
        ]

    async def _entries(self, chain: Chain, scope: Scope, limit: int) -> list[AuditEntry]:
        found: dict[int, AuditEntry] = {}
        for target, since_ms, until_ms in _searches(scope):
            both = scope.who and target
            entries = await self._host.history.entries(
                chain,
                limit=_SCAN if both else limit,
                kinds=_KINDS.get(chain),
                mentioning=scope.who or target,
                since_ms=since_ms,
                until_ms=until_ms,
                by_time=self._by_time,
            )
            if both:
                wanted = canonical_json(target)
                entries = [each for each in entries if wanted in canonical_json(each.details)]
            found |= {entry.number: entry for entry in entries[:limit]}
        return [self._renamed(found[number]) for number in sorted(found, reverse=True)]

    def _renamed(self, entry: AuditEntry) -> AuditEntry:
        if not isinstance(target := entry.details.get("target"), str):
            return entry
        current = self._names.current(target, entry.at_ms)
        return replace(entry, details={**entry.details, "target": current})

    async def _gaps(self, scope: Scope, limit: int) -> list[Moment]:
        """A gap is listed whoever is asked about, since anyone may have come during it."""
        history = self._host.history
        links = await history.entries("links", limit=_SCAN)
        gaps = find_gaps(links[::-1], self._host.providers)
        changes = [
            entry
            for word in (lock_events.OFFLINE, lock_events.BACK)
            for entry in await history.entries(
                "observations", kinds=(lock_events.KIND,), mentioning=word, limit=_SCAN
            )
        ]
        gaps += find_lock_gaps(sorted(changes, key=lambda entry: entry.number), gaps)
        written = {alias.written for alias in scope.aliases}
        adapters = {each.partition("/")[0] for each in written}
        shown = [
            gap
            for gap in reversed(gaps)
            if gap.starts_at_ms < scope.until_ms
            and (gap.ends_at_ms is None or gap.ends_at_ms >= scope.since_ms)
            and (not written or (gap.adapter in {None, *adapters} and gap.lock in {None, *written}))
        ]
        shown.sort(key=lambda gap: -gap.starts_at_ms)
        return [lines.gap(gap, self._words, self._host) for gap in shown[:limit]]


def _searches(scope: Scope) -> Iterator[tuple[str | None, int, int]]:
    """Each way of writing the target, with the part of the scope's time when it meant that."""
    if not scope.aliases:
        yield None, scope.since_ms, scope.until_ms
    for each in scope.aliases:
        yield each.written, max(each.since_ms, scope.since_ms), min(each.until_ms, scope.until_ms)


def _echoes(changes: list[AuditEntry], words: Words) -> set[str]:
    """The ids of entries that only repeat, in the core's terms, what another line says."""
    told = {
        (entry.at_ms, sentence.grant)
        for entry in changes
        if (sentence := words.entry(entry)) and sentence.grant
    }
    return {
        entry.id
        for entry in changes
        if entry.kind == "target.pinned"
        or words.is_routine(entry)
        or (entry.kind.startswith("grant.") and (entry.at_ms, entry.details.get("grant")) in told)
    }
