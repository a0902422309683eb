"""The HTTP service, which joins this package's parts and runs its listeners.

Its public members are the whole of what other plugins may ask of it.
"""

import logging
import ssl
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import anyio

from onceward import ConfigError, Finding, Host, Receipt, Service, Source, Transaction
from onceward_plugins.http import credentials, sessions
from onceward_plugins.http.access import Access
from onceward_plugins.http.application import SIGN_IN, Application
from onceward_plugins.http.browsers import Browsers
from onceward_plugins.http.calls import Call
from onceward_plugins.http.consents import ConsentRoutes
from onceward_plugins.http.credentials import Credential, Credentials, Role
from onceward_plugins.http.errors import HttpError, failure
from onceward_plugins.http.findings import findings
from onceward_plugins.http.floods import FloodReport
from onceward_plugins.http.jobs import ACTING, Job, JobRoutes
from onceward_plugins.http.limits import ConnectionLimits
from onceward_plugins.http.monitoring import METRICS_TYPE, Monitoring
from onceward_plugins.http.routes import MAX_BODY_BYTES, Handler, Method, Roles, Route, RouteTable
from onceward_plugins.http.settings import HttpSettings, address
from onceward_plugins.http.shell import STATIC, PageShell
from onceward_plugins.http.sign_in import SignInPages
from onceward_plugins.http.tokens import TokenControls
from onceward_plugins.http.wording import AccessWording

if TYPE_CHECKING:
    from onceward_plugins.http.listener import Listener

log = logging.getLogger(__name__)


