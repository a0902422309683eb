"""Jobs in the database: the checks before an offer is stored, and the signing of stored ones.

An offer is signed again only for the run of the gateway that it was first made for. That run's
ledger knows a repeat. Another run's might not, if it is a copy or has lost its disk.
"""

import difflib
import uuid

from sqlalchemy import Connection, insert, select

from onceward import Refusal, Stage
from onceward_cloud import fleet, record, retention
from onceward_cloud.keys import Keys
from onceward_cloud.model import Job, Operator
from onceward_cloud.store.database import now_ms
from onceward_cloud.store.tables import AnyRow, dump, jobs, load
from onceward_plugins.cloudlink.wire import (
    CAPABILITY_CONTROL,
    INTEGRATION_CONTROL,
    POWER,
    Channel,
    Members,
    digest,
    parse,
    typed,
)
from onceward_plugins.http import HttpError
from onceward_plugins.http.jobs import Intent, JobId

LIFETIME_MS = 60_000
_NO_RECEIPT = (
    "No receipt has come, so the Cloud does not know whether this ran. To find out safely, ask "
    "again with the same job id."
)


class Order(Intent, frozen=True, kw_only=True):
    """Choose a new `job_id` for each intended effect, and keep it when you try again."""

    job_id: JobId


def find(db: Connection, gateway: str, operator: str, job_id: str) -> AnyRow | None:
    is_it = (jobs.c.gateway == gateway, jobs.c.operator == operator, jobs.c.job_id == job_id)
    return db.execute(select(jobs).where(*is_it)).first()


def find_kept(db: Connection, gateway: str, operator: str, job_id: str) -> AnyRow | None:
    """Like `find`, but an id whose job has been pruned is refused, and never seems free."""
    if job := find(db, gateway, operator, job_id):
        return job
    # In this order, a job that is pruned at this very moment is seen by one of the two.
    if retention.was_pruned(db, gateway, operator, job_id):
        detail = "This job id was used so long ago that its receipt is gone. It will not run again."
        raise HttpError(410, "JOB_PRUNED", detail)
    return None


def listed(db: Connection, gateway: str, before: int | None, limit: int) -> list[Job]:
    query = select(jobs).where(jobs.c.gateway == gateway).order_by(jobs.c.position.desc())
    if before is not None:
        query = query.where(jobs.c.position < before)
    return [view(row) for row in db.execute(query.limit(limit))]


def check_repeat(job: AnyRow, order: Order) -> None:
    held = view(job)
    asked = [order.capability, order.target, _plain(order.arguments)]
    if digest(asked) != digest([held.capability, held.target, held.arguments]):
        raise Refusal(
            "DIGEST_CONFLICT",
            "This job id was used for something else, which stands. "
            "Choose a new id, or open the form again.",
        )


def store(db: Connection, gateway: AnyRow, order: Order, by: Operator) -> AnyRow:
    """Store a new job, or refuse one that could get no receipt."""
    _check_gateway(gateway, order.capability)
    aim, now = _aim(db, gateway, order.target), now_ms()
    expires_at_ms = now + LIFETIME_MS
    if order.expires_at_ms is not None:
        expires_at_ms = min(expires_at_ms, order.expires_at_ms)
    if expires_at_ms <= now:
        raise Refusal("MESSAGE_EXPIRED", "expires_at_ms has passed. Nothing was sent.")
    arguments = _plain(order.arguments)
    intent = _channel(order.capability).intent(order.capability, aim, arguments, by.name, now)
    values = {
        # It follows from the operator's id, so even a Cloud that was restored repeats no effect.
        "id": str(uuid.uuid5(uuid.UUID(gateway.id), f"{by.name}/{order.job_id}")),
        "gateway": gateway.name,
        "operator": by.name,
        "job_id": order.job_id,
        "gateway_id": gateway.id,
        "run_id": gateway.run_id,
        "target": order.target,
        "intent": dump(intent),
        "offered_at_ms": now,
        "expires_at_ms": expires_at_ms,
    }
    job = db.execute(insert(jobs).returning(*jobs.c), values).one()
    asked = {"capability": order.capability, "target": order.target, "arguments": arguments}
    record.note(db, "job.offered", by, gateway.name, job_id=order.job_id, **asked)
    return job


