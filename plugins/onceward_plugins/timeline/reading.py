"""Jobs, changes, refusals, lock events and gaps, merged newest first.

Paging neither skips nor repeats a line.
"""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from onceward import AuditEntry, Host, canonical_json
from onceward_plugins.timeline import lines, lock_events
from onceward_plugins.timeline.gaps import find_gaps
from onceward_plugins.timeline.moments import Moment, Scope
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

    def __init__(self, host: Host, words: Words, scope: Scope) -> None:
        self._host = host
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
        receipts = await self._host.history.receipts(
            limit=need,
            caller=scope.who,
            target=scope.target,
            since_ms=scope.since_ms,
            until_ms=scope.until_ms,
            by_time=self._by_time,
        )
        changes = await self._entries("changes", scope, need)
        refusals = await self._entries("refusals", scope, need)
        events = await self._lock_events(scope, need)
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

    async def _lock_events(self, scope: Scope, limit: int) -> list[AuditEntry]:
        """Those of the lock that has this name now, and of any that had it before."""
        found: dict[int, AuditEntry] = {}
        lock = self._host.find_target(scope.target) if scope.target else None
        for target in {scope.target, lock.identity if lock else scope.target}:
            entries = await self._entries("observations", replace(scope, target=target), limit)
            found |= {entry.number: entry for entry in entries}
        return [found[number] for number in sorted(found, reverse=True)]

    async def _entries(self, chain: Chain, scope: Scope, limit: int) -> list[AuditEntry]:
        both = scope.who and scope.target
        entries = await self._host.history.entries(
            chain,
            limit=_SCAN if both else limit,
            kinds=_KINDS.get(chain),
            mentioning=scope.who or scope.target,
            since_ms=scope.since_ms,
            until_ms=scope.until_ms,
            by_time=self._by_time,
        )
        if not both:
            return entries
        target = canonical_json(scope.target)
        return [entry for entry in entries if target in canonical_json(entry.details)][:limit]

    async def _gaps(self, scope: Scope, limit: int) -> list[Moment]:
        """A gap is listed whoever is asked about, since anyone may have come during it."""
        links = await self._host.history.entries("links", limit=_SCAN)
        adapter = scope.target and scope.target.partition("/")[0]
        gaps = [
            gap
            for gap in reversed(find_gaps(links[::-1], self._host.providers))
            if gap.starts_at_ms < scope.until_ms
            and (gap.ends_at_ms is None or gap.ends_at_ms >= scope.since_ms)
            and (not adapter or gap.adapter in (None, adapter))
        ]
        gaps.sort(key=lambda gap: -gap.starts_at_ms)
        return [lines.gap(gap, self._words) for gap in gaps[:limit]]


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
