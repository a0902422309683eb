"""Reads what one gateway has stored, and searches it for secrets.

Pruning and losses of data take audit entries away, so the audit is also read before each.
"""

import zipfile
from itertools import islice
from pathlib import Path
from typing import Any

import anyio.to_thread
import msgspec

from faults.process import GatewayProcess
from faults.verdict import UNVERIFIED, Breach, Evidence, Final, leaks, lock_mark
from onceward.store.folder import DATABASE_FILE, check_whole, reading

_NEWEST_SECRETS = 6


class Records:
    def __init__(self, gateway: GatewayProcess, disk: Path, seen: Evidence) -> None:
        self.secrets: dict[str, str] = {}
        """What each is, oldest first."""
        self.breaches: set[Breach] = set()
        """Those that cannot wait for the end to be judged."""
        self.write_ahead_log = disk / f"{DATABASE_FILE}-wal"
        self._gateway = gateway
        self._disk = disk
        self._seen = seen
        self._export = disk.with_name("audit.jsonl")
        self._entries: set[int] = set()

    def ledger(self) -> set[str]:
        with reading(self._disk) as database:
            query = "SELECT id FROM jobs UNION ALL SELECT id FROM pruned_jobs"
            return {job for (job,) in database.execute(query)}

    def count(self, rows: str) -> int:
        with reading(self._disk) as database:
            return int(database.execute(f"SELECT count(*) FROM {rows}").get)

    async def read_audit(self) -> None:
        for verb in ("export", "verify"):
            if await self._gateway.command("audit", verb, self._export):
                self.breaches.add(Breach(UNVERIFIED, f"{verb} failed: see {self._gateway.log}"))
        for line in self._export.read_bytes().splitlines()[:-1] if self._export.exists() else ():
            if (key := hash(line)) not in self._entries:
                self._entries.add(key)
                self._note(msgspec.json.decode(line))

    async def search(self, place: str, content: bytes) -> None:
        found = leaks(f"{self._disk.parent.name}: {place}", content, dict(self.secrets))
        self.breaches |= await anyio.to_thread.run_sync(set, found)

    async def search_folder(self) -> None:
        """Every byte of the data folder, and every row, since a long one is split over pages."""
        for file in (*self._disk.rglob("*"), self._export):
            if file.is_file():
                await self.search(file.name, file.read_bytes())
        await self.search("a row", await anyio.to_thread.run_sync(self._rows))

    async def search_backup(self, backup: Path) -> None:
        with zipfile.ZipFile(backup) as archive:
            await self.search("a backup", b"".join(map(archive.read, archive.namelist())))

    def search_latest_commits(self) -> None:
        """A secret that is stored and then deleted stays only here, and not for long."""
        newest = dict(islice(reversed(self.secrets.items()), _NEWEST_SECRETS))
        log = self.write_ahead_log
        self.breaches.update(
            leaks(f"{log.parent.parent.name}: {log.name}", log.read_bytes(), newest)
        )

    def check_pages(self) -> None:
        with reading(self._disk) as database:
            check_whole(database)

    def _rows(self) -> bytes:
        with reading(self._disk) as database:
            tables = list(database.execute("SELECT name FROM sqlite_schema WHERE type = 'table'"))
            return b"\n".join(
                value if isinstance(value, bytes) else value.encode()
                for (table,) in tables
                for row in database.execute(f'SELECT * FROM "{table}"')
                for value in row
                if isinstance(value, bytes | str)
            )

    def _note(self, entry: dict[str, Any]) -> None:
        details, seen = entry["details"], self._seen
        if entry["kind"] == "job.attempted":
            seen.attempts[details["job"]] += 1
            if (action := details["capability"].removesuffix(".v1")).startswith("zwave_js."):
                seen.lock_jobs[details["job"]] = lock_mark(action, details["arguments"])
        elif entry["kind"] in ("job.finished", "job.refused"):
            final = Final(details["stage"], f"sha256:{entry['hash']}")
            seen.audited.setdefault(details["job"], set()).add(final)
