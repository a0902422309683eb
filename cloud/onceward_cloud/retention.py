"""Pruning old jobs and old lines of the record. It goes by count, so a wrong clock prunes nothing.

A pruned job leaves a mark for good, in the transaction that deletes it, so its id never runs again.
"""

import hashlib

from sqlalchemy import ColumnElement, Connection, TableClause, delete, exists, insert, select, true

from onceward_cloud.store.tables import dump, gateways, jobs, pruned_jobs, record

STEP = 500

_OFFERED = record.c.kind == "job.offered"
# An enrolled gateway may still deliver the receipt that a job lacks.
_SETTLED = jobs.c.receipt.is_not(None) | ~exists().where(gateways.c.id == jobs.c.gateway_id)

Backlog = tuple[TableClause, ColumnElement[bool]]
"""A table, and which of its rows may go."""


def was_pruned(db: Connection, gateway: str, operator: str, job_id: str) -> bool:
    mark = _mark(gateway, operator, job_id)
    return db.scalar(select(pruned_jobs.c.mark).where(pruned_jobs.c.mark == mark)) is not None


def backlogs(db: Connection, keep: int) -> list[Backlog]:
    """Offers are counted apart in the record, so that no flood of them pushes a change out."""
    found = []
    for table, kind in ((jobs, true()), (record, _OFFERED), (record, ~_OFFERED)):
        newest_first = select(table.c.position).where(kind).order_by(table.c.position.desc())
        if last := db.scalar(newest_first.offset(keep).limit(1)):
            found.append(
                (table, (table.c.position <= last) & (_SETTLED if table is jobs else kind))
            )
    return found


def prune(db: Connection, backlog: Backlog) -> bool:
    """Delete one step of it, and say whether more may be left."""
    table, is_old = backlog
    step = select(table.c.position).where(is_old).order_by(table.c.position).limit(STEP)
    query = delete(table).where(table.c.position.in_(db.scalars(step).all()))
    gone = db.execute(query.returning(*table.c)).all()
    if gone and table is jobs:
        marks = [{"mark": _mark(job.gateway, job.operator, job.job_id)} for job in gone]
        db.execute(insert(pruned_jobs), marks)
    return len(gone) == STEP


def _mark(*names: str) -> str:
    return hashlib.blake2b(dump(names).encode(), digest_size=16).hexdigest()
