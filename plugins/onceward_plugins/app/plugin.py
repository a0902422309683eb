"""The entry point `app`, which `onceward app` enables."""

from collections.abc import Iterable
from contextlib import suppress

import anyio

from onceward import Finding, Host, Refusal, Service, hookimpl
from onceward_plugins.app.ingress import PREFIX, Ingress
from onceward_plugins.app.settings import CONSOLE_PORT, GUEST_PORT, AppSettings
from onceward_plugins.http import Web

onceward_api = 1

_RETRY_S = 1
_ADDRESS_LIFE_S = 60


class App(Service[AppSettings]):
    """Signs Home Assistant's administrators in, and knows how the home network reaches the app."""

    settings_type = AppSettings
    needs = ("http",)

    def __init__(self, host: Host, settings: AppSettings) -> None:
        super().__init__(host, settings)
        self._web = host.need(Web)
        self._ingress = Ingress(host, settings)
        self._web.add_callers(PREFIX, host.add_source(PREFIX))
        host.contribute(self._ingress)

    async def start(self) -> None:
        """Load the names of those who have signed in."""
        await self.host.read(self._ingress.load)

    async def run(self) -> None:
        """Follow the machine's address, which the router may change."""
        while True:
            with suppress(Refusal):
                await self._ingress.find_machine()
                await anyio.sleep(_ADDRESS_LIFE_S)
            await anyio.sleep(_RETRY_S)

    async def findings(self, *, probe: bool) -> Iterable[Finding]:
        """A port that is needed, and that Home Assistant keeps closed."""
        found = []
        if self.settings.guest_port is None and not self._web.public_url:
            found.append(_closed(GUEST_PORT, "Guests cannot open their passes"))
        has_tokens = any(each.revoked_at_ms is None for each in self._web.credentials.all())
        if self.settings.console_port is None and has_tokens:
            found.append(_closed(CONSOLE_PORT, "Only other apps can use a credential"))
        return found


def _closed(port: int, consequence: str) -> Finding:
    advice = f"In Home Assistant, on this app's Configuration tab, enter {port} under Network."
    return Finding("warning", "app", f"{consequence}, since port {port} is closed.", advice)


@hookimpl
def register_service() -> type[App]:
    """The hook that gives the gateway this plugin's service."""
    return App
