"""The adapter's table.

A mistake in it is found offline, before a token is sent anywhere.
"""

import re
import ssl
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import urlsplit

from msgspec import Meta

from onceward import SecretFile, Settings, client_tls

TO_RELOAD = "reload under Settings, or with `onceward reload`"
TOKEN_ADVICE = "Create a long-lived token in Home Assistant (profile > Security) and save it there."
_URL_ADVICE = "Write Home Assistant's address, such as http://homeassistant.local:8123."
_HOST = re.compile(r"(\w[\w.-]*|\[[0-9a-fA-F:.]+\])(:\d+)?")


class HomeAssistantSettings(Settings, frozen=True, kw_only=True):
    """The table of a `homeassistant` adapter."""

    url: Annotated[str, Meta(max_length=2048, description=_URL_ADVICE)]
    token_file: Annotated[SecretFile, Meta(description=TOKEN_ADVICE)]
    ca_file: Path | None = None
    transport: Literal["rest", "websocket"] = "rest"
    timeout_s: Annotated[float, Meta(ge=0.1, le=120)] = 10.0
    max_message_mb: Annotated[int, Meta(ge=1, le=1024)] = 64
    discovery_prefix: Annotated[str, Meta(min_length=1, max_length=255)] = "homeassistant"

    def __post_init__(self) -> None:
        api_url(self.url)
        if not re.fullmatch(r"[!-~]{1,4096}", self.token_file.text):
            raise ValueError(
                f"token_file: {self.token_file.path.name} must hold only the token, on one line "
                f"and without the word Bearer. {TOKEN_ADVICE}"
            )
        if self.ca_file and not self.tls():
            raise ValueError("ca_file has no effect on an http:// url. Use https://, or remove it.")

    @property
    def api(self) -> str:
        """The URL of the API's root."""
        return api_url(self.url)

    def tls(self) -> ssl.SSLContext | None:
        """A verifying context for https, or None for http."""
        return client_tls(self.ca_file) if self.api.startswith("https:") else None


def api_url(written: str) -> str:
    """The root of the API. Errors do not quote the address, which may hold a password."""
    written = written.strip()
    try:
        parts = urlsplit(written)
        host = parts.netloc.rpartition("@")[2]
        usable = parts.scheme in ("http", "https") and _HOST.fullmatch(host) and parts.port != 0
    except ValueError:
        usable = False
    if not usable or not re.fullmatch(r"[!-~]+", written):
        raise ValueError(f"url is not an http:// or https:// address. {_URL_ADVICE}")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise ValueError(f"url must have no user name, password, ? or #. {_URL_ADVICE}")
    path = parts.path.rstrip("/").removesuffix("/api/websocket").removesuffix("/api")
    return f"{parts.scheme}://{parts.netloc}{path}/api"
