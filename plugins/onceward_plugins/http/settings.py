"""The settings of `[plugins.http]`.

Whatever can be found wrong without a network is found here.
"""

import ipaddress
import re
import ssl
from pathlib import Path
from typing import Annotated

from msgspec import Meta
from msgspec.structs import force_setattr

from onceward import SecretFile, Settings
from onceward_plugins.http.mounts import checked_prefix

_HOST = r"[A-Za-z0-9._-]{1,253}|\[[0-9A-Fa-f:.]{2,45}\]"


class HttpSettings(Settings, frozen=True, kw_only=True):
    """The keys of `[plugins.http]`, which docs/http.md explains."""

    admin_token_file: Annotated[
        SecretFile, Meta(description="Save a long random token there: `openssl rand -hex 32`.")
    ]
    listen: str = "127.0.0.1:8470"
    guest_listen: str | None = None
    public_url: str | None = None
    cert_file: Path | None = None
    key_file: Path | None = None
    trusted_proxies: Annotated[tuple[str, ...], Meta(max_length=32)] = ()
    requests_per_s: Annotated[int, Meta(ge=1, le=1_000_000)] = 500

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[ -~]{1,512}", self.admin_token_file.text):
            raise ValueError("admin_token_file must hold one line of at most 512 ASCII characters")
        main = address("listen", self.listen)
        guest = None if self.guest_listen is None else address("guest_listen", self.guest_listen)
        if guest == main and main[1]:  # Port 0 asks the system for a free one.
            raise ValueError("guest_listen must differ from listen")
        if self.public_url is not None:
            force_setattr(self, "public_url", _base_url(self.public_url))
        for proxy in self.trusted_proxies:
            try:
                ipaddress.ip_network(proxy)
            except ValueError:
                raise ValueError(
                    f"trusted_proxies: {proxy!r} is not an address or a network like 10.0.0.0/8"
                ) from None
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file")
        if self.cert_file:
            self.load_certificate(ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER))

    def load_certificate(self, context: ssl.SSLContext) -> None:
        """Read the certificate and key into `context`, or raise ValueError."""
        try:
            # Without a password, OpenSSL would stop to ask for one on the terminal.
            context.load_cert_chain(self.cert_file or "", self.key_file, password="")
        except OSError as error:
            raise ValueError(
                f"cert_file and key_file are not a readable, unencrypted PEM pair: {error.strerror}"
            ) from None


def is_loopback(host: str) -> bool:
    """Whether a host's name or address, with no port or brackets, leads only to this machine."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def address(key: str, written: str) -> tuple[str, int]:
    """The host and port that the setting `key` names, or ValueError."""
    match = re.fullmatch(rf"({_HOST}):([0-9]{{1,5}})", written.strip())
    if not match or int(match[2]) > 65535:
        raise ValueError(f'{key} must be an address and a port, like "127.0.0.1:8470"')
    return match[1].strip("[]"), int(match[2])


def _base_url(written: str) -> str:
    url = written.strip().rstrip("/")
    origin = re.match(rf"https?://({_HOST})(:[0-9]{{1,5}})?", url, re.IGNORECASE | re.ASCII)
    if not origin or (prefix := checked_prefix(url[origin.end() :])) is None:
        raise ValueError(
            'public_url must be like "https://guests.example.org" or "https://example.org/guests"'
        )
    return origin[0].lower() + prefix
