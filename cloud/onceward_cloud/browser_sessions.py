"""Operators' browser sessions. They are stored, so that every worker knows each one.

A session holds only its token's digest, so it has that token's limits and ends with it.
"""

import secrets

from sqlalchemy import Connection, delete, insert, select

from onceward_cloud import record
from onceward_cloud.keys import Keys
from onceward_cloud.model import Operator
from onceward_cloud.store.database import now_ms
from onceward_cloud.store.tables import browser_sessions as sessions
from onceward_plugins.http.sessions import MAX_PER_TOKEN

LIFE_S = 7 * 86_400


def digest_of(keys: Keys, secret: str) -> str:
    """How the session with this cookie is stored."""
    return keys.secret("browser session", secret)


def begin(db: Connection, keys: Keys, token_digest: str, by: Operator) -> str:
    """Start one, and return its cookie's secret. The token's oldest makes room."""
    secret = secrets.token_urlsafe(32)
    names = {"digest": digest_of(keys, secret), "token_digest": token_digest}
    db.execute(insert(sessions).values(created_at_ms=now_ms(), **names))
    own = select(sessions.c.position).where(sessions.c.token_digest == token_digest)
    surplus = own.order_by(sessions.c.position.desc()).offset(MAX_PER_TOKEN)
    is_over = sessions.c.created_at_ms <= now_ms() - LIFE_S * 1000
    db.execute(delete(sessions).where(is_over | sessions.c.position.in_(surplus)))
    record.note(db, "session.opened", by, None)
    return secret


def token_of(db: Connection, digest: str) -> str | None:
    """The digest of the token that a session rests on, unless the session is over."""
    is_live = sessions.c.created_at_ms > now_ms() - LIFE_S * 1000
    found: str | None = db.scalar(
        select(sessions.c.token_digest).where(sessions.c.digest == digest, is_live)
    )
    return found


def end(db: Connection, digest: str) -> None:
    db.execute(delete(sessions).where(sessions.c.digest == digest))
