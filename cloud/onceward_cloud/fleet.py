"""The enrolled gateways, as operators see and change them."""

from collections.abc import Mapping
from typing import Any

from msgspec import UNSET
from sqlalchemy import ColumnElement, Connection, delete, func, select, true, update

from onceward import Refusal
from onceward_cloud import record
from onceward_cloud.model import Gateway, Operator, Target
from onceward_cloud.rules import Projection
from onceward_cloud.store.database import now_ms
from onceward_cloud.store.tables import (
    AnyRow,
    gateways,
    integrations,
    invitations,
    load,
    shards,
    streams,
    workers,
)
from onceward_plugins.cloudlink.wire import Binding, Observation, Topology, convert

Condition = ColumnElement[bool]

STATES: dict[str, Condition] = {
    "enrolled": gateways.c.name.is_not(None),
    "online": gateways.c.online == 1,
    "offline": gateways.c.online == 0,
    "cloned": gateways.c.cloned_at_ms.is_not(None),
}


def not_found(name: str) -> Refusal:
    return Refusal("GATEWAY_NOT_FOUND", f"No gateway named {name} has joined.")


def find(db: Connection, name: str, *, lock: bool = False) -> AnyRow | None:
    query = select(gateways).where(gateways.c.name == name)
    return db.execute(query.with_for_update() if lock else query).first()


def get(db: Connection, name: str, *, lock: bool = False) -> AnyRow:
    if row := find(db, name, lock=lock):
        return row
    raise not_found(name)


def change(db: Connection, gateway: AnyRow, **values: Any) -> AnyRow:
    """Set columns of a gateway, and return its new row."""
    query = update(gateways).where(gateways.c.id == gateway.id).values(values)
    return db.execute(query.returning(*gateways.c)).one()


def binding_of(gateway: AnyRow) -> Binding:
    """Its latest session."""
    return Binding(gateway.id, gateway.session_id, gateway.session_epoch, 1)


def capabilities_of(gateway: AnyRow) -> tuple[str, ...]:
    return tuple(load(gateway.manifest)["capabilities"]) if gateway.manifest else ()


def is_served(db: Connection, takeover_s: float) -> bool:
    """Whether any worker runs. Without one, what the rows say of who is online is old."""
    alive = workers.c.seen_at_ms > now_ms() - int(takeover_s * 1000)
    return db.scalar(select(workers.c.id).where(alive).limit(1)) is not None


def view(row: AnyRow, served: bool) -> Gateway:
    return Gateway(
        name=row.name,
        gateway_id=row.id,
        online=bool(row.online) if served else None,
        since_ms=row.since_ms,
        enrolled_at_ms=row.enrolled_at_ms,
        cloned_at_ms=row.cloned_at_ms,
        capabilities=capabilities_of(row),
        version=load(row.manifest)["aether_version"] if row.manifest else None,
        key_id=row.key_id,
        public_key=row.public_key,
        offer_key=row.offer_key,
    )


def listed(
    db: Connection, by: Operator, after: str, limit: int, *wanted: Condition
) -> list[AnyRow]:
    query = select(gateways).where(gateways.c.name > after, _seen_by(by), *wanted)
    return list(db.execute(query.order_by(gateways.c.name).limit(limit)))


def name_has(text: str) -> Condition:
    return gateways.c.name.icontains(text, autoescape=True)


def count(db: Connection, by: Operator, states: Mapping[str, Condition]) -> dict[str, int]:
    """How many of an operator's gateways are in each state."""
    query = select(*(func.count().filter(each) for each in states.values()))
    counts = db.execute(query.where(STATES["enrolled"], _seen_by(by))).one()
    return dict(zip(states, counts, strict=True))


def _seen_by(by: Operator) -> Condition:
    return true() if by.gateways is None else gateways.c.name.in_(by.gateways)


def projections(
    db: Connection, gateway_id: str, only: str | None = None, *, observed: bool = True
) -> dict[str, Projection]:
    """A gateway's integrations by name. Without `observed`, their states are not read."""
    query = select(integrations).where(integrations.c.gateway_id == gateway_id)
    found = {}
    for row in db.execute(query if only is None else query.where(integrations.c.name == only)):
        projection = found[row.name] = Projection(convert(load(row.topology), Topology))
        for seen in convert(load(row.observations), list[Observation]) if observed else ():
            projection.points[seen.entity_id, seen.point_key] = seen
    return found


def targets(db: Connection, gateway: AnyRow, served: bool) -> list[Target]:
    found = []
    for adapter, projection in projections(db, gateway.id).items():
        for entity in projection.by_address.values():
            keys = [point.point_key for point in entity.points]
            seen = list(filter(None, (projection.points.get((entity.entity_id, k)) for k in keys)))
            values = {each.point_key: _value(each) for each in seen}
            is_held = bool(seen) and all(each.quality != "uncertain" for each in seen)
            target = Target(
                target=f"{adapter}/{entity.name_at_home}",
                title=entity.name,
                kind=entity.entity_kind,
                state=dict.fromkeys(keys) | values,
                observed_at_ms=max((int(each.observed_at_ms) for each in seen), default=None),
                current=served and bool(gateway.online) and is_held,
            )
            found.append(target)
    return sorted(found, key=lambda each: each.target)


def remove(db: Connection, name: str, by: Operator) -> None:
    """Remove a gateway, or take back the invitation of one that has not joined."""
    invited = db.execute(delete(invitations).where(invitations.c.name == name)).rowcount
    if gateway := find(db, name, lock=True):
        forget(db, gateway)
    elif not invited:
        raise not_found(name)
    record.note(db, "gateway.removed", by, name)


def forget(db: Connection, gateway: AnyRow) -> None:
    """Its jobs and record stay. Its worker ends its session and deletes its login."""
    change(db, gateway, name=None, online=0, manifest=None)
    for table in (streams, integrations):
        db.execute(delete(table).where(table.c.gateway_id == gateway.id))
    shard = update(shards).where(shards.c.number == gateway.shard)
    db.execute(shard.values(revision=shards.c.revision + 1))


def trust(db: Connection, name: str, by: Operator) -> None:
    change(db, get(db, name, lock=True), cloned_at_ms=None, past_run_ids="[]")
    record.note(db, "gateway.trusted", by, name)


def _value(seen: Observation) -> Any:
    if seen.value is UNSET:
        return None
    value = seen.value.value
    return int(value) if type(value) not in (bool, float, str) else value
