"""Builds the parts of the passes plugin and connects them.

Each is built once, and the routes and pages reach them only through here.
"""

from collections.abc import Callable
from urllib.parse import urlsplit

from msgspec.structs import asdict

from onceward import Host
from onceward_plugins.http import Web, is_loopback
from onceward_plugins.passes.codes import Codes, on_final
from onceward_plugins.passes.derivation import link_secret
from onceward_plugins.passes.findings import LockView, lock_views
from onceward_plugins.passes.issuer import Issuer
from onceward_plugins.passes.locks import Locks
from onceward_plugins.passes.managers import Managers
from onceward_plugins.passes.model import Pass
from onceward_plugins.passes.scheduler import CodeScheduler
from onceward_plugins.passes.settings import PassSettings
from onceward_plugins.passes.store import Passes
from onceward_plugins.passes.views import IssuedPass, PassView, view

_HOME_NETWORK_ONLY = (
    "The link uses the gateway's own address, so it works only on your home network. "
    "Settings > Public address (`public_url`) names one that works from anywhere."
)
_THIS_MACHINE_ONLY = (
    "The link uses the gateway's own address, which a guest's phone cannot reach. "
    'In `[plugins.http]`, `guest_listen = "0.0.0.0:8471"` serves it to your home network, '
    "and `public_url` names an address that works from anywhere."
)


class Parts:
    """What the routes, the console's pages and the guest's page share."""

    def __init__(self, host: Host, settings: Callable[[], PassSettings]) -> None:
        self.host = host
        self.settings = settings
        self.web = host.need(Web)
        self.source = host.add_source("pass", on_final)
        host.add_grant_check("pass", lambda _: "A pass allows only what it holds.")
        self.passes = Passes(host)
        self.locks = Locks(host, settings)
        self.codes = Codes(host, self.source, self.passes, self.locks)
        self.scheduler = CodeScheduler(host, settings, self.passes, self.locks, self.codes)
        self.managers = Managers(host, settings)
        self.issuer = Issuer(
            host, self.passes, self.locks, self.codes, self.scheduler, self.managers
        )

    @property
    def link_warning(self) -> str | None:
        if self.web.public_url:
            return None
        is_local = is_loopback(urlsplit(self.web.link("/", guest=True)).hostname or "")
        return _THIS_MACHINE_ONLY if is_local else _HOME_NETWORK_ONLY

    def link(self, each: Pass) -> str:
        """The secret is in the fragment, which no server, log or link preview is ever sent."""
        return f"{self.web.link('/guest', guest=True)}#{link_secret(self.host.digest, each.id)}"

    def view(self, each: Pass) -> PassView:
        return view(self.host, self.locks, each)

    def issued(self, each: Pass, *, with_code: bool = True) -> IssuedPass:
        """The pass with its secrets. The issuer has audited why its code may be shown."""
        code = self.codes.digits(each) if with_code and each.locks else None
        seen = asdict(self.view(each))
        return IssuedPass(**seen, link=self.link(each), code=code, warning=self.link_warning)

    async def get(self, pass_id: str) -> Pass:
        return await self.host.read(lambda tx: self.passes.get(tx, pass_id))

    async def lock_views(self) -> list[LockView]:
        return lock_views(self.host, self.locks, await self.host.read(self.passes.with_open_codes))
