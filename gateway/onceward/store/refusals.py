"""The audit of refusals that make no job.

A flood of them costs a bounded few writes.
"""

import time
from collections import Counter
from typing import Any

from onceward.store.database import Database

PER_MINUTE = 20


class RefusalLog:
    """Keeps the first few of each code in a minute, and only the count of the rest."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._seen: Counter[str] = Counter()
        self._since_s = time.monotonic()

    def add(self, code: str, /, **details: Any) -> None:
        """Count a refusal, and audit it if it is among the minute's first."""
        self._seen[code] += 1
        if self._seen[code] <= PER_MINUTE:
            self._append("request.refused", {**details, "code": code})

    def tick(self, *, final: bool = False) -> None:
        """Once a minute has passed, or if `final`, audit how many were only counted."""
        if final or time.monotonic() - self._since_s >= 60:
            for code, count in self._seen.items():
                if count > PER_MINUTE:
                    self._append("request.flood", {"code": code, "unlisted": count - PER_MINUTE})
            self._seen.clear()
            self._since_s = time.monotonic()

    def _append(self, kind: str, details: dict[str, Any]) -> None:
        self._database.write_later(lambda tx: tx._append("refusals", kind, details))
