"""The settings of `[plugins.app]`, which `onceward app` writes at each start."""

from ipaddress import ip_address
from typing import Annotated

from msgspec import Meta

from onceward import AdapterName, Settings

CONSOLE_PORT = 8470
GUEST_PORT = 8471

Port = Annotated[int, Meta(ge=1, le=65535)]


class AppSettings(Settings, frozen=True, kw_only=True):
    """The keys of `[plugins.app]`, which docs/app.md explains."""

    adapter: AdapterName
    ingress_address: str
    console_port: Port | None = None
    guest_port: Port | None = None

    def __post_init__(self) -> None:
        try:
            ip_address(self.ingress_address)
        except ValueError:
            raise ValueError("ingress_address must be the Supervisor's IP address") from None
