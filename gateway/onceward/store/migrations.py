"""Numbered migrations, for the core and for each plugin.

A released one is never edited: a change is a new script at the end.
"""

from collections.abc import Callable, Sequence

import apsw

from onceward.errors import OncewardError

CORE = (
    """
    CREATE TABLE facts (key TEXT PRIMARY KEY, value BLOB NOT NULL) WITHOUT ROWID;

    CREATE TABLE jobs (
        seq INTEGER PRIMARY KEY,
        id TEXT NOT NULL UNIQUE,
        digest BLOB NOT NULL,
        state TEXT NOT NULL,
        open INTEGER NOT NULL,  -- until its outcome is recorded and its source has been told
        caller TEXT NOT NULL,
        on_behalf_of TEXT,
        capability TEXT NOT NULL,
        target TEXT NOT NULL,
        arguments BLOB NOT NULL,
        context BLOB,
        expires_at_ms INTEGER,
        received_at_ms INTEGER NOT NULL,
        grant_set TEXT,
        attempted_at_ms INTEGER,
        finished_at_ms INTEGER,
        failure_code TEXT,
        detail TEXT NOT NULL DEFAULT '',
        audit_id TEXT,
        evidence BLOB
    );
    CREATE INDEX jobs_open ON jobs (seq) WHERE open;
    -- The rare endings, so a job that a provider accepts pays nothing for it.
    CREATE INDEX jobs_not_accepted ON jobs (state)
        WHERE state = 'edge-rejected' OR state = 'provider-rejected' OR state = 'unknown';

    CREATE TABLE pruned_jobs (
        id TEXT PRIMARY KEY,
        digest BLOB NOT NULL,
        stage TEXT NOT NULL,
        expires_at_ms INTEGER
    ) WITHOUT ROWID;
    CREATE INDEX pruned_jobs_expiry ON pruned_jobs (expires_at_ms) WHERE expires_at_ms IS NOT NULL;

    CREATE TABLE audit (
        chain TEXT NOT NULL,
        number INTEGER NOT NULL,
        at_ms INTEGER NOT NULL,
        kind TEXT NOT NULL,
        details TEXT NOT NULL,
        hash BLOB NOT NULL,
        PRIMARY KEY (chain, number)
    ) WITHOUT ROWID;

    CREATE TABLE grant_sets (
        id TEXT PRIMARY KEY,
        body BLOB,  -- NULL once it has left the configuration file; the row keeps its count
        starts_at_ms INTEGER,
        ends_at_ms INTEGER,
        max_uses INTEGER,
        rate_uses INTEGER,
        rate_per_s INTEGER,
        declared INTEGER NOT NULL,
        created_at_ms INTEGER NOT NULL,
        used INTEGER NOT NULL DEFAULT 0,
        revoked_at_ms INTEGER,
        suspended INTEGER NOT NULL DEFAULT 0
    ) WITHOUT ROWID;
    CREATE INDEX grant_sets_end ON grant_sets (ends_at_ms) WHERE ends_at_ms IS NOT NULL;

    CREATE TABLE grants (
        set_id TEXT NOT NULL REFERENCES grant_sets ON DELETE CASCADE,
        who TEXT NOT NULL,
        capability TEXT NOT NULL,
        target TEXT NOT NULL,
        arguments BLOB NOT NULL,
        spends INTEGER NOT NULL
    );
    CREATE INDEX grants_lookup ON grants (target, who, capability);
    CREATE INDEX grants_set ON grants (set_id);

    CREATE TABLE grant_uses (
        set_id TEXT NOT NULL REFERENCES grant_sets ON DELETE CASCADE,
        at_ms INTEGER NOT NULL
    );
    CREATE INDEX grant_uses_set ON grant_uses (set_id, at_ms);

    CREATE TABLE pins (
        name TEXT PRIMARY KEY,
        identity TEXT,  -- adapter/#id; NULL until the name is first resolved
        members TEXT NOT NULL DEFAULT ''
    ) WITHOUT ROWID;
    CREATE INDEX pins_identity ON pins (identity);
    """,
    """
    -- A pruned id is kept for good, so nothing looks one up by its expiry.
    DROP INDEX pruned_jobs_expiry;

    -- While runtime/restores.py has everything suspended, no way of writing a set gets round it.
    CREATE TRIGGER suspend_new_set AFTER INSERT ON grant_sets
    WHEN EXISTS (SELECT 1 FROM facts WHERE key = 'onceward.all_suspended') BEGIN
        UPDATE grant_sets SET body = body WHERE id = NEW.id;
    END;
    CREATE TRIGGER suspend_changed_set AFTER UPDATE OF body ON grant_sets
    WHEN EXISTS (SELECT 1 FROM facts WHERE key = 'onceward.all_suspended') BEGIN
        UPDATE grant_sets
        SET suspended = NOT (declared AND CAST(body AS TEXT) ->> 'protective' IS 1)
        WHERE id = NEW.id;
    END;
    """,
    # Each grant gets a pin of its own, and starts with the one that its name had.
    """
    ALTER TABLE grants ADD COLUMN identity TEXT;  -- adapter/#id; NULL until its target resolves
    ALTER TABLE grants ADD COLUMN members TEXT NOT NULL DEFAULT '';
    UPDATE grants SET identity = pins.identity, members = pins.members
        FROM pins WHERE pins.name = grants.target;
    DROP TABLE pins;
    CREATE INDEX grants_held ON grants (who, identity);
    CREATE INDEX grants_unpinned ON grants (target) WHERE identity IS NULL;

    ALTER TABLE grant_sets ADD COLUMN former BLOB;  -- its last body, once it has left the file
    ALTER TABLE grant_sets ADD COLUMN dormant INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE grant_sets ADD COLUMN hours TEXT;  -- one line each
    CREATE INDEX grant_sets_hours ON grant_sets (hours) WHERE hours IS NOT NULL;
    """,
    """
    ALTER TABLE grants ADD COLUMN ask INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE jobs ADD COLUMN consent TEXT;

    -- A plugin written for the first release may have taken any plain name.
    CREATE TABLE onceward_consents (
        seq INTEGER PRIMARY KEY,
        id TEXT NOT NULL UNIQUE,
        state TEXT NOT NULL,
        set_id TEXT NOT NULL,
        digest BLOB NOT NULL,
        caller TEXT NOT NULL,
        on_behalf_of TEXT,
        capability TEXT NOT NULL,
        target TEXT NOT NULL,
        identity TEXT NOT NULL,
        arguments BLOB NOT NULL,
        asked_at_ms INTEGER NOT NULL,
        lapses_at_ms INTEGER NOT NULL,
        decided_by TEXT,
        job_id TEXT
    );
    CREATE INDEX onceward_consents_open ON onceward_consents (caller)
        WHERE state IN ('pending', 'allowed', 'suspended');
    """,
    # A grant that is already there cannot have been made for a built-in that is new.
    """
    ALTER TABLE grants ADD COLUMN for_built_in INTEGER;  -- NULL until it is known whose it is
    ALTER TABLE grants ADD COLUMN withheld INTEGER NOT NULL DEFAULT 0;
    UPDATE grants SET for_built_in = 0;
    """,
)


