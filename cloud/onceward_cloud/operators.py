"""Operators' API tokens. A token is shown once, and only its keyed digest is kept."""

import secrets

import msgspec
from sqlalchemy import Connection, delete, insert, select

from onceward import Refusal
from onceward_cloud import record
from onceward_cloud.keys import Keys
from onceward_cloud.model import ADMIN, Operator
from onceward_cloud.store.tables import dump, tokens


def digest_of(keys: Keys, token: str) -> str:
    return keys.secret("token", token.strip())


def create(db: Connection, keys: Keys, operator: Operator, by: Operator) -> str:
    name = operator.name
    if name == ADMIN.name or db.scalar(select(tokens.c.name).where(tokens.c.name == name)):
        raise Refusal("NAME_CONFLICT", f"{name} has a token. Revoke it, or choose another name.")
    token = "owc_" + secrets.token_urlsafe(32)
    digest = digest_of(keys, token)
    db.execute(insert(tokens).values(name=name, digest=digest, operator=dump(operator)))
    record.note(db, "token.created", by, None, **msgspec.structs.asdict(operator))
    return token


def revoke(db: Connection, name: str, by: Operator) -> None:
    if not db.execute(delete(tokens).where(tokens.c.name == name)).rowcount:
        advice = "To change that one, edit admin_token_file." if name == ADMIN.name else ""
        raise Refusal("TOKEN_NOT_FOUND", f"No token was made for {name}. {advice}".strip())
    record.note(db, "token.revoked", by, None, name=name)


def find(db: Connection, digest: str) -> Operator | None:
    query = select(tokens.c.operator).where(tokens.c.digest == digest)
    return next(map(_decoded, db.scalars(query).all()), None)


def everyone(db: Connection) -> list[Operator]:
    return list(map(_decoded, db.scalars(select(tokens.c.operator).order_by(tokens.c.name))))


def _decoded(stored: str) -> Operator:
    return msgspec.json.decode(stored, type=Operator)
