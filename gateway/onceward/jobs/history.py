"""Reading the record back. Nothing here writes."""

from collections.abc import Collection
from typing import Any

import msgspec

from onceward.jobs import ledger
from onceward.model.job import Receipt, Stage
from onceward.store import audit
from onceward.store.audit import AuditEntry, Chain
from onceward.store.database import Database

_END_OF_TIME_MS = 2**62


class History:
    """Past receipts and audit entries, as `host.history`.

    The last recorded comes first or, with `by_time`, the latest dated, which is slower.
    The two orders differ only once a clock that had jumped ahead was put back.
    """

    def __init__(self, database: Database) -> None:
        self._database = database

    async def receipt(self, job_id: str) -> Receipt | None:
        """A job's receipt as it stands, or None for an id that is not known."""
        return await self._database.read(lambda tx: ledger.receipt(tx, job_id))

    async def receipts(
        self,
        *,
        limit: int = 50,
        caller: str | None = None,
        target: str | None = None,
        stage: Stage | None = None,
        since_ms: int = 0,
        until_ms: int = _END_OF_TIME_MS,
        before: str | None = None,
        by_time: bool = False,
    ) -> list[Receipt]:
        """The newest first. `caller` also matches jobs done on that caller's behalf.

        `before` is a job's id, and leaves only the jobs that were recorded earlier.
        """
        # SQLite uses no index for a condition behind `IS NULL OR`.
        query = f"""
            SELECT {ledger.RECEIPT_COLUMNS} FROM jobs
            WHERE (?1 IS NULL OR ?1 IN (caller, on_behalf_of)) AND (?2 IS NULL OR target = ?2)
              AND received_at_ms >= ?3 AND received_at_ms < ?4
              AND {f"state = '{Stage(stage)}'" if stage else "1"}
              AND {"seq < (SELECT seq FROM jobs WHERE id = ?5)" if before else "1"}
            ORDER BY {"received_at_ms DESC," * by_time} seq DESC LIMIT ?6
        """
        values = (caller, target, since_ms, until_ms, before, limit)
        return await self._database.read(
            lambda tx: [ledger.to_receipt(row) for row in tx.rows(query, *values)]
        )

    async def entries(
        self,
        chain: Chain,
        *,
        limit: int = 50,
        kinds: Collection[str] | None = None,
        mentioning: str | None = None,
        since_ms: int = 0,
        until_ms: int = _END_OF_TIME_MS,
        by_time: bool = False,
    ) -> list[AuditEntry]:
        """The newest audit entries of a chain. `mentioning` is a whole text in their details."""
        query = f"""
            SELECT {audit.COLUMNS} FROM audit
            WHERE chain = ?1 AND kind != '{audit.CHECKPOINT}'
              AND (?2 IS NULL OR kind IN (SELECT value FROM json_each(?2)))
              AND (?3 IS NULL OR instr(details, ?3)) AND at_ms >= ?4 AND at_ms < ?5
            ORDER BY {"at_ms DESC," * by_time} number DESC LIMIT ?6
        """
        wanted = _json(None if kinds is None else list(kinds))
        values = (chain, wanted, _json(mentioning), since_ms, until_ms, limit)
        return await self._database.read(
            lambda tx: [audit.from_row(row) for row in tx.rows(query, *values)]
        )


def _json(value: Any) -> str | None:
    return None if value is None else msgspec.json.encode(value).decode()
