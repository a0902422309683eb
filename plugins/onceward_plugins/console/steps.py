"""A job's path through the five steps. It claims no more than the receipt shows."""

from typing import Literal, NamedTuple

from onceward import Receipt, Stage

State = Literal["done", "failed", "unknown", "waiting", "skipped"]


class Step(NamedTuple):
    """One of the five steps, as the page draws it."""

    name: str
    state: State
    note: str


_SENT: dict[Stage, tuple[State, str]] = {
    Stage.EDGE_ACCEPTED: ("waiting", "Sent, with no answer yet"),
    Stage.EDGE_REJECTED: ("failed", "Nothing left the gateway"),
    Stage.PROVIDER_ACCEPTED: ("done", "The provider accepted"),
    Stage.PROVIDER_REJECTED: ("failed", "The provider refused"),
    Stage.UNKNOWN: ("unknown", "It may have acted"),
}


def path_of(job: Receipt) -> list[Step]:
    """How far a job came: validate, ledger, audit, invoke and receipt."""
    validate = Step("Validate", "done", "Allowed")
    if job.attempted_at_ms is not None:
        audit = Step("Audit", "done", "Attempt recorded")
        invoke = Step("Invoke", *_SENT[job.stage])
    elif job.stage is Stage.EDGE_ACCEPTED:
        audit = Step("Audit", "waiting", "Waiting for its turn")
        invoke = Step("Invoke", "waiting", "Not sent yet")
    elif job.stage is Stage.UNKNOWN:
        audit = Step("Audit", "unknown", "Lost in a restore")
        invoke = Step("Invoke", *_SENT[job.stage])
    else:
        if job.failure_code not in ("INTERRUPTED", "SHUTTING_DOWN", "STORAGE_FAILED"):
            validate = Step("Validate", "failed", "Refused")
        audit = Step("Audit", "skipped", "No attempt")
        invoke = Step("Invoke", "skipped", "Nothing sent")
    if job.stage is Stage.EDGE_ACCEPTED:
        receipt = Step("Receipt", "waiting", "Not yet")
    else:
        receipt = Step("Receipt", "done", job.stage.value)
    return [validate, Step("Ledger", "done", "Id recorded"), audit, invoke, receipt]
