"""Ending jobs: as their outcomes arrive, after a crash, and after a restore.

Every accepted job ends in a receipt, and its source hears of it in the same commit.
"""

import logging

from onceward.callbacks import log_fault
from onceward.jobs import ledger
from onceward.jobs.registry import Registry
from onceward.jobs.states import ATTEMPTED
from onceward.model.job import Outcome, Receipt, Stage
from onceward.store.database import attempt
from onceward.store.transaction import Transaction

_FOUND_AT_START = {
    Stage.EDGE_ACCEPTED: Outcome.not_sent("The gateway stopped before sending it.", "INTERRUPTED"),
    ATTEMPTED: Outcome.unknown("The gateway stopped during the call.", "INTERRUPTED"),
}

log = logging.getLogger("onceward")


def finish(
    tx: Transaction, registry: Registry, job_id: str, outcome: Outcome, context: bytes | None
) -> Receipt:
    receipt = ledger.record_outcome(tx, job_id, outcome)
    if receipt.stage is Stage.UNKNOWN:
        tx.after_commit(lambda: _log_unknown(receipt))
    _hand_over(tx, registry, receipt, context)
    return receipt


def latest_job(tx: Transaction) -> int:
    """The number of the job that was recorded last."""
    return int(tx.value("SELECT coalesce(max(seq), 0) FROM jobs"))


def recover(tx: Transaction, registry: Registry, latest: int) -> None:
    """End what the last run, whose last job was `latest`, left open. Nothing is resumed."""
    query = (
        f"SELECT context, {ledger.RECEIPT_COLUMNS} FROM jobs WHERE open AND seq <= ? ORDER BY seq"
    )
    for context, *row in tx.rows(query, latest):
        job_id, state = row[:2]
        if state in _FOUND_AT_START:
            finish(tx, registry, job_id, _FOUND_AT_START[state], context)
        else:
            tx.execute("UPDATE jobs SET open = 0 WHERE id = ?", job_id)
            _hand_over(tx, registry, ledger.to_receipt(tuple(row)), context)


def end_restored(tx: Transaction) -> None:
    """End the jobs that a backup caught on their way. Their sources hear at the next start."""
    outcome = Outcome.unknown("It was under way when the restored backup was made.", "INTERRUPTED")
    for job_id, state in tx.rows("SELECT id, state FROM jobs WHERE open"):
        if state in _FOUND_AT_START:
            ledger.record_outcome(tx, job_id, outcome)
            tx.execute("UPDATE jobs SET open = 1 WHERE id = ?", job_id)


def _log_unknown(job: Receipt) -> None:
    log.warning(
        "The outcome of job %s is unknown (%s): %s on %s. It is not sent again. Check the device.",
        job.job_id,
        job.failure_code,
        job.capability,
        job.target,
    )


def _hand_over(
    tx: Transaction, registry: Registry, receipt: Receipt, context: bytes | None
) -> None:
    """Tell the source. If it is absent or fails, the job stays open for the next start."""
    if context is None:
        return
    if on_final := registry.sources.get(receipt.job_id.partition(":")[0]):
        result = attempt(tx, lambda tx: on_final(tx, receipt, context))
        if not isinstance(result, Exception):
            return
        log_fault("A source's on_final", result)
    tx.execute("UPDATE jobs SET open = 1 WHERE id = ?", receipt.job_id)
