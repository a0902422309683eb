"""The gateway's own background work. When nothing happens, it writes only the time, and seldom."""

from contextlib import suppress

import anyio

from onceward.authority import consents
from onceward.clock import Clock
from onceward.errors import StorageError
from onceward.hours import WeeklyHours
from onceward.jobs import retention
from onceward.runtime.gateway import Gateway
from onceward.store.database import LATEST_TIME
from onceward.store.transaction import Transaction

FIRST_PRUNE_S = 30
_PRUNE_EVERY_S = 600
_TICK_S = 1.0
_MINUTE_MS = 60_000
_STILL_RUNNING_MS = 15 * _MINUTE_MS
_WEEK_MS = 7 * 86_400_000


async def run(gateway: Gateway) -> None:
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(_tick, gateway)
        tasks.start_soon(_prune, gateway)


async def _tick(gateway: Gateway) -> None:
    database = gateway.database
    checked_ms = database.last_seen_ms or 0

    def note_lapses(tx: Transaction) -> int:
        """Store the time when a grant ends, so that no restart can find it unended."""
        consents.lapse(tx)
        lapsed = "SELECT 1 FROM grant_sets WHERE ends_at_ms > ? AND ends_at_ms <= ? LIMIT 1"
        ended = tx.row(lapsed, checked_ms, tx.now_ms) or _hours_closed(
            tx, gateway.clock, checked_ms
        )
        # After a power cut, the last stored time is all that says when the gateway stopped.
        is_stale = tx.now_ms - (tx.recall(LATEST_TIME, int) or 0) >= _STILL_RUNNING_MS
        # After a failure, the same small write finds out whether the disk is back.
        if database.failure or ended or is_stale:
            database.mark_time(tx)
        return tx.now_ms

    while True:
        await anyio.sleep(_TICK_S)
        gateway.refusals.tick()
        with suppress(StorageError):
            checked_ms = await database.write(note_lapses)


def _hours_closed(tx: Transaction, clock: Clock, since_ms: int) -> bool:
    """Whether some grant's weekly hours have ended since then. It looks once in each minute."""
    if since_ms // _MINUTE_MS >= tx.now_ms // _MINUTE_MS:
        return False
    since_ms = max(since_ms, tx.now_ms - _WEEK_MS)
    query = "SELECT DISTINCT hours FROM grant_sets WHERE hours IS NOT NULL"
    return any(
        end_ms <= tx.now_ms
        for (hours,) in tx.rows(query)
        for _, end_ms in WeeklyHours(hours.split("\n")).windows(since_ms, tx.now_ms + 1, clock.zone)
    )


async def _prune(gateway: Gateway) -> None:
    database, pruned_at_commit = gateway.database, -1
    await anyio.sleep(FIRST_PRUNE_S)
    while True:
        if database.commits != pruned_at_commit:
            with suppress(StorageError):
                await retention.prune(database, gateway.setup.retention, gently=True)
                pruned_at_commit = database.commits
        await anyio.sleep(_PRUNE_EVERY_S)
