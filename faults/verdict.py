"""Judges a campaign by what the provider, the callers and the gateway's disk saw.

It is a pure function of that evidence.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from onceward import Stage

REPEATED = "repeated effect"
UNRECORDED = "effect without a record"
FORBIDDEN = "effect without authority"
UNANSWERED = "accepted job without a receipt"
DISHONEST = "receipt that claims more than happened"
UNVERIFIED = "audit that does not verify"
ALARMED = "alarm of lost commits"
UNRECOVERED = "crash, or no recovery"
PROMISES = (
    REPEATED,
    UNRECORDED,
    FORBIDDEN,
    UNANSWERED,
    DISHONEST,
    UNVERIFIED,
    ALARMED,
    UNRECOVERED,
)


class Breach(NamedTuple):
    """One case of a broken promise."""

    promise: str
    detail: str


class Final(NamedTuple):
    """A job's outcome, and the digest of the audit entry that records it."""

    stage: str
    evidence: str


@dataclass
class Evidence:
    """Jobs go by their id in the ledger. An effect goes by its mark, which only one job has."""

    marks: dict[str, str] = field(default_factory=dict)
    forbidden: set[str] = field(default_factory=set)
    """Jobs that were ungranted, or had expired when they were made."""
    effects: Counter[str] = field(default_factory=Counter)
    unacknowledged: set[str] = field(default_factory=set)
    """The marks of effects whose acceptance never reached the gateway."""
    told: dict[str, set[Final]] = field(default_factory=dict)
    """Every final receipt that left the gateway."""
    held: set[str] = field(default_factory=set)
    """Jobs whose caller holds a final receipt."""
    ledger: set[str] = field(default_factory=set)
    attempts: Counter[str] = field(default_factory=Counter)
    audited: dict[str, Final] = field(default_factory=dict)


def judge(seen: Evidence) -> Iterator[Breach]:
    """Every breach that the effects and receipts show."""
    for mark in seen.effects.keys() - seen.marks.values():
        yield Breach(UNRECORDED, f"no job asked for {mark}")
    for job, mark in seen.marks.items():
        yield from _judge_effects(seen, job, seen.effects[mark])
        yield from _judge_receipts(seen, job, mark)


def _judge_effects(seen: Evidence, job: str, effects: int) -> Iterator[Breach]:
    if effects > 1:
        yield Breach(REPEATED, f"{job} reached the provider {effects} times")
    if effects > seen.attempts[job]:
        yield Breach(UNRECORDED, f"{job}: {effects} effects, {seen.attempts[job]} attempts audited")
    if effects and job in seen.forbidden:
        yield Breach(FORBIDDEN, f"{job} was ungranted or had expired")


def _judge_receipts(seen: Evidence, job: str, mark: str) -> Iterator[Breach]:
    if (job in seen.ledger or seen.attempts[job]) and job not in seen.held:
        yield Breach(UNANSWERED, f"{job} is on record, but its caller has no final receipt")
    effects, audited = seen.effects[mark], seen.audited.get(job)
    for receipt in seen.told.get(job, ()):
        if receipt != audited:
            yield Breach(DISHONEST, f"{job}: the receipt says {receipt}, the audit {audited}")
        if receipt.stage == Stage.PROVIDER_ACCEPTED:
            if not effects or mark in seen.unacknowledged:
                yield Breach(
                    DISHONEST, f"{job} is provider-accepted, but the provider did not say so"
                )
        elif receipt.stage != Stage.UNKNOWN and effects:
            yield Breach(DISHONEST, f"{job} is {receipt.stage}, but its call arrived")
