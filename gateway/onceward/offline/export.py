"""The audit as a file: signed JSON Lines, or a spreadsheet.

In JSON Lines, a last line seals every line before it, in order, with the database's own key.
"""

import hashlib
import heapq
from collections.abc import Iterator
from datetime import datetime, tzinfo
from operator import attrgetter
from pathlib import Path

import apsw
import msgspec

from onceward.canonical import canonical_json
from onceward.errors import OncewardError
from onceward.offline.output import replacing
from onceward.spreadsheet import write_csv
from onceward.store import audit
from onceward.store import folder as data
from onceward.store.audit import AuditEntry
from onceward.store.key_checks import check_keys
from onceward.store.keys import Keys

SEAL = "onceward.audit.v1"
_CSV_DETAILS = ("job", "caller", "capability", "target", "stage", "code")


class Seal(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """An export's last line."""

    seal: str
    entries: int
    exported_at_ms: int
    digest: str
    """SHA-256 of the lines before it, each ending in one newline."""
    signature: str = ""

    @property
    def message(self) -> bytes:
        """What the signature is of."""
        return canonical_json([self.seal, self.entries, self.exported_at_ms, self.digest])


def export_sealed(folder: Path, path: Path, now_ms: int) -> None:
    """Write the audit as JSON Lines that `verify` can check. The gateway may be running."""
    digest, count = hashlib.sha256(), 0
    with (
        replacing(path, folder, "an export", _is_export) as draft,
        data.reading(folder) as database,
        draft.open("wb") as out,
    ):
        check_keys(database, keys := Keys(folder), folder)
        for entry in _entries(database):
            line = msgspec.json.encode(entry) + b"\n"
            digest.update(line)
            out.write(line)
            count += 1
        if not count:
            raise OncewardError("The audit is empty: this gateway has never run.")
        seal = Seal(SEAL, count, now_ms, digest.hexdigest())
        seal = msgspec.structs.replace(seal, signature=keys.sign(seal.message))
        out.write(msgspec.json.encode(seal) + b"\n")


def export_csv(folder: Path, path: Path, zone: tzinfo) -> None:
    """Write the audit for a spreadsheet, with times in `zone`."""

    def row(entry: AuditEntry) -> tuple[object, ...]:
        moment = datetime.fromtimestamp(entry.at_ms / 1000, zone).isoformat(" ", "seconds")
        details = canonical_json(entry.details).decode()
        return (moment, entry.id, entry.kind, *map(entry.details.get, _CSV_DETAILS), details)

    with (
        replacing(path, folder, "an export", _is_export) as draft,
        data.reading(folder) as database,
        draft.open("w", encoding="utf-8-sig", newline="") as out,
    ):
        write_csv(out, [("time", "entry", "kind", *_CSV_DETAILS, "details")])
        write_csv(out, map(row, _entries(database)))


def _is_export(path: Path) -> bool:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(32).startswith(('{"chain":', '"time","entry",'))


def _entries(database: apsw.Connection) -> Iterator[AuditEntry]:
    """Every chain in its own order, merged by time. The open cursors share one snapshot."""
    query = f"SELECT {audit.COLUMNS} FROM audit WHERE chain = ? ORDER BY number"
    with database:
        chains = [map(audit.from_row, database.execute(query, (name,))) for name in audit.CHAINS]
        yield from heapq.merge(*chains, key=attrgetter("at_ms"))
