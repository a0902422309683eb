"""The secret files that CloudLink's commands write. Each is private, and on the disk when made."""

import os
import secrets
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from onceward import OncewardError, parse_toml, read_text
from onceward_plugins.cloudlink.wire.fields import base64url
from onceward_plugins.cloudlink.wire.signing import key_bytes


def write_private(
    path: Path, text: str, *, replace: bool = False, like: Path | None = None
) -> None:
    """It gets the owner of the file `like`, so that the gateway can read what root has made."""
    flags = os.O_WRONLY | os.O_CREAT | (os.O_TRUNC if replace else os.O_EXCL)
    try:
        with os.fdopen(os.open(path, flags, 0o600), "w") as file:
            if like and os.geteuid() == 0:
                owner = like.stat()
                os.fchown(file.fileno(), owner.st_uid, owner.st_gid)
            file.write(text + "\n")
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        advice = " Choose another name." * isinstance(error, FileExistsError)
        raise OncewardError(f"{path} cannot be created: {error.strerror}.{advice}") from None


def new_key(path: Path, seed: bytes | None = None, *, like: Path | None = None) -> bytes:
    """Write a key to a file that does not exist yet, and return it."""
    seed = seed or secrets.token_bytes(32)
    write_private(path, base64url(seed), like=like)
    return seed


def read_key(path: Path) -> bytes:
    try:
        return key_bytes(read_text(path, 1024).strip())
    except ValueError as error:
        raise OncewardError(f"{path} holds no key: {error}.") from None


def read_config(config: Path) -> dict[str, Any]:
    """The file as it is written. It need not load."""
    try:
        return parse_toml(read_text(config))
    except ValueError as error:
        advice = "" if config.exists() else " Run `onceward init` first, or name it with -c."
        raise OncewardError(f"{str(error).rstrip('.')}.{advice}") from None


def key_path(config: Path, table: Mapping[str, Any]) -> Path:
    """Where the gateway's key is, or belongs."""
    return config.parent / Path(str(table.get("key_file", "gateway.key"))).expanduser()
