"""The types that settings are written in. Paths are relative to the configuration file."""

import ssl
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

_Count = Annotated[int, Meta(ge=1_000, le=100_000_000)]


class Settings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The base of a plugin's table, and of any table inside it.

    Raise ValueError in `__post_init__` for a mistake that types cannot catch. A field's
    `msgspec.Meta(description=...)` is shown as the advice when it is missing or wrong.
    """


class Retention(Settings, frozen=True, kw_only=True):
    """`[retention]`: how many records of each kind are kept."""

    jobs: _Count = 200_000
    refusals: _Count = 20_000
    changes: _Count = 200_000


class SecretFile:
    """A setting that names a file. The file is read at each load, without surrounding space."""

    def __init__(self, path: Path, text: str) -> None:
        self.path = path
        self.text = text

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SecretFile) and (self.path, self.text) == (other.path, other.text)

    def __hash__(self) -> int:
        return hash(self.path)

    def __repr__(self) -> str:
        return f"SecretFile({str(self.path)!r})"


class AdapterName(str):
    """A setting that must be the name of a configured adapter."""


def client_tls(
    ca_file: Path | None, cert_file: Path | None = None, key_file: Path | None = None
) -> ssl.SSLContext:
    """A context that always verifies. Raises ValueError, so it suits `__post_init__`."""
    try:
        context = ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise ValueError(
            f"{ca_file} is not a readable PEM certificate ({error.strerror})"
        ) from None
    if cert_file:
        try:
            # Without a password, OpenSSL would stop to ask for one on the terminal.
            context.load_cert_chain(cert_file, key_file, password="")
        except OSError as error:
            raise ValueError(
                f"{cert_file} and its key are not a readable, unencrypted PEM pair "
                f"({error.strerror})"
            ) from None
    return context