class Web(Service[HttpSettings]):
    """Get it with `host.need(Web)`, and add to it while your service is constructed."""

    settings_type = HttpSettings
    migrations = (credentials.SCHEMA + sessions.SCHEMA,)
    reloadable = ("admin_token_file", "public_url", "requests_per_s")
    brings = ("console", "passes", "timeline")

    def __init__(self, host: Host, settings: HttpSettings) -> None:
        super().__init__(host, settings)
        self.credentials = Credentials(host)
        self._access = Access(host, self.credentials, settings)
        self.browsers = Browsers(host, self._access)
        self._table = RouteTable()
        self._shell = PageShell(host.clock, self._table, self._access)
        self._jobs = JobRoutes(host, lambda: [*self.credentials.all(), *self.visitors()])
        self._consents = ConsentRoutes(host)
        self._listeners: dict[str, Listener] = {}
        self._floods = {key: FloodReport(host, key) for key in ("listen", "guest_listen")}
        self._tls: ssl.SSLContext | None = None
        self._document: dict[str, Any] | None = None
        TokenControls(host, self.credentials)
        host.contribute(AccessWording())
        host.add_control("send", self._jobs.send)
        host.add_control("send.dry_run", self._jobs.try_sending)
        host.add_control("send.values", self._jobs.values)
        host.add_control("consents.askers", self._consents.askers)
        host.add_control("console.link", self._sign_in_link)
        host.add_control("console.network_url", self._network_url)
        self._add_own_routes()

    def add_route(
        self,
        method: Method,
        path: str,
        handler: Handler,
        *,
        roles: Roles,
        guest: bool = False,
        max_body_bytes: int = MAX_BODY_BYTES,
        error: Callable[[HttpError], Any] | None = None,
        origins: Callable[[], Collection[str]] | None = None,
        media_type: str | None = None,
    ) -> None:
        """Add to the API. The handler may take `call`, `query`, `body` and the path's names."""
        self._table.add(
            Route(
                method=method,
                path=path,
                handler=handler,
                roles=roles,
                guest=guest,
                max_body_bytes=max_body_bytes,
                error=error or failure,
                origins=origins or tuple,
                media_type=media_type,
            )
        )

    def add_page(
        self,
        method: Literal["GET", "POST"],
        path: str,
        handler: Handler,
        *,
        roles: Roles,
        guest: bool = False,
        max_body_bytes: int = MAX_BODY_BYTES,
    ) -> None:
        """Add a page or a form's target. The handler takes `form` in place of `body`."""
        self._table.add(
            Route(
                method=method,
                path=path,
                handler=handler,
                roles=roles,
                is_page=True,
                guest=guest,
                max_body_bytes=max_body_bytes,
            )
        )

    def add_assets(self, name: str, folder: Path) -> None:
        """Load templates `NAME/FILE` from its `templates`; publish its `static` to everyone."""
        if self._shell.folders.get(name) != folder:
            self._shell.folders.add(name, folder)

    def add_navigation(self, title: str, path: str, *, order: int = 100) -> None:
        """Link to a page from the console's menu, for the roles that may open it."""
        self._shell.navigation.add((order, title, path))

    def add_callers(self, prefix: str, source: Source) -> None:
        """Run the jobs of credentials that speak for `PREFIX:...` through this source."""
        if self._jobs.sources.get(prefix) is not source:
            self._jobs.sources.add(prefix, source)

    async def submit(
        self,
        call: Call,
        job_id: str,
        capability: str,
        target: str,
        arguments: Mapping[str, Any] | None = None,
    ) -> Receipt:
        """Run a job as the request's caller, just as `POST /v1/jobs` would."""
        # The handler may have waited a long time, and the credential been revoked meanwhile.
        if call.credential and not self._access.identify(call.request):
            raise HttpError(401, "UNAUTHENTICATED", "Sign in again.")
        job = Job(
            job_id=job_id, capability=capability, target=target, arguments=dict(arguments or {})
        )
        return await self._jobs.submit(call, job)

    async def receipt(self, call: Call, job_id: str) -> Receipt | None:
        """The receipt of one of the request's caller's own jobs, if there is such a job."""
        return await self._jobs.find(call, job_id)

    async def submit_as_admin(
        self, job_id: str, capability: str, target: str, arguments: Mapping[str, Any] | None = None
    ) -> Receipt:
        """Run a job as `api:admin`, as `onceward send` does. It is for the owner's commands."""
        job = Job(
            job_id=job_id, capability=capability, target=target, arguments=dict(arguments or {})
        )
        return await self._jobs.send(job)

    def visitors(self) -> list[Credential]:
        """Those who have signed in through a portal, and so need no token."""
        return [each for portal in self._access.portals() for each in portal.people()]

    @property
    def public_url(self) -> str | None:
        """The address at which the owner has published the gateway, if any."""
        return self.settings.public_url

    def link(self, path: str, *, guest: bool = False) -> str:
        """A page's absolute address. With a guest listener, `public_url` leads only to that."""
        settings = self.settings
        if settings.public_url and (guest or not settings.guest_listen):
            return settings.public_url + path
        for portal in self._access.portals():
            if outside := portal.address(guest=guest):
                return outside + path
        key = "guest_listen" if guest and settings.guest_listen else "listen"
        listener = self._listeners.get(key)
        if listener is None:
            return f"http://{getattr(settings, key)}{path}"
        # A guest is never at this machine, and cannot correct a QR code.
        return ((guest and listener.network_url()) or listener.url) + path

    def remote_link(self, path: str) -> str:
        """Like `link`, for the owner on another machine: by the network address, if it has one.

        It is empty while a portal keeps the listener closed.
        """
        if any(portal.is_closed(guest=False) for portal in self._access.portals()):
            return ""
        link, listener = self.link(path), self._listeners.get("listen")
        if listener and link == listener.url + path:
            return (listener.network_url() or listener.url) + path
        return link

    async def start(self) -> None:
        """Load the credentials and, unless a command opened the gateway, bind the listeners."""
        await self.host.write(self._access.load)
        if self.host.serving:
            self._listen()

    async def run(self) -> None:
        """Serve each listener."""
        async with anyio.create_task_group() as tasks:
            for key, listener in self._listeners.items():
                log.info("Serving %s on %s", "HTTP" if key == "listen" else "guests", listener.url)
                tasks.start_soon(listener.serve)

    async def stop(self) -> None:
        """Let the answers that are under way leave."""
        self._consents.end_waits()
        for listener in self._listeners.values():
            await listener.finish()

    async def reloaded(self) -> None:
        """Take a new admin token, rate or certificate."""
        self._access.configure(self.settings)
        if self._tls:
            self.settings.load_certificate(self._tls)
        await self.host.write(self._access.load)

    def restored(self, tx: Transaction) -> None:
        """Suspend every credential and end every session, since some may have been revoked."""
        self.credentials._suspend(tx, True)
        self._access.sessions.close_all(tx)

    def confirmed(self, tx: Transaction) -> None:
        """Let the suspended credentials work again."""
        self.credentials._suspend(tx, False)

    async def findings(self, *, probe: bool) -> Iterable[Finding]:
        """How the gateway is exposed, and whether a listener was flooded lately."""
        floods = (finding for each in self._floods.values() for finding in each.findings())
        return [*findings(self.settings, self._access.portals()), *floods]

    def gauges(self) -> dict[str, float]:
        """Each listener's connections: those open, and those dropped since the start."""
        found: dict[str, float] = {}
        for key, listener in self._listeners.items():
            name = "connections" if key == "listen" else "guest_connections"
            found[name] = len(listener.connections)
            found[f"{name}_crowded_out"] = listener.connections.drops.crowded_out
            found[f"{name}_unread"] = listener.connections.drops.unread
        return found

    def _listen(self) -> None:
        # A command on a stopped gateway never gets here, and need not import the server.
        from onceward_plugins.http.listener import Listener

        settings = self.settings
        if settings.cert_file:
            self._tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            settings.load_certificate(self._tls)
        for key, flood in self._floods.items():
            if not (written := getattr(settings, key)):
                continue
            app = Application(self._table, self._access, self._shell, guests_only=key != "listen")
            try:
                self._listeners[key] = Listener(
                    address(key, written),
                    app,
                    tls=self._tls,
                    trusted_proxies=settings.trusted_proxies,
                    limits=ConnectionLimits(),
                    on_full=flood.note_full,
                )
            except OSError as error:
                for listener in self._listeners.values():
                    listener.close()
                raise ConfigError(
                    f"plugins.http.{key}: cannot listen on {written}: {error.strerror}. "
                    "Stop the program that has it, or choose another address."
                ) from None

    def _add_own_routes(self) -> None:
        jobs, consents, monitoring = self._jobs, self._consents, Monitoring(self.host)
        reading: tuple[Role, ...] = ("admin", "viewer")
        callers: tuple[Role, ...] = (*ACTING, "viewer")
        self.add_route("POST", "/v1/jobs", jobs.submit, roles=ACTING)
        self.add_route("GET", "/v1/jobs/{job_id:path}", jobs.receipt, roles=ACTING)
        self.add_route("POST", "/v1/dry-runs", jobs.dry_run, roles=ACTING)
        self.add_route("GET", "/v1/me/targets", jobs.my_targets, roles=callers)
        self.add_route("GET", "/v1/consents", consents.all, roles=callers)
        self.add_route("GET", "/v1/consents/{consent_id}", consents.one, roles=callers)
        self.add_route(
            "POST", "/v1/consents/{consent_id}/decision", consents.decide, roles=("admin",)
        )
        self.add_route("GET", "/healthz", monitoring.alive, roles="anyone")
        self.add_route("GET", "/readyz", monitoring.ready, roles="anyone")
        self.add_route("GET", "/v1/health", monitoring.health, roles=reading)
        self.add_route(
            "GET", "/metrics", monitoring.metrics, roles=reading, media_type=METRICS_TYPE
        )
        self.add_route("GET", "/openapi.json", self._openapi, roles="anyone")

        sign_in = SignInPages(self.host, self._access)
        self.add_assets("http", Path(__file__).parent)
        self.add_page("GET", STATIC, self._shell.static, roles="anyone", guest=True)
        self.add_page("GET", SIGN_IN, sign_in.page, roles="anyone")
        self.add_page("POST", SIGN_IN, sign_in.enter, roles="anyone")
        self.add_page("POST", "/sign-out", sign_in.leave, roles=callers)

    async def _openapi(self) -> dict[str, Any]:
        """This document."""
        if self._document is None:
            from onceward_plugins.http.openapi import document

            self._document = document(self._table)
        return self._document

    async def _sign_in_link(self, role: Literal["admin", "viewer"] = "admin") -> str:
        return self.link(self.browsers.link(role))

    async def _network_url(self) -> str | None:
        listener = self._listeners.get("listen")
        return listener.network_url() if listener else None
