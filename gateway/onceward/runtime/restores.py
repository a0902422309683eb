"""What a gateway does when its data has gone back in time, by a restore or by losing commits.

Old data has forgotten later jobs and revocations, so its authority is suspended until the owner
confirms it. The suspension is in the database, and only `confirm` lifts it.
"""

import logging
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Literal

import apsw

from onceward.authority import consents
from onceward.callbacks import describe_fault, log_fault
from onceward.errors import TO_CONFIRM, OncewardError
from onceward.jobs import outcomes
from onceward.jobs.intake import RESTORED_AT
from onceward.model.health import Finding
from onceward.plugins.hosts import PartHost
from onceward.plugins.parts import Part, Service
from onceward.store.database import DISK_ERRORS, LATEST_TIME
from onceward.store.facts import read_fact
from onceward.store.folder import lost_commits
from onceward.store.keys import Keys
from onceward.store.mark import COMMITS, read_mark
from onceward.store.transaction import Transaction

Cause = Literal["backup", "whole folder", "lost commits"]
"""Why the data is old. Only after a `backup` is the configuration known to be today's."""

_UNCONFIRMED = "onceward.restore_unconfirmed"
_UNDATED = "onceward.restore_undated"
_RESTORES = "onceward.restores"
_CONFIRMED_RESTORES = "onceward.confirmed_restores"
_ALL_SUSPENDED = "onceward.all_suspended"
"""Holds the cause. While it exists, the database's triggers suspend each set that is written."""

_ALL = (
    "Counts of uses, job ids and revocations may have been forgotten, so every grant, pass, "
    "approval and credential is suspended, the configuration file's grants too."
)
_WARNINGS = {
    "backup": "Stored grants, passes, approvals and credentials are suspended after a restore.",
    "whole folder": f"The whole gateway was restored from a backup. {_ALL}",
    "lost commits": "The database has lost commits: its log was deleted or damaged, or an older "
    f"file was put in its place. {_ALL}",
}

log = logging.getLogger("onceward")


def treat_as_restored(tx: Transaction, cause: Cause, *, is_dated: bool = True) -> None:
    """Suspend a folder whose data is older than what has happened since.

    Call it before the gateway starts its services, which then hear of it. Offers issued up to
    `tx.now_ms` are refused from then on. Unless `is_dated`, the clock could not tell when this
    happened, so those issued up to the confirmation are refused too.
    """
    last_seen_ms = tx.recall(LATEST_TIME, int) or 0
    tx.remember(LATEST_TIME, tx.now_ms)
    tx.remember(RESTORED_AT, tx.now_ms)
    tx.remember(_RESTORES, (tx.recall(_RESTORES, int) or 0) + 1)
    tx.remember(_UNCONFIRMED, True)
    if not is_dated:
        tx.remember(_UNDATED, True)
    tx.execute("UPDATE grant_sets SET suspended = 1 WHERE NOT declared AND revoked_at_ms IS NULL")
    if cause != "backup":
        tx.remember(_ALL_SUSPENDED, cause)
        tx.execute("UPDATE grant_sets SET body = body WHERE declared")  # For the triggers to judge.
    consents.suspend(tx)
    outcomes.end_restored(tx)
    kind = "restore.lost_commits" if cause == "lost commits" else "restore.done"
    tx.audit(kind, backup_last_seen_ms=last_seen_ms)


def notice_lost_commits(connection: apsw.Connection, keys: Keys, wall_ms: int) -> None:
    """Treat a database that is behind its mark as restored. Call it before any other work.

    One commit suspends and overtakes the mark, so a crash leaves either the alarm or its result.
    """
    mark = read_mark(Path(connection.filename).parent)
    if not lost_commits(connection, mark):
        return
    with connection:
        # The mark's time outlives the lost commits, so a clock that is behind revives no offer.
        tx = Transaction(connection, keys, max(wall_ms, mark.at_ms))
        treat_as_restored(tx, "lost commits")
        tx.remember(COMMITS, mark.commits + 1)
    log.error("%s Review them, then %s.", _WARNINGS["lost commits"], TO_CONFIRM)


def has_unconfirmed_loss(connection: apsw.Connection) -> bool:
    """Whether lost commits were noticed, and the owner has not yet answered the alarm."""
    return read_fact(connection, _ALL_SUSPENDED, str) == "lost commits"


def suspension(tx: Transaction) -> Finding | None:
    """What is suspended and why, or None if nothing awaits confirmation."""
    if not tx.recall(_UNCONFIRMED, bool):
        return None
    cause = tx.recall(_ALL_SUSPENDED, str) or "backup"
    since = "lately" if cause == "lost commits" else "after the backup"
    return Finding(
        "error" if cause == "lost commits" else "warning",
        "restore",
        _WARNINGS[cause],
        f"Revoke again whatever you revoked {since}, then {TO_CONFIRM}.",
    )


def catch_up_on_restores(tx: Transaction, hosts: Mapping[Part[Any], PartHost]) -> None:
    """Tell each service of a restore or confirmation, even one that it was disabled during."""
    restores, confirmed = (tx.recall(key, int) or 0 for key in (_RESTORES, _CONFIRMED_RESTORES))
    for service, host in hosts.items():
        if not isinstance(service, Service):
            continue
        for key, count, hook in (
            (f"{_RESTORES}.{host.name}", restores, service.restored),
            (
                f"{_CONFIRMED_RESTORES}.{host.name}",
                confirmed * (confirmed == restores),
                service.confirmed,
            ),
        ):
            if count > (tx.recall(key, int) or 0):
                _tell(tx, host, hook)
                tx.remember(key, count)


def _tell(tx: Transaction, host: PartHost, hook: Callable[[Transaction], None]) -> None:
    """Going on without a service's hook could leave access open, so its fault stops everything."""
    try:
        host._own(hook)(tx)
    except (OncewardError, *DISK_ERRORS):
        raise
    except Exception as error:
        log_fault(host.name, error)
        raise OncewardError(
            f"The plugin {host.name} could not follow a restore: {describe_fault('it', error)}. "
            "Repair or disable it."
        ) from None


def confirm(tx: Transaction, hosts: Mapping[Part[Any], PartHost], by: str) -> int | None:
    """Lift the suspension. Returns the number of grant sets, or None if nothing was waiting."""
    if not tx.recall(_UNCONFIRMED, bool):
        return None
    tx.remember(_UNCONFIRMED, False)
    tx.remember(_CONFIRMED_RESTORES, tx.recall(_RESTORES, int))
    if tx.recall(_UNDATED, bool):
        tx.remember(RESTORED_AT, tx.now_ms)
    tx.execute("DELETE FROM facts WHERE key IN (?, ?)", _ALL_SUSPENDED, _UNDATED)
    lifted = tx.rows("UPDATE grant_sets SET suspended = 0 WHERE suspended RETURNING body NOT NULL")
    consents.resume(tx)
    catch_up_on_restores(tx, hosts)
    tx.audit("restore.confirmed", by=by)
    return sum(exists for (exists,) in lifted)
