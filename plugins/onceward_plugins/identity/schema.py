"""The identity plugin's tables, and the numbering of their rows.

Whatever is about a person is deleted with their row, and no id is used twice.
"""

from onceward import Transaction

MIGRATIONS = (
    """
    CREATE TABLE identity_people (
        id INTEGER PRIMARY KEY,
        name TEXT NOT NULL,
        created_at_ms INTEGER NOT NULL,
        is_guest INTEGER NOT NULL DEFAULT 0,
        nickname TEXT,
        note TEXT,
        chore_exempt INTEGER NOT NULL DEFAULT 0,
        chore_reminder_style TEXT,
        chore_assignments TEXT NOT NULL DEFAULT '[]',
        manual_home INTEGER,
        manual_at_ms INTEGER NOT NULL DEFAULT 0,
        registered_via TEXT
    );

    CREATE TABLE identity_identifiers (
        id INTEGER PRIMARY KEY,
        person_id INTEGER NOT NULL REFERENCES identity_people ON DELETE CASCADE,
        entity_id TEXT NOT NULL,
        stable_id TEXT UNIQUE,  -- NULL until the tracker is first seen with one
        created_at_ms INTEGER NOT NULL,
        registered_via TEXT
    );

    CREATE TABLE identity_photos (
        number INTEGER PRIMARY KEY,
        id TEXT NOT NULL UNIQUE,
        person_id INTEGER REFERENCES identity_people ON DELETE CASCADE,  -- NULL until claimed
        taken_at_ms INTEGER NOT NULL,
        media_type TEXT NOT NULL,
        image BLOB NOT NULL
    );
    CREATE INDEX identity_photos_person ON identity_photos (person_id);

    CREATE TABLE identity_visits (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        person_id INTEGER NOT NULL REFERENCES identity_people ON DELETE CASCADE,
        arrived_at_ms INTEGER NOT NULL,
        last_seen_at_ms INTEGER NOT NULL,
        close_reason TEXT,
        estimated INTEGER NOT NULL DEFAULT 0,
        UNIQUE (person_id, arrived_at_ms)
    );
    CREATE INDEX identity_visits_open ON identity_visits (person_id) WHERE close_reason IS NULL;

    CREATE TABLE identity_access (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        at_ms INTEGER NOT NULL,
        person_id INTEGER,  -- outlives the person, as an id that means nobody
        entity_id TEXT NOT NULL,
        permission TEXT NOT NULL,
        allowed INTEGER NOT NULL,
        reason TEXT NOT NULL,
        via TEXT,
        asked_by TEXT NOT NULL
    );
    CREATE INDEX identity_access_allowed ON identity_access (allowed);
    """,
    """
    ALTER TABLE identity_identifiers ADD COLUMN reported INTEGER NOT NULL DEFAULT 0;
    UPDATE identity_identifiers SET reported = stable_id IS NOT NULL;
    """,
)

_ADDRESSED = ("person", "identifier", "right")


def next_number(tx: Transaction, series: str) -> int:
    """Take the next id of a series, such as `person`. Deleting never frees one."""
    number = _last(tx, series) + 1
    tx.remember(f"identity.last_{series}", number)
    return number


def skip_forgotten_ids(tx: Transaction) -> None:
    """A backup has forgotten the ids given out since, but an automation may still hold one.

    The time in seconds is beyond them all, even when one backup is restored twice.
    """
    for series in _ADDRESSED:
        tx.remember(f"identity.last_{series}", max(_last(tx, series), tx.now_ms // 1000))


def _last(tx: Transaction, series: str) -> int:
    return tx.recall(f"identity.last_{series}", int) or 0
