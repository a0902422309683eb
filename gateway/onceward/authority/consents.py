"""The stored requests for consent, and their answers.

Consent makes authority, never an effect. A yes adds nothing to its grant: it only lets that grant
allow one job, for one caller, device and set of arguments, for two minutes.
"""

import secrets
from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec

from onceward.errors import TO_CONFIRM, Refusal
from onceward.store.transaction import Transaction

WAITS_MS = 600_000
YES_LASTS_MS = 120_000
MAX_OPEN_PER_CALLER = 10
_ENDED_KEPT = 500
_OPEN = "state IN ('pending', 'allowed', 'suspended')"


class Question(NamedTuple):
    """What a job would have the owner asked."""

    digest: bytes
    """Keyed, and the same only for the same caller, capability, devices and arguments."""
    caller: str
    on_behalf_of: str | None
    capability: str
    target: str
    identity: str
    masked_arguments: Mapping[str, Any]


class Yes(NamedTuple):
    id: str
    set_id: str
    lapses_at_ms: int


class ConsentRequired(Refusal):
    """Only a person's yes is missing. `question` is set if a job, and not a check, found that."""

    def __init__(self, set_id: str = "", question: Question | None = None) -> None:
        detail = "Each such job needs a person's consent. This check has asked nobody."
        super().__init__("CONSENT_REQUIRED", detail)
        self.set_id = set_id
        self.question = question


def standing_yes(tx: Transaction, digest: bytes) -> Yes | None:
    row = tx.row(
        f"SELECT id, set_id, lapses_at_ms FROM onceward_consents WHERE {_OPEN}"
        " AND state = 'allowed' AND digest = ? AND lapses_at_ms > ? ORDER BY seq DESC",
        digest,
        tx.now_ms,
    )
    return Yes(*row) if row else None


def ask(tx: Transaction, set_id: str, question: Question) -> str:
    """The id of the request that asks this. Repeats of an open one are that same one."""
    waiting = tx.rows(
        f"SELECT id, digest, set_id FROM onceward_consents WHERE {_OPEN} AND state != 'allowed'"
        " AND caller = ? AND lapses_at_ms > ?",
        question.caller,
        tx.now_ms,
    )
    for consent_id, *asked in waiting:
        if asked == [question.digest, set_id]:
            return str(consent_id)
    if len(waiting) >= MAX_OPEN_PER_CALLER:
        raise Refusal(
            "CONSENT_LIMIT",
            f"{MAX_OPEN_PER_CALLER} of this caller's requests already wait for an answer.",
        )
    consent_id = secrets.token_hex(6)
    tx.execute(
        """
        INSERT INTO onceward_consents (
            id, state, set_id, digest, caller, on_behalf_of, capability, target, identity,
            arguments, asked_at_ms, lapses_at_ms
        )
        SELECT ?1, 'pending', id, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10,
               min(?11, coalesce(ends_at_ms, ?11))
        FROM grant_sets WHERE id = ?2
        """,
        consent_id,
        set_id,
        *question[:-1],
        msgspec.json.encode(question.masked_arguments),
        tx.now_ms,
        tx.now_ms + WAITS_MS,
    )
    tx.execute(
        f"DELETE FROM onceward_consents WHERE NOT {_OPEN}"
        " AND seq <= (SELECT max(seq) FROM onceward_consents) - ?",
        _ENDED_KEPT,
    )
    _audit(tx, "consent.asked", consent_id)
    return consent_id


def how_to_wait(consent_id: str) -> Refusal:
    return Refusal(
        "CONSENT_REQUIRED",
        f"Nothing was sent, and the owner has been asked. Wait until the consent {consent_id} is "
        "allowed, then send the same request with a new job id within two minutes.",
    )


def decide(tx: Transaction, consent_id: str, *, allow: bool, by: str) -> None:
    """Answer a request. The same answer again changes nothing, and a yes can be taken back."""
    lapse(tx)
    state = tx.value("SELECT state FROM onceward_consents WHERE id = ?", consent_id)
    if state is None:
        raise Refusal("CONSENT_NOT_FOUND", "There is no such request.")
    if state in (("allowed", "used") if allow else ("denied",)):
        return
    if state not in (("pending",) if allow else ("pending", "allowed", "suspended")):
        raise Refusal("CONSENT_CLOSED", _WHY_CLOSED[state])
    tx.execute(
        """
        UPDATE onceward_consents SET state = ?1, decided_by = ?2, lapses_at_ms = (
            SELECT min(?3, coalesce(ends_at_ms, ?3)) FROM grant_sets WHERE id = set_id
        ) WHERE id = ?4
        """,
        "allowed" if allow else "denied",
        by,
        tx.now_ms + YES_LASTS_MS * allow,
        consent_id,
    )
    _audit(tx, "consent.allowed" if allow else "consent.denied", consent_id, by=by)


_WHY_CLOSED = {
    "denied": "The request was refused already. The caller must ask again.",
    "used": "The request was allowed, and its job has been sent.",
    "lapsed": "The request has lapsed, or its grant has ended. The caller must ask again.",
    "suspended": f"The request is suspended after a restore or lost data. First {TO_CONFIRM}.",
}


def use(tx: Transaction, yes: Yes, job_id: str) -> None:
    """Spend a yes, in the commit that records its job's attempt. It is never given back."""
    tx.execute(
        "UPDATE onceward_consents SET state = 'used', job_id = ? WHERE id = ?", job_id, yes.id
    )


def lapse(tx: Transaction, *, set_id: str | None = None, everything: bool = False) -> None:
    """End the open requests and yeses whose time is up, and those of a set that has ended."""
    query = f"""
        UPDATE onceward_consents SET state = 'lapsed', lapses_at_ms = min(lapses_at_ms, ?1)
        WHERE {_OPEN} AND (lapses_at_ms <= ?1 OR set_id = ?2 OR ?3) RETURNING id
    """
    for (consent_id,) in tx.rows(query, tx.now_ms, set_id, everything):
        _audit(tx, "consent.lapsed", consent_id)


def suspend(tx: Transaction) -> None:
    """After a restore. A restored yes may have been used since, so it ends for good."""
    tx.execute("UPDATE onceward_consents SET lapses_at_ms = ? WHERE state = 'allowed'", tx.now_ms)
    lapse(tx)
    tx.execute("UPDATE onceward_consents SET state = 'suspended' WHERE state = 'pending'")


def resume(tx: Transaction) -> None:
    tx.execute("UPDATE onceward_consents SET state = 'pending' WHERE state = 'suspended'")


def _audit(tx: Transaction, kind: str, consent_id: str, **more: str) -> None:
    query = (
        "SELECT caller, capability, target, arguments, set_id FROM onceward_consents WHERE id = ?"
    )
    ((caller, capability, target, arguments, set_id),) = tx.rows(query, consent_id)
    tx.audit(
        kind,
        consent=consent_id,
        caller=caller,
        capability=capability,
        target=target,
        arguments=msgspec.json.decode(arguments),
        grant=set_id,
        **more,
    )
