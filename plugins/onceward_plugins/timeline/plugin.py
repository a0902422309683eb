"""The entry point `timeline`, which `[plugins.http]` brings. It has no path to a device."""

from pathlib import Path

from onceward import Host, Service, Settings, hookimpl
from onceward_plugins.http import Web
from onceward_plugins.timeline.lock_events import LockEvents
from onceward_plugins.timeline.names import MIGRATIONS, Names
from onceward_plugins.timeline.routes import Routes

onceward_api = 1


class TimelineService(Service[Settings]):
    """Serves the timeline, and records what locks report."""

    needs = ("http",)
    migrations = MIGRATIONS

    def __init__(self, host: Host, settings: Settings) -> None:
        super().__init__(host, settings)
        self._lock_events = LockEvents(host)
        self._names = Names(host)
        web = host.need(Web)
        web.add_assets("timeline", Path(__file__).parent)
        Routes(host, self._names).register(web)

    async def start(self) -> None:
        await self._names.start()

    async def run(self) -> None:
        await self._lock_events.run()

    async def stop(self) -> None:
        await self._lock_events.drained()


@hookimpl
def register_service() -> type[TimelineService]:
    """The hook that gives the gateway this plugin's service."""
    return TimelineService
