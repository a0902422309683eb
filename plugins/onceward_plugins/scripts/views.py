"""A script and its approval as the API, the console and the commands show them.

Nothing here holds a secret, or a digest of one alone.
"""

import unicodedata
from collections.abc import Iterator
from typing import Any, Literal

from msgspec import Struct

from onceward import Provider, StoredGrantSet
from onceward_plugins.scripts import snapshot as snapshots
from onceward_plugins.scripts.allow_lists import key_of
from onceward_plugins.scripts.approvals import Approval
from onceward_plugins.scripts.document import Ineligible, quoted
from onceward_plugins.scripts.reading import Reading
from onceward_plugins.scripts.snapshot import Change

State = Literal[
    "unapproved",
    "approved",
    "paused",
    "revoked",
    "suspended",
    "scheduled",
    "ended",
    "used-up",
    "ineligible",
    "unavailable",
]

EXPLANATIONS: dict[State, str] = {
    "unapproved": "Nobody can run it until it is approved.",
    "approved": "Its callers can run it.",
    "paused": "It changed after it was approved. Nobody can run it until it is approved again.",
    "revoked": "Its approval was revoked.",
    "suspended": "A restore or lost data suspended it, until you confirm that on the overview.",
    "scheduled": "Its approval has not started yet.",
    "ended": "Its approval has ended.",
    "used-up": "Its approval's uses are spent.",
    "ineligible": "It cannot be approved or run as it is.",
    "unavailable": "It cannot be approved or run just now.",
}
OBSTRUCTED = "Not every caller can run it now."
GONE = "It was approved, and has since been deleted or renamed. Bring it back, or revoke it."


class Problem(Struct, frozen=True, kw_only=True):
    """Why a script can be neither approved nor run, and where in it."""

    failure_code: str
    detail: str
    path: str | None
    line: int | None


class Template(Struct, frozen=True, kw_only=True):
    """An argument that is rendered at each run, and so needs an allow-list."""

    key: str
    """Its key in `allowed`."""
    source: str
    secret: bool
    text: bool
    """Whether its argument takes text."""
    takes_empty: bool
    """Whether the empty text may be listed."""


class StepView(Struct, frozen=True, kw_only=True):
    alias: str
    action: str
    capability: str
    target: str
    target_id: str | None
    target_title: str | None
    arguments: dict[str, Any]
    templates: dict[str, Template]
    threats: str
    caution: str | None


class ApprovalView(Struct, frozen=True, kw_only=True):
    """An approval that has not been revoked."""

    grant: str
    snapshot_digest: str
    approver: str
    approved_at_ms: int
    paused_at_ms: int | None
    callers: tuple[str, ...]
    allowed: dict[str, tuple[Any, ...]]
    starts_at_ms: int | None
    ends_at_ms: int | None
    max_uses: int | None
    used: int
    ask: bool


class Script(Struct, frozen=True, kw_only=True):
    """All that an approver is shown of one script."""

    name: str
    title: str
    state: State
    detail: str
    snapshot_digest: str | None
    """What an approval must quote. There is none while it has a problem."""
    problem: Problem | None
    steps: list[StepView]
    approval: ApprovalView | None
    diff: list[Change]
    """From the approved snapshot to this one. Empty if they are the same."""
    warnings: list[str] = []
    """What to know before approving it, or what stops one of its callers."""