def offer(db: Connection, keys: Keys, gateway: AnyRow, job: AnyRow) -> Members | None:
    """The job's offer for the gateway's present session, if it may still be sent."""
    is_reachable = gateway.online and not gateway.cloned_at_ms and gateway.run_id == job.run_id
    if job.receipt or job.expires_at_ms <= now_ms() or not is_reachable:
        return None
    intent, signer = load(job.intent), keys.offer_signer(db, gateway.offer_key)
    signed = _channel(intent["capability_id"]).offer(
        fleet.binding_of(gateway), signer, job.id, intent, job.offered_at_ms, job.expires_at_ms
    )
    try:
        typed(parse(dump(signed).encode()))
    except Refusal as refusal:  # The gateway would meet it with silence.
        advice = ' Power takes {"value": true} or false.' * (intent["capability_id"] == POWER)
        raise Refusal("INVALID_ARGUMENTS", refusal.detail + advice) from None
    return signed


def unanswered(db: Connection, keys: Keys, gateway: AnyRow) -> list[Members]:
    """The offers that a gateway may have missed between two sessions, oldest first."""
    waiting = select(jobs).where(
        jobs.c.gateway_id == gateway.id, jobs.c.expires_at_ms > now_ms(), jobs.c.receipt.is_(None)
    )
    found = sorted(db.execute(waiting), key=lambda job: job.position)
    return [signed for job in found if (signed := offer(db, keys, gateway, job))]


def view(job: AnyRow) -> Job:
    intent, receipt = load(job.intent), load(job.receipt or "{}")
    return Job(
        job_id=job.job_id,
        gateway=job.gateway,
        caller=f"cloud:{job.operator}",
        capability=intent["capability_id"],
        target=job.target,
        arguments=intent["arguments"],
        stage=Stage(receipt.get("stage", Stage.UNKNOWN)),
        failure_code=receipt.get("failure_code"),
        detail="" if receipt else _NO_RECEIPT,
        offered_at_ms=job.offered_at_ms,
        expires_at_ms=job.expires_at_ms,
        receipt_at_ms=job.receipt_at_ms,
        audit_id=receipt["audit"]["audit_record_id"] if receipt else None,
        evidence_digest=receipt.get("evidence_digest"),
        position=job.position,
    )


def _channel(capability: str) -> Channel:
    return INTEGRATION_CONTROL if capability == POWER else CAPABILITY_CONTROL


def _plain(arguments: Members) -> Members:
    try:
        plain: Members = parse(dump(arguments).encode())
    except Refusal as refusal:
        raise Refusal("INVALID_ARGUMENTS", refusal.detail) from None
    return plain


def _check_gateway(gateway: AnyRow, capability: str) -> None:
    name, taken = gateway.name, fleet.capabilities_of(gateway)
    if gateway.cloned_at_ms:
        detail = f"Two copies of {name} have run at once. Stop one, then trust {name} again."
        raise HttpError(409, "GATEWAY_CLONED", detail)
    if not gateway.online:
        raise HttpError(409, "GATEWAY_OFFLINE", f"{name} is offline. Nothing was sent.")
    if capability not in taken:
        setting = "offer_capabilities" if taken else "control"
        raise Refusal(
            "CAPABILITY_DENIED",
            f"{name} takes offers of {', '.join(taken) or 'nothing'}. Its owner can change that "
            f"with `{setting}` in [plugins.cloudlink].",
        )


def _aim(db: Connection, gateway: AnyRow, target: str) -> Members:
    adapter, _, name = target.partition("/")
    if adapter.isprintable():
        held = fleet.projections(db, gateway.id, adapter, observed=False).get(adapter)
        if aim := held and held.aim(name):
            return aim
    known = [each.target for each in fleet.targets(db, gateway, True)]
    close = difflib.get_close_matches(target, known, n=1, cutoff=0.8)
    advice = f"Did you mean {close[0]}?" if close else "A grant at the gateway exposes a target."
    raise Refusal("TARGET_NOT_FOUND", f"{gateway.name} does not expose {target}. {advice}")
