"""The record of who did what. An entry is written in the transaction of the change itself."""

from typing import Any

from sqlalchemy import Connection, insert, select

from onceward_cloud.model import Entry, Operator
from onceward_cloud.store.database import now_ms
from onceward_cloud.store.tables import dump, load, record


def note(db: Connection, kind: str, by: Operator | None, gateway: str | None, **more: Any) -> None:
    operator = by.name if by else None
    values = {"kind": kind, "operator": operator, "gateway": gateway, "details": dump(more)}
    db.execute(insert(record), {"at_ms": now_ms(), **values})


def entries(
    db: Connection, by: Operator, gateway: str | None, before: int | None, limit: int
) -> list[Entry]:
    """Newest first. An operator who is limited to some gateways sees only theirs."""
    query = select(record).order_by(record.c.position.desc()).limit(limit)
    if by.gateways is not None:
        query = query.where(record.c.gateway.in_(by.gateways))
    if gateway:
        query = query.where(record.c.gateway == gateway)
    if before is not None:
        query = query.where(record.c.position < before)
    return [
        Entry(
            position=row.position,
            at_ms=row.at_ms,
            kind=row.kind,
            by=row.operator,
            gateway=row.gateway,
            details=load(row.details),
        )
        for row in db.execute(query)
    ]
