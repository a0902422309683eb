"""Writing a new Cloud's folder. What it writes works as it stands, and it replaces no file."""

import json
import os
import secrets
import socket
from pathlib import Path
from urllib.parse import unquote, urlsplit

from onceward import ConfigError, OncewardError, read_settings
from onceward_cloud.settings import CloudSettings

_FILE = """\
# Paths are relative to this file. Every worker needs this file and the secret files beside it.
key_file = "cloud.key"

[http]
listen = {listen}
admin_token_file = "admin.token"
# Gateways on other machines join over HTTPS. Give a certificate, or name a proxy that has one.
{public_url}
# cert_file = "cloud.pem"
# trusted_proxies = ["127.0.0.1"]

[database]
{database}

[broker]
{broker}
"""
_EMBEDDED = """\
# For a trial: it takes any login, so it listens only on this machine.
embedded = true"""


def found(
    folder: Path,
    *,
    listen: str,
    public_url: str | None,
    broker: str | None,
    database: str | None,
    dynamic_security: bool,
) -> Path:
    """Write `cloud.toml` and its secret files, and return its path. Raises `OncewardError`."""
    files = {"cloud.key": secrets.token_urlsafe(32), "admin.token": secrets.token_urlsafe(32)}
    if listen.endswith(":0"):
        raise OncewardError("--listen needs a port other than 0, since invitations name it.")
    try:
        broker_lines = _broker(broker, files) if broker else _embedded_broker()
        database_lines = _database(database, files) if database else ['file = "cloud.db"']
    except ValueError:
        raise OncewardError("--broker or --database is not a URL.") from None
    files["cloud.toml"] = _FILE.format(
        listen=_quoted(listen),
        public_url=f"{'' if public_url else '# '}public_url = "
        + _quoted(public_url or "https://cloud.example.org"),
        database="\n".join(database_lines),
        broker="\n".join(broker_lines + ["dynamic_security = true"] * dynamic_security),
    ).rstrip()
    written: list[Path] = []
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        for name, text in reversed(files.items()):
            _write(folder / name, text)
            written.append(folder / name)
        read_settings(folder / "cloud.toml", CloudSettings)
    except (OSError, ConfigError) as error:
        for path in written:
            path.unlink()
        cause = f"{error.filename}: {error.strerror}." if isinstance(error, OSError) else error
        raise OncewardError(f"No Cloud was made. {cause}") from None
    return folder / "cloud.toml"


def _embedded_broker() -> list[str]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        return [_EMBEDDED, f'url = "mqtt://127.0.0.1:{free.getsockname()[1]}"']


def _broker(url: str, files: dict[str, str]) -> list[str]:
    """A login in the address moves to settings of its own."""
    parts = urlsplit(url.strip())
    bare = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
    username = [f"username = {_quoted(unquote(parts.username))}"] if parts.username else []
    return [f"url = {_quoted(bare)}", *username, *_password("broker", parts.password, files)]


def _database(url: str, files: dict[str, str]) -> list[str]:
    parts = urlsplit(url.strip())
    bare = url.strip().replace(f":{parts.password}@", "@", 1) if parts.password else url.strip()
    return [f"url = {_quoted(bare)}", *_password("database", parts.password, files)]


def _password(name: str, password: str | None, files: dict[str, str]) -> list[str]:
    if not password:
        return []
    files[f"{name}.password"] = unquote(password)
    return [f'password_file = "{name}.password"']


def _quoted(text: str) -> str:
    return json.dumps(text)


def _write(path: Path, text: str) -> None:
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
        file.write(text + "\n")
        file.flush()
        os.fsync(file.fileno())