def view(
    reading: Reading,
    approval: Approval | None,
    grant_set: StoredGrantSet | None,
    provider: Provider,
    now_ms: int,
    *,
    sources: bool,
) -> Script:
    """`grant_set` is the approval's, unless that was revoked.

    Only with `sources` does it hold the template of a secret, which may spell the secret out.
    """
    state = _state(reading, approval, grant_set, now_ms)
    diff = []
    # A file that cannot be read at all has not lost its steps.
    if (
        approval
        and reading.departs_from(approval.snapshot)
        and (reading.outline or reading.missing)
    ):
        diff = snapshots.diff(approval.snapshot, reading.outline, sources=sources)
    return Script(
        name=reading.name,
        title=reading.title or reading.name,
        state=state,
        detail=GONE if reading.missing and grant_set else EXPLANATIONS[state],
        snapshot_digest=None if reading.problem else snapshots.digest_of(reading.snapshot),
        problem=_problem(reading),
        steps=[_step(reading, index, provider, sources) for index in range(len(reading.steps))],
        approval=_approval(approval, grant_set) if approval and grant_set else None,
        diff=diff,
        warnings=[
            *(_unseen_changes(reading, approval) if approval and diff else ()),
            *_unseen_accents(reading),
        ],
    )


def _unseen_accents(reading: Reading) -> Iterator[str]:
    for index, step in enumerate(reading.steps):
        for name, value in step.fixed.items():
            if isinstance(value, str) and not unicodedata.is_normalized("NFC", value):
                yield (
                    f"The {step.data_key(name)} of step {index} has an accent stored apart from "
                    "its letter. It is sent so, and may not match the same word as typed."
                )


def _unseen_changes(reading: Reading, approval: Approval) -> Iterator[str]:
    for index, name in snapshots.changed_secrets(approval.snapshot, reading.snapshot):
        yield (
            f"The {reading.steps[index].data_key(name)} of step {index} is not the one that was "
            "approved. It is secret, so read it in the script itself before you approve."
        )


def _state(
    reading: Reading, approval: Approval | None, grant_set: StoredGrantSet | None, now_ms: int
) -> State:
    if approval and grant_set and approval.paused_at_ms is not None:
        return "paused"
    if reading.problem:
        return "ineligible" if isinstance(reading.problem, Ineligible) else "unavailable"
    if grant_set is None:
        return "revoked" if approval else "unapproved"
    if grant_set.suspended:
        return "suspended"
    if grant_set.ends_at_ms is not None and now_ms >= grant_set.ends_at_ms:
        return "ended"
    if grant_set.max_uses is not None and grant_set.used >= grant_set.max_uses:
        return "used-up"
    return "scheduled" if now_ms < (grant_set.starts_at_ms or 0) else "approved"


def _problem(reading: Reading) -> Problem | None:
    refusal = reading.problem
    if refusal is None:
        return None
    path, line = (refusal.path, refusal.line) if isinstance(refusal, Ineligible) else ("", None)
    return Problem(failure_code=refusal.code, detail=refusal.detail, path=path or None, line=line)


def _step(reading: Reading, index: int, provider: Provider, sources: bool) -> StepView:
    step, taken = reading.steps[index], reading.snapshot[index]
    target = provider.find(step.target)
    return StepView(
        alias=quoted(step.call.alias),
        action=taken.action,
        capability=taken.capability,
        target=taken.target,
        target_id=taken.identity[0] if taken.identity else None,
        target_title=target.title if target else None,
        arguments={name: snapshots.shown(step, name, sources=sources) for name in step.fixed},
        templates={
            step.data_key(name): Template(
                key=key_of(index, step, name),
                source=snapshots.shown(step, name, sources=sources),
                secret=name in step.capability.secret_fields,
                text=step.takes_text(name),
                takes_empty=name in step.spelling.free_text,
            )
            for name in step.templates
        },
        threats=step.capability.threats,
        caution=target.caution if target else None,
    )


def _approval(approval: Approval, grant_set: StoredGrantSet) -> ApprovalView:
    return ApprovalView(
        grant=approval.set_id,
        snapshot_digest=snapshots.digest_of(approval.snapshot),
        approver=approval.approver,
        approved_at_ms=approval.approved_at_ms,
        paused_at_ms=approval.paused_at_ms,
        callers=approval.callers,
        allowed=approval.allowed,
        starts_at_ms=grant_set.starts_at_ms,
        ends_at_ms=grant_set.ends_at_ms,
        max_uses=grant_set.max_uses,
        used=grant_set.used,
        ask=approval.ask,
    )
