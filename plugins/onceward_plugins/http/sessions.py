"""Browser sessions. Each rests on one token, and is worth nothing once that token is."""

import secrets
from dataclasses import dataclass

from onceward import Host, Transaction
from onceward_plugins.http.credentials import Credential, Role

_DAY_S = 86_400
# A wall panel has nobody to sign it in again. Browsers keep no cookie longer than 400 days.
LIFE_S = {"admin": 7 * _DAY_S, "viewer": 7 * _DAY_S, "kiosk": 400 * _DAY_S}
MAX_PER_TOKEN = 20

SCHEMA = """
    CREATE TABLE http_sessions (
        digest BLOB PRIMARY KEY,
        token_digest BLOB NOT NULL,
        role TEXT NOT NULL,
        created_at_ms INTEGER NOT NULL
    ) STRICT;
"""


@dataclass
class Session:
    """One signed-in browser."""

    digest: bytes
    token_digest: bytes
    role: Role
    created_at_ms: int
    notice: str = ""
    """What the next page says, once."""

    @property
    def id(self) -> str:
        """Names it to the owner, and opens nothing."""
        return self.digest[:6].hex()


class Sessions:
    """The stored sessions, with a copy in memory."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._by_digest: dict[bytes, Session] = {}
        self._visitors: dict[str, Session] = {}

    def find(self, secret: str) -> Session | None:
        """The session that a cookie's secret opens, unless it has run out."""
        session = self._by_digest.get(self._digest(secret))
        return session if session and self._is_live(session) else None

    def all(self) -> list[Session]:
        """Those that have not run out, oldest first."""
        return sorted(
            filter(self._is_live, self._by_digest.values()), key=lambda s: s.created_at_ms
        )

    def of_visitor(self, visitor: Credential) -> Session:
        """What holds the CSRF token and the notice of someone whom a portal signs in."""
        digest = self._host.digest(["visitor", visitor.id])
        return self._visitors.setdefault(visitor.id, Session(digest, b"", visitor.role, 0))

    def csrf(self, session: Session) -> str:
        """The token that this session's forms must send back."""
        return self._host.digest(["csrf", session.digest.hex()]).hex()

    def open(self, tx: Transaction, token_digest: bytes, credential: Credential) -> str:
        """Start one, and return its cookie's secret. The token's oldest in this role makes room."""
        secret = secrets.token_urlsafe(32)
        tx.execute(
            "INSERT INTO http_sessions VALUES (?, ?, ?, ?)",
            self._digest(secret),
            token_digest,
            credential.role,
            tx.now_ms,
        )
        tx.execute(
            "DELETE FROM http_sessions WHERE rowid IN (SELECT rowid FROM http_sessions"
            " WHERE token_digest = ? AND role = ? ORDER BY rowid DESC LIMIT -1 OFFSET ?)",
            token_digest,
            credential.role,
            MAX_PER_TOKEN,
        )
        tx.audit("session.opened", who=credential.caller, role=credential.role)
        return secret

    def close(self, tx: Transaction, session: Session) -> None:
        """End one session."""
        tx.execute("DELETE FROM http_sessions WHERE digest = ?", session.digest)
        tx.after_commit(lambda: self._by_digest.pop(session.digest, None))

    def close_all(self, tx: Transaction) -> None:
        """End every session."""
        tx.execute("DELETE FROM http_sessions")
        tx.after_commit(lambda: self._by_digest.clear())

    def refresh(self, tx: Transaction, admin_digest: bytes) -> None:
        """Drop the sessions whose token is gone, and load the rest."""
        tx.execute(
            "DELETE FROM http_sessions WHERE token_digest != ? AND token_digest NOT IN"
            " (SELECT digest FROM http_credentials WHERE revoked_at_ms IS NULL)",
            admin_digest,
        )
        rows = tx.rows("SELECT digest, token_digest, role, created_at_ms FROM http_sessions")
        stored = {row[0]: self._by_digest.get(row[0]) or Session(*row) for row in rows}
        tx.after_commit(lambda: setattr(self, "_by_digest", stored))

    def _is_live(self, session: Session) -> bool:
        # A session from the future was opened before `clock accept`, and might never end.
        age_ms = self._host.clock.now_ms() - session.created_at_ms
        return 0 <= age_ms < LIFE_S[session.role] * 1000

    def _digest(self, secret: str) -> bytes:
        return self._host.digest(["session", secret])
