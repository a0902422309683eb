"""`python -m faults.sabotage SAFEGUARD run ...`: the gateway, less one safeguard.

It shows that a campaign can fail. The product itself has no such switch.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

from onceward.cli.main import main
from onceward.jobs import ledger
from onceward.store import folder
from onceward.store.transaction import Transaction

_known, _opened = ledger.known, folder.opened


def _forget_unknown(tx: Transaction, job_id: str, digest: bytes) -> object:
    """The tempting mistake: a job whose outcome is unknown may be tried again."""
    tx.execute("DELETE FROM jobs WHERE id = ? AND state = 'unknown'", job_id)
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
    "sync": (folder, "opened", _opened_without_sync),
}

if __name__ == "__main__":
    with patch.object(*SAFEGUARDS[sys.argv.pop(1)]):
        main()
