"""The household as it is known now: its people, their presence and their open visits.

Memory follows the database only once a change is durable.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import TypeVar

import anyio

from onceward import Host, Observation, Provider, StorageError, Target, Transaction
from onceward_plugins.identity import feeds, people, presence, visits
from onceward_plugins.identity.history import VisitHistory
from onceward_plugins.identity.people import Person, Roster
from onceward_plugins.identity.presence import Reading
from onceward_plugins.identity.rights import Rights
from onceward_plugins.identity.settings import IdentitySettings
from onceward_plugins.identity.trackers import Trackers, mark_reported
from onceward_plugins.identity.visits import VisitLog

T = TypeVar("T")

# Changes arrive as events. This pace only notices that a grace or a window has run out.
_TICK_S = 5


class Household:
    """The plugin's live state. The routes change people through it, and adapters feed it."""

    def __init__(self, host: Host, settings: IdentitySettings) -> None:
        self.host = host
        self.settings = settings
        self.provider = host.providers[settings.adapter]
        self.broker = _broker(host.providers, settings.mqtt_adapter)
        self.roster: Roster = {}
        self.visits = VisitLog()
        self.weather = feeds.Weather()
        self._faces: dict[int, int] = {}
        self._first_reports: set[int] = set()
        self._to_save = anyio.Event()
        self._watching = False

    @property
    def trackers(self) -> Trackers:
        return Trackers(self.provider, self.settings)

    @property
    def rights(self) -> Rights:
        return Rights(self.host, self.settings)

    async def load(self) -> None:
        self.visits = VisitLog(await self.host.read(visits.load_open))
        await self.configure(self.settings)

    async def configure(self, settings: IdentitySettings) -> None:
        self.settings = settings
        await self.change(lambda tx, _: self.rights.follow_settings(tx))

    async def change(self, work: Callable[[Transaction, Roster], T], *, erase: bool = False) -> T:
        """`work` gets the people as its own transaction sees them, so two requests cannot race."""
        return await (self.host.erase if erase else self.host.write)(partial(self._apply, work))

    async def change_person(
        self, person_id: int, work: Callable[[Transaction, Person], T], *, erase: bool = False
    ) -> T:
        return await self.change(
            lambda tx, roster: work(tx, people.get(roster, person_id)), erase=erase
        )

    def reading(self, person: Person) -> Reading:
        trackers, devices = self.trackers, []
        for each in person.identifiers:
            is_home = trackers.is_home(trackers.find(each))
            if is_home is not None and not each.reported:
                self._first_reports.add(each.id)
            if each.reported or each.id in self._first_reports:
                devices.append(is_home)
        now_ms = self.host.clock.now_ms()
        return presence.read(person, devices, self._faces.get(person.id), now_ms, self.settings)

    async def history(self) -> VisitHistory:
        await self.catch_up()
        return VisitHistory(dict(self.visits.open))

    async def watch(self) -> None:
        """Keep the visits up to date, until cancelled."""
        self._watching = True
        while True:
            await self.catch_up()
            self._to_save = anyio.Event()
            with anyio.move_on_after(_TICK_S):
                await self._to_save.wait()

    async def stop_watching(self) -> None:
        self._watching = False
        await self.catch_up()

    async def catch_up(self) -> None:
        self.sample()
        # What a full disk refuses stays in memory, and is tried again.
        with suppress(StorageError):
            if self._first_reports:
                await self.change(lambda tx, _: mark_reported(tx, self._first_reports))
            if self.visits.unsaved:
                await self.host.write(lambda tx: self.visits.save(tx, self.settings.keep_visits))

    def sample(self) -> None:
        """Read everyone's presence into the visits, or note that nobody can be watched now."""
        clock = self.host.clock
        if self._watching and self.provider.ready and not clock.in_doubt:
            readings = {person.id: self.reading(person) for person in self.roster.values()}
            self.visits.sample(readings, clock.now_ms(), self.settings)
        else:
            self.visits.interrupt(clock.now_ms())
        if self.visits.unsaved or self._first_reports:
            self._to_save.set()

    def on_observation(self, target: Target, _: Observation) -> None:
        if target.name.startswith(self.settings.trusted_entity_prefixes):
            self.sample()

    def on_topology(self) -> None:
        self.sample()
        self.host.write(partial(self._apply, self.trackers.settle))

    def on_frigate_event(self, message: feeds.Message) -> None:
        """A face can only confirm someone who is registered. Frigate's names often hold _."""
        if name := feeds.recognised_name(message):
            roster = self.roster
            found = people.called(roster, name) or people.called(roster, name.replace("_", " "))
            if len(found) == 1:
                self._faces[found[0].id] = self.host.clock.now_ms()
                self.sample()

    def on_weather(self, message: feeds.Message) -> None:
        self.weather = feeds.weather(message) or self.weather

    def on_broker_status(self) -> None:
        """The weather may change unheard during an outage, so the last message is forgotten."""
        if self.broker and not self.broker.ready:
            self.weather = feeds.Weather()

    def _apply(self, work: Callable[[Transaction, Roster], T], tx: Transaction) -> T:
        result = work(tx, people.load(tx))
        tx.after_commit(partial(self._adopt, people.load(tx)))
        return result

    def _adopt(self, roster: Roster) -> None:
        self.roster = roster
        self._faces = {who: at_ms for who, at_ms in self._faces.items() if who in roster}
        self._first_reports &= {
            each.id
            for person in roster.values()
            for each in person.identifiers
            if not each.reported
        }
        self.visits.keep_only(roster)
        self.sample()


def _broker(providers: Mapping[str, Provider], named: str | None) -> Provider | None:
    """The MQTT adapter that is named, or else the only one."""
    found = [p for p in providers.values() if p.type == "mqtt" and named in (None, p.name)]
    return found[0] if len(found) == 1 else None
