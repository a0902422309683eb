"""The ledger: the table of jobs, and the receipts that are read from it.

A job id has one row, for good. A row that exists is what stops a second send.
"""

from collections.abc import Mapping
from typing import Any

import msgspec

from onceward.errors import Refusal
from onceward.jobs.states import ATTEMPTED, NEW, check_move
from onceward.model.job import Outcome, Receipt, Request, Stage
from onceward.store.transaction import Transaction

RECEIPT_COLUMNS = """
    id, state, failure_code, detail, caller, on_behalf_of, capability, target, arguments,
    grant_set, received_at_ms, attempted_at_ms, finished_at_ms, audit_id, evidence, consent
"""
_BY_ID = f"SELECT {RECEIPT_COLUMNS} FROM jobs WHERE id = ?"


def known(tx: Transaction, job_id: str, digest: bytes) -> Receipt | None:
    """The stored receipt if this id has been seen. Raises if it meant something else."""
    stored = tx.value(
        "SELECT digest FROM jobs WHERE id = ?1"
        " UNION ALL SELECT digest FROM pruned_jobs WHERE id = ?1",
        job_id,
    )
    if stored is None:
        return None
    if not digest.startswith(stored):  # A pruned job keeps only the start of its own.
        raise Refusal(
            "DIGEST_CONFLICT",
            "This job id was used for another request, which stands. Use a new id.",
        )
    return receipt(tx, job_id)


def receipt(tx: Transaction, job_id: str) -> Receipt | None:
    """A job's receipt, or None for an id never seen. A pruned job's has only its stage."""
    if row := tx.row(_BY_ID, job_id):
        return to_receipt(row)
    if stage := tx.value("SELECT stage FROM pruned_jobs WHERE id = ?", job_id):
        return Receipt(
            job_id=job_id,
            stage=Stage(stage),
            failure_code=None if stage == Stage.PROVIDER_ACCEPTED else "DETAILS_PRUNED",
            detail="Only the stage of this job is still on record.",
        )
    return None


def claim(
    tx: Transaction,
    request: Request,
    digest: bytes,
    target: str,
    arguments: Mapping[str, Any],
    *,
    accepted: bool,
) -> None:
    """Bind the id to its digest. A job that is not accepted is finished in the same transaction."""
    tx.execute(
        """
        INSERT INTO jobs (id, digest, state, open, caller, on_behalf_of, capability, target,
                          arguments, context, expires_at_ms, received_at_ms)
        VALUES (?, ?, ?, 1, ?, ?, ?, ?, ?, ?, ?, ?)
        """,
        request.job_id,
        digest,
        Stage.EDGE_ACCEPTED if accepted else NEW,
        request.caller,
        request.on_behalf_of,
        request.capability,
        target,
        msgspec.json.encode(arguments),
        request.context,
        request.expires_at_ms,
        tx.now_ms,
    )


def record_consent(tx: Transaction, job_id: str, consent_id: str) -> None:
    tx.execute("UPDATE jobs SET consent = ? WHERE id = ?", consent_id, job_id)


def record_attempt(tx: Transaction, job_id: str, set_id: str, identity: str) -> None:
    """Record and audit that the job is about to be sent, under which grant and to what."""
    job = _moving(tx, job_id, ATTEMPTED)
    tx.execute(
        "UPDATE jobs SET state = ?, grant_set = ?, attempted_at_ms = ? WHERE id = ?",
        ATTEMPTED,
        set_id,
        tx.now_ms,
        job_id,
    )
    tx._append("jobs", "job.attempted", {**_subject(job), "grant": set_id, "identity": identity})


def record_outcome(tx: Transaction, job_id: str, outcome: Outcome) -> Receipt:
    """Record and audit how the job ended, and return its final receipt."""
    job = _moving(tx, job_id, outcome.stage)
    result = {"stage": outcome.stage.value, "code": outcome.failure_code, "detail": outcome.detail}
    if job.attempted_at_ms is None and outcome.stage is Stage.EDGE_REJECTED:
        entry = tx._append("refusals", "job.refused", {**_subject(job), **result})
    else:
        entry = tx._append("jobs", "job.finished", {"job": job_id, **result})
    tx.execute(
        """
        UPDATE jobs SET state = ?, open = 0, failure_code = ?, detail = ?, finished_at_ms = ?,
                        audit_id = ?, evidence = ?
        WHERE id = ?
        """,
        outcome.stage,
        outcome.failure_code,
        outcome.detail,
        tx.now_ms,
        entry.id,
        bytes.fromhex(entry.hash),
        job_id,
    )
    return msgspec.structs.replace(
        job,
        stage=outcome.stage,
        failure_code=outcome.failure_code,
        detail=outcome.detail,
        finished_at_ms=tx.now_ms,
        audit_id=entry.id,
        evidence_digest="sha256:" + entry.hash,
    )


def to_receipt(row: tuple[Any, ...]) -> Receipt:
    """The receipt in a row of `RECEIPT_COLUMNS`."""
    job_id, state, failure_code, detail, caller, on_behalf_of, capability, target = row[:8]
    arguments, grant, received_at_ms, attempted_at_ms, finished_at_ms, audit_id, evidence = row[
        8:15
    ]
    return Receipt(
        job_id=job_id,
        stage=Stage.EDGE_ACCEPTED if state in (NEW, ATTEMPTED) else Stage(state),
        failure_code=failure_code,
        detail=detail,
        caller=caller,
        on_behalf_of=on_behalf_of,
        capability=capability,
        target=target,
        arguments=msgspec.json.decode(arguments),
        grant=grant,
        consent=row[15],
        received_at_ms=received_at_ms,
        attempted_at_ms=attempted_at_ms,
        finished_at_ms=finished_at_ms,
        audit_id=audit_id,
        evidence_digest=evidence and "sha256:" + evidence.hex(),
    )


def _moving(tx: Transaction, job_id: str, state: str) -> Receipt:
    (row,) = tx.rows(_BY_ID, job_id)
    check_move(row[1], state)
    return to_receipt(row)


def _subject(job: Receipt) -> dict[str, Any]:
    return {
        "job": job.job_id,
        "caller": job.caller,
        "on_behalf_of": job.on_behalf_of,
        "capability": job.capability,
        "target": job.target,
        "arguments": job.arguments,
    } | ({"consent": job.consent} if job.consent else {})