def migrate(
    connection: apsw.Connection,
    owner: str,
    migrations: Sequence[str],
    run: Callable[[str], object] | None = None,
) -> None:
    """Bring one owner's tables up to date, wholly or not at all."""
    with connection:
        connection.execute(
            "CREATE TABLE IF NOT EXISTS versions (owner TEXT PRIMARY KEY, version INTEGER NOT NULL)"
        )
        version = check_version(connection, owner, migrations)
        if version < len(migrations):
            for script in migrations[version:]:
                if run:
                    run(script)
                else:
                    connection.execute(script).fetchall()
            connection.execute("REPLACE INTO versions VALUES (?, ?)", (owner, len(migrations)))


def check_version(connection: apsw.Connection, owner: str, migrations: Sequence[str]) -> int:
    """How many of an owner's migrations have run. Raises if that is more than it knows."""
    if not connection.table_exists("main", "versions"):
        return 0
    query = "SELECT version FROM versions WHERE owner = ?"
    version: int = connection.execute(query, (owner,)).get or 0
    if version > len(migrations):
        raise OncewardError(
            f"The database was written by a newer version of {owner} (format {version}; this one "
            f"reads up to {len(migrations)}). It was left as it is. Install the newer version "
            "again, or restore a backup that this one made."
        )
    return version
