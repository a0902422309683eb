"""The entry point `mcp`. The SDK is large, so only a gateway that serves it imports it."""

from importlib.util import find_spec
from pathlib import Path

from onceward import ConfigError, Host, Service, hookimpl
from onceward_plugins.http import Web
from onceward_plugins.mcp.connecting import ConnectPages
from onceward_plugins.mcp.settings import McpSettings

onceward_api = 1


class Mcp(Service[McpSettings]):
    """Adds `/mcp` to the main listener, and the page that connects an assistant."""

    settings_type = McpSettings
    needs = ("http",)
    reloadable = ("allowed_hosts", "consent_wait_s")

    def __init__(self, host: Host, settings: McpSettings) -> None:
        super().__init__(host, settings)
        web = host.need(Web)
        pages = ConnectPages(host, web)
        web.add_assets("mcp", Path(__file__).parent)
        web.add_page("GET", "/assistants", pages.form, roles=("admin",))
        web.add_page("POST", "/assistants", pages.connect, roles=("admin",))
        web.add_navigation("Assistants", "/assistants", order=75)
        if host.serving:
            from onceward_plugins.mcp.endpoint import Endpoint

            self._endpoint = Endpoint(host, web, lambda: self.settings)
            web.add_route("POST", "/mcp", self._endpoint.post, roles=("admin", "kiosk", "caller"))

    async def run(self) -> None:
        """Keep the SDK's server going."""
        await self._endpoint.run()

    async def stop(self) -> None:
        """Tell those who wait for consent that they are still waiting."""
        self._endpoint.end_waits()


@hookimpl
def register_service() -> type[Mcp]:
    """The hook that gives the gateway this plugin's service."""
    if not find_spec("mcp"):
        raise ConfigError(
            "MCP needs the extra `mcp`. In Onceward's checkout, run: pip install '.[mcp]'"
        )
    return Mcp
