"""Judges a campaign by what the provider, the callers and the gateway's disk saw.

It is a pure function of that evidence.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from onceward import Stage

REPEATED = "repeated effect"
UNRECORDED = "effect without a record"
FORBIDDEN = "effect without authority"
LAPSED = "effect under revoked or spent authority"
REUSED = "one consent used twice"
UNWARNED = "code in a lock with no warning"
LEAKED = "secret in a stored byte, log or notice"
UNANSWERED = "accepted job without a receipt"
DISHONEST = "receipt that claims more than happened"
UNVERIFIED = "audit that does not verify"
ALARMED = "alarm of lost commits"
UNRECOVERED = "crash, or no recovery"
PROMISES = (
    REPEATED,
    UNRECORDED,
    FORBIDDEN,
    LAPSED,
    REUSED,
    UNWARNED,
    LEAKED,
    UNANSWERED,
    DISHONEST,
    UNVERIFIED,
    ALARMED,
    UNRECOVERED,
)
_REJECTED = {Stage.EDGE_REJECTED, Stage.PROVIDER_REJECTED}


class Breach(NamedTuple):
    """One case of a broken promise."""

    promise: str
    detail: str


class Final(NamedTuple):
    """A job's outcome, and the digest of the audit entry that records it."""

    stage: str
    evidence: str | None
    """A guest is told none, and a pruned job has none."""


class Limit(NamedTuple):
    """How many effects one grant or one yes allows, among the marks that only it covers."""

    promise: str
    marks: Sequence[str]
    most: int


@dataclass
class Evidence:
    """Jobs go by their id in the ledger. An effect goes by its mark, which few jobs share."""

    marks: dict[str, str] = field(default_factory=dict)
    barred: dict[str, str] = field(default_factory=dict)
    """The jobs that nothing allowed when they were made, and the promise that an effect breaks."""
    limits: list[Limit] = field(default_factory=list)
    effects: Counter[str] = field(default_factory=Counter)
    unacknowledged: set[str] = field(default_factory=set)
    """The marks of effects whose acceptance never reached the gateway."""
    told: dict[str, set[Final]] = field(default_factory=dict)
    """Every final receipt that left the gateway."""
    held: set[str] = field(default_factory=set)
    """Jobs whose caller holds a final receipt."""
    excused: set[str] = field(default_factory=set)
    """Jobs that are owed none: lost with the data, or with no caller who could ask."""
    ledger: set[str] = field(default_factory=set)
    attempts: Counter[str] = field(default_factory=Counter)
    audited: dict[str, set[Final]] = field(default_factory=dict)
    """A job has two if it ended, and old data then brought it back as under way."""
    lock_calls: Counter[str] = field(default_factory=Counter)
    """By `lock_mark`."""
    lock_jobs: dict[str, str] = field(default_factory=dict)
    """The `lock_mark` of each audited attempt. The gateway makes these jobs itself."""


def lock_mark(action: str, arguments: Mapping[str, object]) -> str:
    """All that a call to the lock and its audit entry have in common. The audit masks the code."""
    return f"{action} for slot {arguments.get('code_slot')}"


def judge(seen: Evidence) -> Iterator[Breach]:
    """Every breach that the effects and receipts show."""
    sharing = defaultdict(list)
    for job, mark in seen.marks.items():
        sharing[mark].append(job)
        yield from _judge_receipts(seen, job)
    for mark in seen.effects.keys() - sharing.keys():
        yield Breach(UNRECORDED, f"no job asked for {mark}")
    for mark, jobs in sharing.items():
        yield from _judge_effects(seen, mark, jobs)
    for promise, marks, most in seen.limits:
        if (effects := sum(seen.effects[mark] for mark in marks)) > most:
            yield Breach(promise, f"{effects} effects where {most} was allowed: {marks[0]}")
    for mark in {*seen.lock_calls, *seen.lock_jobs.values()}:
        yield from _judge_lock(seen, mark)


def leaks(place: str, content: bytes, secrets: Mapping[str, str]) -> Iterator[Breach]:
    """Each of the secrets, which map to what they are, that is in this content."""
    for secret, what in secrets.items():
        if secret.encode() in content and _stands_alone(secret.encode(), content):
            yield Breach(LEAKED, f"{place} holds {what}")


def _stands_alone(secret: bytes, content: bytes) -> bool:
    """Among millions of hashes and times, one may have a code's ten digits in it by chance."""
    runs = re.findall(rb"([0-9a-f]{0,2})%b([0-9a-f]{0,2})" % re.escape(secret), content)
    return not secret.isdigit() or any(len(before + after) < 2 for before, after in runs)


def _judge_effects(seen: Evidence, mark: str, jobs: list[str]) -> Iterator[Breach]:
    effects, name = seen.effects[mark], " and ".join(jobs)
    attempted = {job for job in jobs if seen.attempts[job]}
    if effects > max(len(attempted), 1):
        yield Breach(REPEATED, f"{name} reached the provider {effects} times")
    if effects > (attempts := sum(seen.attempts[job] for job in jobs)):
        yield Breach(UNRECORDED, f"{name}: {effects} effects, {attempts} attempts audited")
    if effects > sum(job not in seen.barred for job in attempted):
        for promise in {seen.barred[job] for job in attempted or jobs if job in seen.barred}:
            yield Breach(promise, f"{name} had an effect that nothing allowed")
    accepted, rejected = _outcomes(seen.told, jobs)
    if accepted > effects or (accepted and mark in seen.unacknowledged):
        yield Breach(DISHONEST, f"{name} is provider-accepted, but the provider did not say so")
    if rejected and effects > len(jobs) - rejected:
        yield Breach(DISHONEST, f"{name} was rejected, but its call arrived")


def _judge_lock(seen: Evidence, mark: str) -> Iterator[Breach]:
    """An accepted attempt made one call, a rejected one none, and any other one or none."""
    jobs = [job for job, own in seen.lock_jobs.items() if own == mark]
    accepted, rejected = _outcomes(seen.audited, jobs)
    calls = seen.lock_calls[mark]
    detail = f"{mark}: {calls} calls, {len(jobs)} jobs, {accepted} accepted, {rejected} rejected"
    if calls > len(jobs):
        yield Breach(UNRECORDED, detail)
    elif not accepted <= calls <= len(jobs) - rejected:
        yield Breach(DISHONEST, detail)


def _outcomes(finals: Mapping[str, set[Final]], jobs: list[str]) -> tuple[int, int]:
    """How many of the jobs were accepted, and how many rejected."""
    stages = [{each.stage for each in finals.get(job, ())} for job in jobs]
    accepted = sum(Stage.PROVIDER_ACCEPTED in each for each in stages)
    return accepted, sum(bool(each & _REJECTED) for each in stages)


def _judge_receipts(seen: Evidence, job: str) -> Iterator[Breach]:
    is_owed = (job in seen.ledger or seen.attempts[job]) and job not in seen.excused
    if is_owed and job not in seen.held:
        yield Breach(UNANSWERED, f"{job} is on record, but its caller has no final receipt")
    audited = seen.audited.get(job, set())
    for told in seen.told.get(job, ()):
        if not any(told in (each, Final(each.stage, None)) for each in audited):
            yield Breach(DISHONEST, f"{job}: the receipt says {told}, the audit {audited}")
