"""The gateway's one store of credentials.

A token is shown once, and only its keyed digest is kept.
"""

import re
import secrets
from typing import Literal, get_args

from msgspec import Struct, convert

from onceward import Host, Refusal, Transaction
from onceward_plugins.http.standing_grants import describe_grants

Role = Literal["admin", "viewer", "kiosk", "caller", "pass-manager"]
ROLES: tuple[Role, ...] = get_args(Role)

MAX_LIVE = 1000
MAX_NOTE = 200
_KEEP_REVOKED = 100
# With no slash in a caller, `CALLER/ID` names the job of one caller only.
CALLER = re.compile(r"[a-z][a-z0-9_-]{0,31}:[A-Za-z0-9][A-Za-z0-9_.-]{0,63}")

SCHEMA = """
    CREATE TABLE http_credentials (
        id TEXT PRIMARY KEY,
        digest BLOB NOT NULL UNIQUE,
        caller TEXT NOT NULL,
        role TEXT NOT NULL,
        note TEXT NOT NULL,
        created_at_ms INTEGER NOT NULL,
        revoked_at_ms INTEGER,
        suspended INTEGER NOT NULL DEFAULT 0
    ) STRICT;
"""


class Credential(Struct, frozen=True, kw_only=True):
    """Who a token speaks for, and which routes it opens. What it may operate is up to grants."""

    id: str
    caller: str
    role: Role
    note: str = ""
    created_at_ms: int = 0
    revoked_at_ms: int | None = None
    suspended: bool = False
    """A restore or lost commits suspended it, and the owner has not confirmed it."""


ADMIN = Credential(id="admin_token_file", caller="api:admin", role="admin")


class Credentials:
    """Issues, lists and revokes tokens, as `web.credentials`."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._by_digest: dict[bytes, Credential] = {}

    def issue(
        self, tx: Transaction, caller: str, role: Role, *, by: str, note: str = ""
    ) -> tuple[Credential, str]:
        """Make a credential, and return it with the only copy of its token."""
        if not CALLER.fullmatch(caller):
            raise Refusal("INVALID_REQUEST", "A name is 1 to 64 letters, digits, `_`, `.` or `-`.")
        if caller == ADMIN.caller:
            raise Refusal("INVALID_REQUEST", "The name admin belongs to admin_token_file.")
        if role not in ROLES:
            raise Refusal("INVALID_REQUEST", f"A role is one of {', '.join(ROLES)}.")
        if len(note) > MAX_NOTE or not note.isprintable():
            raise Refusal("INVALID_REQUEST", f"A note is one line of up to {MAX_NOTE} characters.")
        if (
            tx.value("SELECT count(*) FROM http_credentials WHERE revoked_at_ms IS NULL")
            >= MAX_LIVE
        ):
            raise Refusal("LIMIT_REACHED", f"There are {MAX_LIVE} credentials. Revoke one first.")
        # A token that began with a dash would be taken for an option on a command line.
        token = "ow_" + secrets.token_urlsafe(32)
        credential = Credential(
            id=secrets.token_hex(6), caller=caller, role=role, note=note, created_at_ms=tx.now_ms
        )
        tx.execute(
            "INSERT INTO http_credentials VALUES (?, ?, ?, ?, ?, ?, NULL, 0)",
            credential.id,
            self._digest(token),
            caller,
            role,
            note,
            tx.now_ms,
        )
        tx.audit("credential.issued", credential=credential.id, who=caller, role=role, by=by)
        self._refresh(tx)
        return credential, token

    def revoke(self, tx: Transaction, credential_id: str, *, by: str) -> bool:
        """End a credential and its browser sessions, and say whether there was one to end."""
        caller = tx.value(
            "UPDATE http_credentials SET revoked_at_ms = ?"
            " WHERE id = ? AND revoked_at_ms IS NULL RETURNING caller",
            tx.now_ms,
            credential_id,
        )
        if caller is None:
            return False
        tx.execute(
            "DELETE FROM http_credentials WHERE id IN (SELECT id FROM http_credentials"
            " WHERE revoked_at_ms IS NOT NULL ORDER BY revoked_at_ms DESC LIMIT -1 OFFSET ?)",
            _KEEP_REVOKED,
        )
        tx.audit("credential.revoked", credential=credential_id, who=caller, by=by)
        self._refresh(tx)
        return True

    def erase(self, tx: Transaction, caller: str, *, by: str) -> None:
        """Revoke all of a caller's credentials, and delete them with their notes."""
        for (credential_id,) in tx.rows("SELECT id FROM http_credentials WHERE caller = ?", caller):
            self.revoke(tx, credential_id, by=by)
        tx.execute("DELETE FROM http_credentials WHERE caller = ?", caller)
        self._refresh(tx)

    def already_allowed(self, tx: Transaction, credential: Credential) -> list[str]:
        """What its caller's grants let a credential do, a line each. Show them with a new token."""
        if credential.role in ("viewer", "pass-manager"):
            return []  # No route takes a job from it.
        return describe_grants(self._host, tx, credential.caller)

    def all(self) -> list[Credential]:
        """Oldest first, with the latest revoked ones. The admin token is not among them."""
        return list(self._by_digest.values())

    def _digest(self, token: str) -> bytes:
        return self._host.digest(["token", token])

    def _suspend(self, tx: Transaction, suspended: bool) -> None:
        tx.execute("UPDATE http_credentials SET suspended = ?", suspended)
        self._refresh(tx)

    def _refresh(self, tx: Transaction) -> None:
        fields = Credential.__struct_fields__
        query = f"SELECT digest, {', '.join(fields)} FROM http_credentials ORDER BY rowid"
        stored = {
            digest: convert(dict(zip(fields, row, strict=True)), Credential, strict=False)
            for digest, *row in tx.rows(query)
        }
        tx.after_commit(lambda: setattr(self, "_by_digest", stored))
