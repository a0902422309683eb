"""The check that the key files are the ones that the database was written with.

A key is called changed only on proof: a stored check value or, in a folder from 0.1, which has
none, the signatures and digests that the key once made.
"""

import re
from collections.abc import Iterator
from itertools import combinations, product
from pathlib import Path
from typing import Any

import apsw
import msgspec

from onceward.canonical import canonical_json
from onceward.errors import OncewardError
from onceward.store import audit
from onceward.store.facts import read_fact
from onceward.store.keys import AUDIT_KEY, DIGEST_KEY, Keys

_CHECK_VALUES = "onceward.key_checks"
_SAMPLE = 200
_MAX_ARGUMENTS = 4
# 0.1's own sources. Another's may have mixed into a job's digest something that was never stored.
_SOURCES_OF_0_1 = ("api:", "cloud:", "device:", "pass:", "script:")


def check_keys(connection: apsw.Connection, keys: Keys, folder: Path) -> None:
    """Raise `OncewardError` if a key is not the database's. Nothing is written."""
    if stored := read_fact(connection, _CHECK_VALUES, dict[str, str]):
        verdicts = {name: [stored.get(name) == own] for name, own in _check_values(keys).items()}
    elif connection.table_exists("main", "audit"):
        verdicts = {
            DIGEST_KEY: list(_job_digests_match(connection, keys)),
            AUDIT_KEY: list(_checkpoints_match(connection, keys)),
        }
    else:
        return
    for name, matches in verdicts.items():
        if matches and not any(matches):
            raise OncewardError(
                f"{folder / name} is not the key that this database was written with. Nothing was "
                "changed. Put the right file back (every backup is a ZIP file that holds it), or "
                "run `onceward restore FILE`."
            )


def store_check_values(connection: apsw.Connection, keys: Keys) -> None:
    """Bind the database to keys that have passed `check_keys`, unless it is bound already."""
    values = msgspec.json.encode(_check_values(keys))
    connection.execute("INSERT OR IGNORE INTO facts VALUES (?, ?)", (_CHECK_VALUES, values))


def _check_values(keys: Keys) -> dict[str, str]:
    return {DIGEST_KEY: keys.digest("key check", None).hex(), AUDIT_KEY: keys.public_key}


def _checkpoints_match(connection: apsw.Connection, keys: Keys) -> Iterator[bool]:
    """For each chain's newest checkpoint, whether this key makes the same signature."""
    query = f"""
        SELECT {audit.COLUMNS} FROM audit WHERE chain = ? AND kind = ? ORDER BY number DESC LIMIT 1
    """
    for chain in audit.CHAINS:
        for entry in map(audit.from_row, connection.execute(query, (chain, audit.CHECKPOINT))):
            previous = bytes.fromhex(entry.details["previous"])
            message = audit.checkpoint_message(chain, entry.number, previous)
            yield keys.sign(message) == entry.details["signature"]


def _job_digests_match(connection: apsw.Connection, keys: Keys) -> Iterator[bool]:
    """For each recent job whose request can be rebuilt, whether this key makes the same digest."""
    query = """
        SELECT a.details, j.digest, j.context
        FROM audit a CROSS JOIN jobs j ON j.id = a.details ->> 'job'
        WHERE a.chain = 'jobs' AND a.kind = 'job.attempted' ORDER BY a.number DESC LIMIT ?
    """
    rows: list[Any] = connection.execute(query, (_SAMPLE,)).fetchall()
    for details, digest, context in rows:
        job = msgspec.json.decode(details)
        if len(job["arguments"]) > _MAX_ARGUMENTS:
            continue
        if any(keys.digest("job", each) == digest for each in _requests(job, context or b"")):
            yield True
        # Text may have been masked or normalised on its way to the ledger, so it proves no change.
        elif job["job"].startswith(_SOURCES_OF_0_1) and all(
            isinstance(value, int) for value in job["arguments"].values()
        ):
            yield False


def _requests(job: dict[str, Any], context: bytes) -> Iterator[list[str]]:
    """Each request that 0.1 would have recorded as this job, in the form that it digested.

    The record has the target's name though its id may have been given, and has defaults filled in.
    An offer's fingerprint is in its context.
    """
    items = job["arguments"].items()
    given = [dict(some) for count in range(len(items) + 1) for some in combinations(items, count)]
    fingerprints = [b"", *re.findall(rb"sha256:[0-9a-f]{64}", context)[:1]]
    for target, fingerprint, arguments in product(
        (job["target"], job["identity"]), fingerprints, given
    ):
        canonical = canonical_json(arguments).decode()
        yield [job["caller"], job["capability"], target, fingerprint.decode(), canonical]
