"""The data folder's two keys: one for digests, and one that signs the audit.

They are made once, and never leave the folder but in a backup.
"""

import base64
import hmac
import os
import secrets
from pathlib import Path
from typing import Any

from nacl.signing import SigningKey

from onceward.canonical import canonical_json
from onceward.errors import OncewardError

DIGEST_KEY = "digest.key"
AUDIT_KEY = "audit.key"
KEY_FILES = (DIGEST_KEY, AUDIT_KEY)


def base64url(raw: bytes) -> str:
    """Bytes as URL-safe base64 with no padding."""
    return base64.urlsafe_b64encode(raw).rstrip(b"=").decode()


def from_base64url(text: str) -> bytes:
    """The reverse of `base64url`. Raises ValueError."""
    return base64.b64decode(text + "=" * (-len(text) % 4), altchars="-_", validate=True)


class Keys:
    """A folder's keys, read from its files. `key_checks` says if they are the right ones."""

    def __init__(self, folder: Path) -> None:
        self._digest_key, seed = (_read(folder / name) for name in KEY_FILES)
        self._signer = SigningKey(seed)
        self.public_key = base64url(bytes(self._signer.verify_key))

    @staticmethod
    def create(folder: Path) -> None:
        """Make any key that is missing. A crash leaves each file whole or absent."""
        for name in KEY_FILES:
            if not (folder / name).exists():
                write_durably(folder / name, base64url(secrets.token_bytes(32)).encode() + b"\n")

    def digest(self, purpose: str, value: Any) -> bytes:
        """A keyed digest of JSON data. Without the key, a short code cannot be guessed from it."""
        return hmac.digest(self._digest_key, canonical_json([purpose, value]), "sha256")

    def sign(self, message: bytes) -> str:
        """The audit key's Ed25519 signature."""
        return base64url(self._signer.sign(message).signature)


def write_durably(path: Path, content: bytes) -> None:
    """Write a private file, so that a power cut leaves the old content or the new."""
    draft = path.with_name(path.name + ".new")
    draft.touch(0o600)
    draft.write_bytes(content)
    sync(draft)
    draft.replace(path)
    sync(path.parent)


def sync(path: Path) -> None:
    """Wait until a file, or a folder's list of names, is on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _read(path: Path) -> bytes:
    try:
        key = from_base64url(path.read_text().strip())
    except (FileNotFoundError, ValueError):
        key = b""
    except OSError as error:
        raise OncewardError(f"{path} cannot be read: {error.strerror}.") from None
    if len(key) != 32:
        raise OncewardError(
            f"{path} is missing or damaged, and the database is of no use without it. "
            "Put the file back, or run `onceward restore FILE` with a backup."
        )
    return key
