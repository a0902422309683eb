"""One piece of work's view of the database. It is valid only until that work returns."""

from collections.abc import Callable
from contextvars import copy_context
from functools import partial
from typing import Any, TypeVar

import apsw
import msgspec

from onceward.store.audit import AuditEntry, Chain, append
from onceward.store.keys import Keys

T = TypeVar("T")


class Transaction:
    """The database, as the work given to `host.write` or `host.read` sees it.

    Everything done through it is committed together, or not at all if the work raises. A plugin
    can change only its own tables, and cannot commit or roll back: trying raises ValueError.
    """

    def __init__(self, connection: apsw.Connection, keys: Keys, now_ms: int) -> None:
        self._connection = connection
        self._keys = keys
        self._callbacks: list[Callable[[], object]] = []
        self.now_ms = now_ms

    def execute(self, sql: str, *values: Any) -> int:
        """Run a statement, and return how many rows it changed."""
        self.rows(sql, *values)
        return self._connection.changes()

    def rows(self, sql: str, *values: Any) -> list[tuple[Any, ...]]:
        """Run a statement, and return all of its rows. Each `?` takes one of `values`."""
        return self._connection.execute(sql, values).fetchall()

    def row(self, sql: str, *values: Any) -> tuple[Any, ...] | None:
        """The first row, or None."""
        rows = self.rows(sql, *values)
        return rows[0] if rows else None

    def value(self, sql: str, *values: Any) -> Any:
        """The first column of the first row, or None."""
        row = self.row(sql, *values)
        return row[0] if row else None

    def remember(self, key: str, value: Any) -> None:
        """Keep one small fact that needs no table. Start the key with the plugin's name."""
        self.execute("REPLACE INTO facts VALUES (?, ?)", key, msgspec.json.encode(value))

    def recall(self, key: str, type: type[T]) -> T | None:
        """What `remember` last kept under a key, converted to `type`, or None."""
        stored = self.value("SELECT value FROM facts WHERE key = ?", key)
        return None if stored in (None, b"null") else msgspec.json.decode(stored, type=type)

    def audit(self, kind: str, /, **details: Any) -> None:
        """Record a change for good. Details are plain JSON: ids, never a name or a secret."""
        self._append("changes", kind, details)

    def audit_observation(self, kind: str, /, **details: Any) -> None:
        """Like `audit`, for what a device reported. A chatty device pushes out no change."""
        self._append("observations", kind, details)

    def audit_job(self, kind: str, job_id: str, /, **details: Any) -> None:
        """Like `audit`, for more about one job. It is kept as long as the job's own entries."""
        self._append("jobs", kind, {**details, "job": job_id})

    def after_commit(self, callback: Callable[[], object]) -> None:
        """Call back on the event loop once this is durable, before anyone waiting resumes."""
        self._callbacks.append(partial(copy_context().run, callback))

    def _append(self, chain: Chain, kind: str, details: Any) -> AuditEntry:
        return append(self._connection, self._keys, chain, self.now_ms, kind, details)
