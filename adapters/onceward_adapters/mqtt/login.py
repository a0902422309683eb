"""Where a broker is and how to log in.

TLS always verifies, and no secret rides in the URL.
"""

import ssl
from collections.abc import Hashable
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

from msgspec import Meta

from onceward import SecretFile, Settings, client_tls

_PORTS = {"mqtt": 1883, "mqtts": 8883}
_FORM = "Write it as mqtt://HOST:1883, or as mqtts://HOST:8883 for TLS."


class BrokerSettings(Settings, frozen=True, kw_only=True):
    """The base of a table that names a broker. A subclass's `__post_init__` must call this one."""

    url: Annotated[str, Meta(max_length=300, description=_FORM)]
    ca_file: Path | None = None
    client_cert_file: Path | None = None
    client_key_file: Path | None = None
    username: Annotated[str, Meta(min_length=1, max_length=1024)] | None = None
    password_file: SecretFile | None = None

    def __post_init__(self) -> None:
        _, _, secure = address(self.url)
        if not secure and (self.ca_file or self.client_cert_file):
            raise ValueError("certificates need a url that starts with mqtts://")
        if self.client_key_file and not self.client_cert_file:
            raise ValueError("client_key_file needs client_cert_file")
        if self.password_file and not self.username:
            raise ValueError("password_file needs username")
        tls_context(self)

    @property
    def login(self) -> Hashable:
        """Keep this when connecting. If it differs after a reload, connect again."""
        files = (self.ca_file, self.client_cert_file, self.client_key_file)
        return self.url, self.username, self.password_file, *map(_version_of, files)


def address(url: str) -> tuple[str, int, bool]:
    """The host, the port and whether to use TLS. No error repeats the URL."""
    if "@" in url:
        raise ValueError("url must not hold a login. Use username and password_file")
    try:
        parts = urlsplit(url.strip())
        host, port = parts.hostname or "", parts.port
        host.encode("idna")
    except ValueError:
        raise ValueError(f"url has no valid host and port. {_FORM}") from None
    extra = parts.path.strip("/") or parts.query or parts.fragment
    if parts.scheme not in _PORTS or host.split() != [host] or port == 0 or extra:
        raise ValueError(f"url is not a broker's address. {_FORM}")
    return host, port or _PORTS[parts.scheme], parts.scheme == "mqtts"


def tls_context(settings: BrokerSettings) -> ssl.SSLContext | None:
    """A verifying context for mqtts, or None for mqtt."""
    if not address(settings.url)[2]:
        return None
    return client_tls(settings.ca_file, settings.client_cert_file, settings.client_key_file)


def _version_of(path: Path | None) -> int | None:
    try:
        return hash(path.read_bytes()) if path else None
    except OSError:
        return None
