"""The settings in `cloud.toml`. Whatever can be found wrong without a network is found here."""

from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

from msgspec import Meta

from onceward import SecretFile, Settings
from onceward_adapters.mqtt import BrokerSettings
from onceward_plugins.cloudlink.wire import key_bytes
from onceward_plugins.http import is_loopback
from onceward_plugins.http.settings import HttpSettings, address

_SEGMENT = r"[A-Za-z0-9._-]+"
_SHORTEST_TOKEN = 32


class Broker(BrokerSettings, frozen=True, kw_only=True):
    """`[broker]`: how the Cloud reaches the broker, and how its gateways do."""

    embedded: bool = False
    prefix: Annotated[
        str,
        Meta(
            pattern=rf"^{_SEGMENT}(/{_SEGMENT})*\Z",
            max_length=200,
            description="Give a topic, such as onceward, with no / at either end.",
        ),
    ] = "onceward"
    gateway_url: Annotated[str, Meta(max_length=300)] | None = None
    gateway_ca_file: Path | None = None
    dynamic_security: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        parts = urlsplit(self.url)
        if self.embedded and (parts.scheme, parts.hostname) != ("mqtt", "127.0.0.1"):
            raise ValueError("the embedded broker needs a url like mqtt://127.0.0.1:1883")
        if self.dynamic_security and not self.username:
            raise ValueError("dynamic_security needs the username of the broker's administrator")
        try:
            self.for_gateways()
        except ValueError as error:
            raise ValueError(f"gateway_url: {error}") from None

    def for_gateways(self) -> BrokerSettings:
        """The address and authority that a gateway is given."""
        own_authority = None if self.gateway_url else self.ca_file
        return BrokerSettings(
            url=self.gateway_url or self.url, ca_file=self.gateway_ca_file or own_authority
        )

    def prefix_of(self, shard: int) -> str:
        """The topic prefix of the gateways in one shard."""
        return f"{self.prefix}/{shard}"


class Database(Settings, frozen=True, kw_only=True):
    """`[database]`: a SQLite file, or a PostgreSQL database."""

    file: Path | None = None
    url: Annotated[str, Meta(max_length=1000)] | None = None
    password_file: SecretFile | None = None

    def __post_init__(self) -> None:
        if bool(self.file) == bool(self.url):
            raise ValueError("set either file, for SQLite, or url, for PostgreSQL")
        if self.url:
            parts = urlsplit(self.url)
            if parts.scheme not in ("postgresql", "postgres") or parts.port == 0:
                raise ValueError("write url as postgresql://USER@HOST/DATABASE")
            if parts.password:
                raise ValueError("url must not hold a password. Use password_file")


class CloudSettings(Settings, frozen=True, kw_only=True):
    """The whole file, which docs/cloud.md explains."""

    key_file: SecretFile
    heartbeat_s: Annotated[float, Meta(ge=0.05, le=300)] = 30.0
    receipt_wait_s: Annotated[float, Meta(ge=0.05, le=60)] = 20.0
    takeover_s: Annotated[float, Meta(ge=0.5, le=60)] = 5.0
    shards: Annotated[int, Meta(ge=1, le=4096)] = 16
    keep_jobs: Annotated[int, Meta(ge=1, le=10**12)] = 1_000_000
    http: HttpSettings
    broker: Broker
    database: Database

    def __post_init__(self) -> None:
        try:
            key_bytes(self.key_file.text)
        except ValueError as error:
            raise ValueError(f"key_file: {self.key_file.path} holds no key: {error}") from None
        if self.http.guest_listen:
            raise ValueError("http.guest_listen: a Cloud has no guests. Remove it")
        if len(self.http.admin_token_file.text) < _SHORTEST_TOKEN:
            raise ValueError(f"http.admin_token_file: use {_SHORTEST_TOKEN} characters or more")

    @property
    def url(self) -> str:
        """The address that an invitation names."""
        if self.http.public_url:
            return self.http.public_url
        host, port = address("listen", self.http.listen)
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        scheme = "https" if self.http.cert_file else "http"
        return f"{scheme}://{f'[{host}]' if ':' in host else host}:{port}"

    @property
    def is_local(self) -> bool:
        """Whether that address works only on this machine."""
        return is_loopback(urlsplit(self.url).hostname or "")
