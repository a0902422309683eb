"""Storing what a gateway delivers: its manifest, topologies, observations and receipts.

The shared rules decide, on just those records that the one message touches. The caller holds the
gateway's lock, and acknowledges only after the commit.
"""

from typing import Any

import msgspec
from sqlalchemy import Connection, delete, func, insert, select, update

from onceward import Refusal, Stage
from onceward_cloud import fleet
from onceward_cloud.rules import MANIFEST, Epoch, Records
from onceward_cloud.store.database import now_ms
from onceward_cloud.store.tables import AnyRow, dump, integrations, jobs, load, streams
from onceward_plugins.cloudlink.wire import (
    ActionReceipt,
    Envelope,
    Manifest,
    ManifestReport,
    Members,
    Observations,
    Topology,
    convert,
    digest,
)

EPOCHS_KEPT = 8
MAX_EPOCHS = 512
"""Of all of one gateway's streams. It also bounds the number of its integrations."""


def manifest_cursors(db: Connection, gateway_id: str) -> list[Members]:
    records = Records()
    query = select(streams).where(streams.c.gateway_id == gateway_id, streams.c.kind == MANIFEST)
    for row in db.execute(query.order_by(streams.c.position.desc()).limit(EPOCHS_KEPT)):
        records.streams.epochs[row.stream_id, int(row.epoch)] = _epoch(row)
    return records.manifest_cursors()


def doubt_observations(db: Connection, gateway_id: str) -> None:
    """A session starts with the full state. What it does not report again is only the last seen."""
    own = integrations.c.gateway_id == gateway_id
    query = select(integrations.c.name, integrations.c.observations).where(own)
    for name, stored in db.execute(query).all():
        points = load(stored)
        for each in points:
            if each["quality"] == "good":
                each["quality"] = "uncertain"
        is_it = integrations.c.name == name
        db.execute(update(integrations).where(own, is_it).values(observations=dump(points)))


def admit(db: Connection, gateway: AnyRow, uplink: Envelope[Any], members: Members) -> bool:
    """Store a delivery, or recognise a repeat and return False. Raises `Refusal`."""
    payload, place = uplink.payload, uplink.delivery
    if not isinstance(payload, ActionReceipt | ManifestReport | Observations | Topology):
        raise Refusal("NOT_SUPPORTED", "This Cloud keeps no telemetry.")
    records, key = Records(), (place.stream_id, place.stream_epoch)
    records.manifest = convert(load(gateway.manifest), Manifest) if gateway.manifest else None
    records.check_declared(uplink.message_kind)
    of_stream = (streams.c.gateway_id == gateway.id, streams.c.stream_id == place.stream_id)
    stream = db.execute(select(streams).where(*of_stream, streams.c.epoch == str(key[1]))).first()
    if stream:
        records.streams.epochs[key] = _epoch(stream)
    is_wanted = True
    if isinstance(payload, ActionReceipt):
        is_wanted = _load_job(db, gateway, records, payload, members["payload"])
    elif not isinstance(payload, ManifestReport):
        records.projections = fleet.projections(db, gateway.id, payload.integration_id)
    was_known = bool(records.projections)
    if not records.admit(uplink, members, now_ms()):
        return False
    _store_epoch(db, gateway, stream, key, records.streams.epochs[key])
    if isinstance(payload, ManifestReport):
        fleet.change(db, gateway, manifest=dump(members["payload"]["manifest"]))
    elif not isinstance(payload, ActionReceipt):
        _store_integration(db, gateway, records, members["payload"], was_known)
    elif is_wanted:
        receipt = {"receipt": dump(members["payload"]), "receipt_at_ms": now_ms()}
        db.execute(update(jobs).where(jobs.c.id == payload.job_id).values(receipt))
    return is_wanted


def _epoch(row: AnyRow) -> Epoch:
    return msgspec.json.decode(row.state, type=Epoch)


def _load_job(
    db: Connection, gateway: AnyRow, records: Records, receipt: ActionReceipt, plain: Members
) -> bool:
    """Whether to keep the receipt. The first final one stands, and may come again at any place."""
    query = select(jobs).where(jobs.c.id == receipt.job_id, jobs.c.gateway_id == gateway.id)
    job = db.execute(query).first()
    if job:
        intent = load(job.intent)
        records.expect(job.id, intent, digest(intent))
    is_final = receipt.stage is not Stage.EDGE_ACCEPTED
    if is_final and job and job.receipt and load(job.receipt) != plain:
        raise Refusal("DIGEST_CONFLICT", "The job has another receipt.")
    return is_final and not (job and job.receipt)


def _store_epoch(
    db: Connection, gateway: AnyRow, stream: AnyRow | None, key: tuple[str, int], epoch: Epoch
) -> None:
    last = int(epoch.acknowledged)
    batch_id, content, sent_at_ms = epoch.held[epoch.acknowledged]
    state = dump(Epoch(epoch.carries, last, {last: (batch_id, content, int(sent_at_ms))}))
    if stream:
        db.execute(update(streams).where(streams.c.position == stream.position).values(state=state))
        return
    own = streams.c.gateway_id == gateway.id
    newest_first = select(streams.c.position).order_by(streams.c.position.desc())
    kin = db.scalars(newest_first.where(own, streams.c.stream_id == key[0])).all()
    if old := kin[EPOCHS_KEPT - 1 :]:
        db.execute(delete(streams).where(streams.c.position.in_(old)))
    elif db.execute(select(func.count()).where(own)).scalar_one() >= MAX_EPOCHS:
        raise Refusal("FIELD_BOUND", "The gateway has too many streams.")
    names = {"gateway_id": gateway.id, "stream_id": key[0], "epoch": str(key[1])}
    db.execute(insert(streams), {**names, "kind": epoch.carries[0], "state": state})


def _store_integration(
    db: Connection, gateway: AnyRow, records: Records, payload: Members, was_known: bool
) -> None:
    name = payload["integration_id"]
    values = {"observations": dump(list(records.projections[name].points.values()))}
    if "entities" in payload:
        values["topology"] = dump(payload)
    if was_known:
        is_it = (integrations.c.gateway_id == gateway.id, integrations.c.name == name)
        db.execute(update(integrations).where(*is_it).values(values))
    else:
        db.execute(insert(integrations), {"gateway_id": gateway.id, "name": name, **values})
