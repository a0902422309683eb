"""The steps that build the database. A released one is never edited: append another.

Each runs on both SQLite and PostgreSQL. Numbers that the protocol lets reach 2**64 are text.
"""

from sqlalchemy import Connection, text

from onceward import ConfigError

_LOCK = 0x6F6E6365
_SERIAL = {
    "sqlite": "INTEGER PRIMARY KEY AUTOINCREMENT",
    "postgresql": "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
}

MIGRATIONS = (
    """
    CREATE TABLE offer_keys (
        number INTEGER PRIMARY KEY,
        salt TEXT NOT NULL,
        public_key TEXT NOT NULL
    );
    CREATE TABLE workers (id TEXT PRIMARY KEY, seen_at_ms BIGINT NOT NULL);
    CREATE TABLE shards (number INTEGER PRIMARY KEY, worker TEXT, revision BIGINT NOT NULL);
    CREATE TABLE tokens (
        name TEXT PRIMARY KEY,
        digest TEXT NOT NULL UNIQUE,
        operator TEXT NOT NULL
    );
    CREATE TABLE browser_sessions (
        position {serial},
        digest TEXT NOT NULL UNIQUE,
        token_digest TEXT NOT NULL,
        created_at_ms BIGINT NOT NULL
    );
    CREATE TABLE invitations (
        name TEXT PRIMARY KEY,
        digest TEXT NOT NULL UNIQUE,
        gateway_id TEXT NOT NULL,
        offer_key INTEGER NOT NULL,
        expires_at_ms BIGINT NOT NULL,
        used_by_key TEXT
    );
    CREATE INDEX invitations_by_expiry ON invitations (expires_at_ms);
    CREATE TABLE gateways (
        id TEXT PRIMARY KEY,
        name TEXT UNIQUE,
        shard INTEGER NOT NULL,
        enrolled_at_ms BIGINT NOT NULL,
        key_id TEXT NOT NULL,
        public_key TEXT NOT NULL,
        next_key_id TEXT,
        next_public_key TEXT,
        offer_key INTEGER NOT NULL,
        session_id TEXT,
        session_epoch BIGINT NOT NULL DEFAULT 0,
        report_sequence TEXT,
        online INTEGER NOT NULL DEFAULT 0,
        since_ms BIGINT,
        run_id TEXT,
        past_run_ids TEXT NOT NULL DEFAULT '[]',
        cloned_at_ms BIGINT,
        manifest TEXT
    );
    CREATE INDEX gateways_by_shard ON gateways (shard);
    CREATE TABLE streams (
        position {serial},
        gateway_id TEXT NOT NULL,
        stream_id TEXT NOT NULL,
        epoch TEXT NOT NULL,
        kind TEXT NOT NULL,
        state TEXT NOT NULL,
        UNIQUE (gateway_id, stream_id, epoch)
    );
    CREATE TABLE integrations (
        gateway_id TEXT NOT NULL,
        name TEXT NOT NULL,
        topology TEXT NOT NULL,
        observations TEXT NOT NULL,
        PRIMARY KEY (gateway_id, name)
    );
    CREATE TABLE jobs (
        position {serial},
        id TEXT NOT NULL UNIQUE,
        gateway TEXT NOT NULL,
        operator TEXT NOT NULL,
        job_id TEXT NOT NULL,
        gateway_id TEXT NOT NULL,
        run_id TEXT NOT NULL,
        target TEXT NOT NULL,
        intent TEXT NOT NULL,
        offered_at_ms BIGINT NOT NULL,
        expires_at_ms BIGINT NOT NULL,
        receipt TEXT,
        receipt_at_ms BIGINT,
        UNIQUE (gateway, operator, job_id)
    );
    CREATE INDEX jobs_by_gateway ON jobs (gateway, position);
    CREATE INDEX jobs_unanswered ON jobs (gateway_id, expires_at_ms) WHERE receipt IS NULL;
    CREATE TABLE pruned_jobs (mark TEXT PRIMARY KEY);
    CREATE TABLE record (
        position {serial},
        at_ms BIGINT NOT NULL,
        kind TEXT NOT NULL,
        operator TEXT,
        gateway TEXT,
        details TEXT NOT NULL
    );
    CREATE INDEX record_by_gateway ON record (gateway, position)
    """,
)


def migrate(db: Connection) -> None:
    """Bring the database up to date. Until the transaction ends, no other worker can."""
    dialect = db.dialect.name
    if dialect == "postgresql":
        db.execute(text("SELECT pg_advisory_xact_lock(:key)"), {"key": _LOCK})
    db.execute(text("CREATE TABLE IF NOT EXISTS migrations (number INTEGER PRIMARY KEY)"))
    done = db.scalar(text("SELECT count(*) FROM migrations"))
    if done > len(MIGRATIONS):
        raise ConfigError("A newer Onceward has written the Cloud's database. Upgrade this one.")
    for number, script in enumerate(MIGRATIONS[done:], done + 1):
        for statement in script.replace("{serial}", _SERIAL[dialect]).split(";"):
            db.execute(text(statement))
        db.execute(text("INSERT INTO migrations VALUES (:number)"), {"number": number})
