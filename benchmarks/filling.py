"""Fills a data folder with as many jobs and grants as years of use would."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import apsw

from benchmarks.governed import TARGETS, grant_table
from onceward import Grant, GrantSet, Transaction
from onceward.runtime.lifecycle import running
from onceward.store.folder import DATABASE_FILE
from onceward_plugins.cloudlink.wire.control import POWER

_COPIED = """
    digest, state, open, caller, on_behalf_of, capability, target, arguments, context,
    expires_at_ms, received_at_ms, grant_set, attempted_at_ms, finished_at_ms, failure_code, detail,
    audit_id, evidence
"""
_COPY_JOBS = f"""
    INSERT INTO jobs (id, {_COPIED})
    SELECT 'cloud:' || lower(hex(randomblob(18))), {_COPIED} FROM jobs LIMIT ?1
"""
_COPY_AUDIT = """
    INSERT INTO audit (chain, number, at_ms, kind, details, hash)
    SELECT chain, number + (SELECT max(number) FROM audit WHERE chain = 'jobs'), at_ms, kind,
           details, hash
    FROM audit WHERE chain = 'jobs' ORDER BY number LIMIT 2 * ?1
"""


def fill_ledger(data: Path, jobs: int) -> None:
    """Copy the real jobs of a stopped gateway under random ids, each with its two audit entries.

    Rows and indexes get their true size. The copied stretch of the audit would not verify.
    """
    with closing(apsw.Connection(str(data / DATABASE_FILE))) as connection:
        connection.pragma("cache_size", -256_000)
        connection.pragma("temp_store", "MEMORY")
        connection.pragma("journal_mode", "OFF")
        while missing := jobs - connection.execute("SELECT count(*) FROM jobs").get:
            for statement in (_COPY_JOBS, _COPY_AUDIT):
                connection.execute(statement, (min(missing, 100_000),))


def ledger_length(data: Path) -> int:
    path = str(data / DATABASE_FILE)
    with closing(apsw.Connection(path, flags=apsw.SQLITE_OPEN_READONLY)) as connection:
        return int(connection.execute("SELECT count(*) FROM jobs").get)


async def store_grants(config: Path, count: int) -> None:
    """Put `count` grants of other callers in a stopped gateway's database."""

    def store(tx: Transaction) -> None:
        for who, target in _others(count):
            grant = Grant(who=who, capability=POWER, targets=(target,))
            gateway.grants.put(tx, GrantSet(id=f"bench:{who}", grants=(grant,)), by="bench")

    # With no source: the next start would resume a handshake cut short, and open no new session.
    async with running(config, serving=False) as gateway:
        await gateway.database.write(store)


def file_grants(count: int) -> str:
    """The same grants as `store_grants` makes, as tables for the configuration file."""
    return "".join(grant_table([target], who) for who, target in _others(count))


def _others(count: int) -> Iterator[tuple[str, str]]:
    """Other users of the Cloud, on the very targets that are measured."""
    return ((f"cloud:user-{number}", TARGETS[number % len(TARGETS)]) for number in range(count))
