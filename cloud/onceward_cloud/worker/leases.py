"""Sharing the shards out among the workers that are alive.

A worker that has not renewed its lease for `takeover_s` is dead to the others. One that only seemed
dead changes nothing afterwards, since each of its writes checks who holds the shard.
"""

import math

from sqlalchemy import Connection, delete, func, insert, select, update

from onceward_cloud.store.database import now_ms
from onceward_cloud.store.tables import shards, workers


def add_shards(db: Connection, wanted: int) -> None:
    """Their number only grows, because a gateway stays in the shard that its topics name."""
    count = db.execute(select(func.count()).select_from(shards)).scalar_one()
    if count < wanted:
        db.execute(insert(shards), [{"number": n, "revision": 0} for n in range(count, wanted)])


def renew(db: Connection, worker: str, takeover_s: float) -> dict[int, int]:
    """Keep or take a fair share, and let go of the rest. Returns each held shard's revision."""
    rows = db.execute(select(shards).order_by(shards.c.number).with_for_update()).all()
    now = now_ms()
    is_dead = workers.c.seen_at_ms <= now - int(takeover_s * 1000)
    db.execute(delete(workers).where(is_dead | (workers.c.id == worker)))
    db.execute(insert(workers).values(id=worker, seen_at_ms=now))
    alive = set(db.scalars(select(workers.c.id)))
    held = [row for row in rows if row.worker == worker]
    free = [row for row in rows if row.worker not in alive]
    share = (held + free)[: math.ceil(len(rows) / len(alive))]
    for holder, changed in ((None, held[len(share) :]), (worker, share[len(held) :])):
        if numbers := [row.number for row in changed]:
            db.execute(update(shards).where(shards.c.number.in_(numbers)).values(worker=holder))
    return {row.number: row.revision for row in share}


def resign(db: Connection, worker: str) -> None:
    """Let the others take over without waiting."""
    db.execute(delete(workers).where(workers.c.id == worker))
