"""The `bookings` plugin's entry point. `[plugins.bookings]` enables it."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import anyio

from onceward import Capability, Finding, Host, Service, Transaction, hookimpl
from onceward_plugins.bookings import findings, store
from onceward_plugins.bookings.calendar_pages import CalendarPages
from onceward_plugins.bookings.devices import numbers_of
from onceward_plugins.bookings.events import Unreadable
from onceward_plugins.bookings.following import CalendarFollower
from onceward_plugins.bookings.issuing import SUSPENDED
from onceward_plugins.bookings.parsing import require_extra
from onceward_plugins.bookings.settings import BookingSettings
from onceward_plugins.bookings.sources import Source
from onceward_plugins.bookings.stay_pages import StayPages
from onceward_plugins.bookings.wording import BookingWording
from onceward_plugins.http import Web

onceward_api = 1


class BookingService(Service[BookingSettings]):
    """Polls each calendar, and starts over with the new ones after a reload."""

    settings_type = BookingSettings
    migrations = store.MIGRATIONS
    reloadable = ("calendars",)
    needs = ("http",)
    after = ("passes",)

    def __init__(self, host: Host, settings: BookingSettings) -> None:
        super().__init__(host, settings)
        self._follower = CalendarFollower(host, lambda: self.settings.calendars)
        self._polling = anyio.CancelScope()
        self._news = anyio.Event()
        web = host.need(Web)
        web.add_assets("bookings", Path(__file__).parent)
        StayPages(self._follower).register(web)
        CalendarPages(self._follower).register(web)
        host.contribute(BookingWording())
        for provider in host.providers.values():
            provider.watch(status=self._wake)

    @classmethod
    def check_settings(
        cls,
        settings: BookingSettings,
        capabilities: Mapping[str, Capability[Any]],
        adapter_types: Mapping[str, str],
    ) -> None:
        numbers = {name for each in capabilities.values() for name in numbers_of(each)}
        for name, calendar in settings.calendars.items():
            for written in filter(None, (calendar.entity, *calendar.locks)):
                if (adapter := written.partition("/")[0]) not in adapter_types:
                    raise ValueError(f"calendars.{name}: there is no [adapters.{adapter}].")
            if stray := {key for each in calendar.ranges.values() for key in each} - numbers:
                raise ValueError(
                    f"calendars.{name}.ranges: no capability has the number {min(stray)}. "
                    f"Choose from: {', '.join(sorted(numbers))}."
                )

    async def start(self) -> None:
        await self._follower.load()

    async def run(self) -> None:
        while True:
            async with anyio.create_task_group() as tasks:
                self._polling = tasks.cancel_scope
                await self._follower.load()
                for name in self.settings.calendars:
                    tasks.start_soon(self._poll, name)
                await self._follow_news()

    async def reloaded(self) -> None:
        self._polling.cancel()

    def restored(self, tx: Transaction) -> None:
        tx.remember(SUSPENDED, True)

    def confirmed(self, tx: Transaction) -> None:
        tx.remember(SUSPENDED, False)
        tx.after_commit(self._wake)

    async def findings(self, *, probe: bool) -> Iterable[Finding]:
        found: list[Finding] = []
        for name in self.settings.calendars:
            found += findings.about(self._follower, name)
        if probe:
            async with anyio.create_task_group() as tasks:
                for name in self.settings.calendars:
                    tasks.start_soon(self._probe, name, found)
        return found

    async def _probe(self, name: str, found: list[Finding]) -> None:
        if not any(each.subject == findings.subject_of(name) for each in found):
            try:
                await Source(self.host).read(self.settings.calendars[name])
                found.append(Finding("ok", findings.subject_of(name), "It can be read."))
            except Unreadable as error:
                found.append(findings.unreadable(name, str(error)))

    async def _poll(self, name: str) -> None:
        calendar = self.settings.calendars[name]
        while True:
            await self._follower.poll(name)
            await anyio.sleep(calendar.poll_s)

    async def _follow_news(self) -> None:
        """An adapter that connects, or a confirmed restore, may let a waiting pass be made."""
        while True:
            await self._news.wait()
            self._news = anyio.Event()
            for name, calendar in self.settings.calendars.items():
                await (self._follower.poll if calendar.entity else self._follower.follow)(name)

    def _wake(self) -> None:
        self._news.set()


@hookimpl
def register_service() -> type[BookingService]:
    require_extra()
    return BookingService
