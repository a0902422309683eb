"""Pruning of old jobs and audit entries.

It goes by count and never reads the clock, so a clock that jumps ahead prunes nothing. A pruned job
leaves its id, digest and stage for good, and so can never run again. Refusals are counted apart
from attempts, so that a flood of them pushes out only other refusals.
"""

from collections.abc import Callable
from functools import partial

import anyio

from onceward.model.job import Stage
from onceward.model.settings import Retention
from onceward.store.audit import CHECKPOINT_EVERY, Chain
from onceward.store.database import Database
from onceward.store.transaction import Transaction

_BATCH = 250
_KEPT_DIGEST_BYTES = 16
"""Enough to tell requests apart. With all of it, many rows would each take a second page."""
_REST_PER_WORK = 12


async def prune(database: Database, keep: Retention, *, gently: bool = False) -> int:
    """Prune in small commits, between which jobs go on. Returns the number of rows removed.

    With `gently`, it rests after each commit, and so leaves most of the time to jobs.
    """
    steps: list[Callable[[Transaction], int]] = []
    for attempted, count in ((True, keep.jobs), (False, keep.refusals)):
        newest = await database.read(partial(_newest_to_prune, attempted=attempted, keep=count))
        steps.append(_JobPruner(attempted, newest or 0).step)
    lengths: dict[Chain, int] = {
        "jobs": 2 * keep.jobs,
        "refusals": keep.refusals,
        "changes": keep.changes,
        "links": keep.refusals,
        "observations": keep.changes,
    }
    steps += [partial(_shorten, chain=chain, keep=count) for chain, count in lengths.items()]
    total = 0
    for step in steps:
        while True:
            started_s = anyio.current_time()
            if not (removed := await database.write(step)):
                break
            total += removed
            if gently:
                await anyio.sleep(_REST_PER_WORK * (anyio.current_time() - started_s))
    return total


def _newest_to_prune(tx: Transaction, attempted: bool, keep: int) -> int | None:
    # Naming the stage lets an index find the refusals, which may be few in a long ledger.
    which = "IS NOT NULL" if attempted else f"IS NULL AND state = '{Stage.EDGE_REJECTED}'"
    seq: int | None = tx.value(
        f"SELECT seq FROM jobs WHERE attempted_at_ms {which} ORDER BY seq DESC LIMIT 1 OFFSET ?",
        keep,
    )
    return seq


class _JobPruner:
    """Walks the ledger once, oldest first."""

    def __init__(self, attempted: bool, newest: int) -> None:
        self._attempted = attempted
        self._newest = newest
        self._after = 0

    def step(self, tx: Transaction) -> int:
        rows = tx.rows(
            """
            DELETE FROM jobs WHERE seq IN (
                SELECT seq FROM jobs
                WHERE seq > ? AND seq <= ? AND (attempted_at_ms IS NOT NULL) = ? AND NOT open
                ORDER BY seq LIMIT ?
            ) RETURNING seq, id, substr(digest, 1, ?), state
            """,
            self._after,
            self._newest,
            self._attempted,
            _BATCH,
            _KEPT_DIGEST_BYTES,
        )
        for seq, *record in rows:
            tx.execute("INSERT INTO pruned_jobs (id, digest, stage) VALUES (?, ?, ?)", *record)
            self._after = max(self._after, seq)
        return len(rows)


def _shorten(tx: Transaction, chain: Chain, keep: int) -> int:
    """Cut one stretch off a chain, so that what is left starts at a checkpoint."""
    first, last = (
        tx.value(f"SELECT {end}(number) FROM audit WHERE chain = ?", chain) or 0
        for end in ("min", "max")
    )
    checkpoint = (first // CHECKPOINT_EVERY + 1) * CHECKPOINT_EVERY
    if last - checkpoint < keep:
        return 0
    return tx.execute("DELETE FROM audit WHERE chain = ? AND number < ?", chain, checkpoint)
