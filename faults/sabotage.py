"""What `--without` puts in place of each safeguard, as the gateway is launched.

It shows that a campaign can fail. The product itself has no such switch.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from onceward.authority import arguments, consents, permit, tables
from onceward.jobs import ledger
from onceward.runtime import lifecycle
from onceward.store import folder
from onceward.store.transaction import Transaction
from onceward_plugins.passes import views

_known, _opened = ledger.known, folder.opened


def _nothing(*_: object) -> None:
    pass


def _forget_unknown(tx: Transaction, job_id: str, digest: bytes) -> object:
    """The tempting mistake: a job whose outcome is unknown may be tried again."""
    tx.execute("DELETE FROM jobs WHERE id = ? AND state = 'unknown'", job_id)
    return _known(tx, job_id, digest)


def _forget_pruned(tx: Transaction, job_id: str, digest: bytes) -> object:
    tx.execute("DELETE FROM pruned_jobs WHERE id = ?", job_id)
    return _known(tx, job_id, digest)


def _forget(tx: Transaction, job_id: str, _: bytes) -> None:
    tx.execute("DELETE FROM jobs WHERE id = ?", job_id)


@contextmanager
def _opened_without_sync(path: Path) -> Iterator[Any]:
    with _opened(path) as (connection, keys):
        connection.pragma("synchronous", "NORMAL")
        yield connection, keys


SAFEGUARDS: dict[str, tuple[object, str, object]] = {
    "guard": (ledger, "known", _forget),
    "guard-on-unknown": (ledger, "known", _forget_unknown),
    "guard-on-pruned": (ledger, "known", _forget_pruned),
    "sync": (folder, "opened", _opened_without_sync),
    "revocation": (tables, "end_grants", _nothing),
    "count": (permit, "spend", _nothing),
    "alarm": (lifecycle, "notice_lost_commits", _nothing),
    "spent-yes": (consents, "use", _nothing),
    "warning": (views, "_lingering", lambda _: ("ok", "Code removed", "")),
    "masking": (arguments, "masked", lambda _, values: dict(values)),
}
