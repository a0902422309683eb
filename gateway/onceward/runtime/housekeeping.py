"""The gateway's own background work. When nothing happens, it writes nothing."""

from contextlib import suppress

import anyio

from onceward.errors import StorageError
from onceward.jobs import retention
from onceward.runtime.gateway import Gateway
from onceward.store.transaction import Transaction

FIRST_PRUNE_S = 30
_PRUNE_EVERY_S = 600
_TICK_S = 1.0


async def run(gateway: Gateway) -> None:
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(_tick, gateway)
        tasks.start_soon(_prune, gateway)


async def _tick(gateway: Gateway) -> None:
    database = gateway.database
    checked_ms = database.last_seen_ms or 0

    def note_lapses(tx: Transaction) -> int:
        """Store the time when a grant ends, so that no restart can find it unended."""
        lapsed = "SELECT 1 FROM grant_sets WHERE ends_at_ms > ? AND ends_at_ms <= ? LIMIT 1"
        # After a failure, the same small write finds out whether the disk is back.
        if database.failure or tx.row(lapsed, checked_ms, tx.now_ms):
            database.mark_time(tx)
        return tx.now_ms

    while True:
        await anyio.sleep(_TICK_S)
        gateway.refusals.tick()
        with suppress(StorageError):
            checked_ms = await database.write(note_lapses)


async def _prune(gateway: Gateway) -> None:
    database, pruned_at_commit = gateway.database, -1
    await anyio.sleep(FIRST_PRUNE_S)
    while True:
        if database.commits != pruned_at_commit:
            with suppress(StorageError):
                await retention.prune(database, gateway.setup.retention, gently=True)
                pruned_at_commit = database.commits
        await anyio.sleep(_PRUNE_EVERY_S)
