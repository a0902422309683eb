"""The Cloud's private keys and its other secrets, which all follow from `cloud.key`.

An offer key also needs its salt from the database, so neither the file nor the database alone can
sign an offer. No key is ever dropped, since a home that was offline may trust only an old one.
"""

import base64
import hmac
import secrets

from sqlalchemy import Connection, func, insert, select, update

from onceward import ConfigError, SecretFile
from onceward_cloud import record
from onceward_cloud.model import Operator
from onceward_cloud.store.tables import offer_keys, shards
from onceward_plugins.cloudlink.wire import Signer, key_bytes


class Keys:
    """Derives the session key, the numbered offer keys, and digests and passwords."""

    def __init__(self, key_file: SecretFile) -> None:
        self._path = key_file.path
        self._seed = key_bytes(key_file.text)
        self._signers: dict[str, Signer] = {}
        self.session_signer = Signer("session-1", self._derive("session key"))

    def secret(self, purpose: str, subject: str) -> str:
        """A value that nobody can work out without the key, such as a token's stored digest."""
        return base64.urlsafe_b64encode(self._derive(f"{purpose}: {subject}")).decode().rstrip("=")

    def prepare(self, db: Connection) -> None:
        """Make the first offer key, or check that the database's keys follow from this file."""
        first = db.execute(select(offer_keys).where(offer_keys.c.number == 1)).first()
        if first is None:
            self._add(db, 1)
        elif self.offer_signer(db, 1).public_key != first.public_key:
            raise ConfigError(
                f"{self._path} is not the key that this database was made with. Every worker "
                "needs a copy of the same file."
            )

    @staticmethod
    def newest(db: Connection) -> int:
        return int(db.scalar(select(func.max(offer_keys.c.number))) or 0)

    def newest_of(self, db: Connection, key_ids: tuple[str, ...]) -> int | None:
        """The number of the newest offer key that has one of these ids."""
        numbers = range(self.newest(db), 0, -1)
        return next((number for number in numbers if _id_of(number) in key_ids), None)

    def offer_signer(self, db: Connection, number: int) -> Signer:
        salt = db.execute(select(offer_keys.c.salt).where(offer_keys.c.number == number))
        return self._signer(number, salt.scalar_one())

    def rotate(self, db: Connection, by: Operator) -> int:
        """Add an offer key, and have every worker tell its gateways. Returns its number."""
        db.execute(select(shards.c.number).order_by(shards.c.number).with_for_update())
        db.execute(update(shards).values(revision=shards.c.revision + 1))
        number = self.newest(db) + 1
        self._add(db, number)
        record.note(db, "offer_key.rotated", by, None, number=number)
        return number

    def _add(self, db: Connection, number: int) -> None:
        salt = secrets.token_hex()
        public_key = self._signer(number, salt).public_key
        db.execute(insert(offer_keys).values(number=number, salt=salt, public_key=public_key))

    def _signer(self, number: int, salt: str) -> Signer:
        if salt not in self._signers:
            self._signers[salt] = Signer(_id_of(number), self._derive(f"offer key: {salt}"))
        return self._signers[salt]

    def _derive(self, purpose: str) -> bytes:
        return hmac.digest(self._seed, purpose.encode(errors="replace"), "sha256")


def _id_of(number: int) -> str:
    return f"offer-{number}"
