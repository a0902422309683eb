"""The record of what a run sent: which snapshot, and which templates under which allow-lists.

It is in the audit before the first step is sent, and outlasts the approval. It holds no value.
"""

from msgspec import Struct, convert, to_builtins

from onceward import Host, Receipt
from onceward_plugins.scripts.approvals import Approval
from onceward_plugins.scripts.snapshot import digest_of

STARTED = "script.started"


class ListRecord(Struct, frozen=True, kw_only=True):
    """One template's allow-list."""

    size: int
    digest: str
    """Keyed, and the same as long as the list is."""


class RunRecord(Struct, frozen=True, kw_only=True):
    """Empty for a run that was refused before its first step."""

    snapshot_digest: str | None = None
    allow_lists: dict[str, ListRecord] = {}
    """By `STEP.FIELD`, for each field that was a template."""


async def keep(host: Host, approval: Approval, job_id: str, caller: str) -> None:
    record = RunRecord(
        snapshot_digest=digest_of(approval.snapshot),
        allow_lists={
            key: ListRecord(
                size=len(each), digest=host.digest([approval.name, key, sorted(each)]).hex()
            )
            for key, each in approval.digests.items()
        },
    )
    details = {"caller": caller, "grant": approval.set_id, **to_builtins(record)}
    await host.write(lambda tx: tx.audit_job(STARTED, job_id, **details))


async def find(host: Host, job_id: str, receipt: Receipt) -> RunRecord:
    """`job_id` is the ledger's."""
    if receipt.attempted_at_ms is None:
        return RunRecord()
    entries = await host.history.entries(
        "jobs", limit=1, kinds=[STARTED], mentioning=job_id, since_ms=receipt.attempted_at_ms
    )
    return convert(entries[0].details, RunRecord) if entries else RunRecord()
