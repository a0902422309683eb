"""The entry point `console`. A viewer may only look, and only an admin may post a form."""

from collections.abc import Iterable
from pathlib import Path

from onceward import Finding, Host, Service, Settings, hookimpl
from onceward_plugins.console import devices
from onceward_plugins.console.consents import ConsentPages
from onceward_plugins.console.credentials import CredentialPages
from onceward_plugins.console.grant_api import GrantApi
from onceward_plugins.console.grants import GrantPages
from onceward_plugins.console.jobs import JobPages
from onceward_plugins.console.overview import Overview
from onceward_plugins.console.owner_grants import OwnerGrants
from onceward_plugins.console.settings_pages import SettingsPages
from onceward_plugins.http import Web

onceward_api = 1


class Console(Service[Settings]):
    """Adds the owner's pages and their menu to the web server."""

    needs = ("http",)

    def __init__(self, host: Host, settings: Settings) -> None:
        super().__init__(host, settings)
        web = host.need(Web)
        overview, jobs, consents = Overview(host), JobPages(host), ConsentPages(host)
        self._grants = OwnerGrants(host)
        GrantApi(host, self._grants).register(web)
        grants, credentials = GrantPages(host, self._grants), CredentialPages(host, web)
        SettingsPages(host).register(web)
        web.add_assets("console", Path(__file__).parent)

        for order, title, path, show in (
            (10, "Overview", "/", overview.show),
            (20, "Jobs", "/jobs", jobs.show),
            (70, "Grants", "/grants", grants.show),
            (80, "Credentials", "/credentials", credentials.show),
        ):
            web.add_page("GET", path, show, roles=("admin", "viewer"))
            web.add_navigation(title, path, order=order)

        web.add_page("GET", "/devices", devices.show, roles=("admin", "kiosk"))
        web.add_navigation("Devices", "/devices", order=15)
        web.add_page("GET", "/consents/{consent_id}", consents.show, roles=("admin",))
        web.add_page("GET", "/grants/new", grants.new, roles=("admin",))
        web.add_page("GET", "/grants/try", grants.trial, roles=("admin",))
        for path, act in (
            ("/panels/switch", overview.switch),
            ("/consents/{consent_id}", consents.decide),
            ("/cloud/pause", overview.pause),
            ("/cloud/set-aside", overview.review_receipts),
            ("/restore/confirm", overview.confirm_restore),
            ("/clock/accept", overview.accept_clock),
            ("/targets/repin", overview.repin),
            ("/grants", grants.create),
            ("/grants/try", grants.dry_run),
            ("/grants/revoke", grants.revoke),
            ("/credentials", credentials.create),
            ("/credentials/revoke", credentials.revoke),
            ("/sessions/link", credentials.read_only_link),
            ("/sessions/end", credentials.end_session),
        ):
            web.add_page("POST", path, act, roles=("admin",))

    async def findings(self, *, probe: bool) -> Iterable[Finding]:
        """The owner's grants that nobody can use."""
        return await self._grants.findings()


@hookimpl
def register_service() -> type[Console]:
    """The hook that gives the gateway this plugin's service."""
    return Console
