"""The routes behind a wall panel's dashboard: who is home, and the weather."""

from msgspec import Struct

from onceward import Refusal, Transaction
from onceward_plugins.identity import people
from onceward_plugins.identity.api.routes import (
    PANEL,
    Done,
    Input,
    Named,
    Routes,
    WrittenId,
    about,
    named,
)
from onceward_plugins.identity.feeds import Weather
from onceward_plugins.identity.people import Person


class Whereabouts(Named, frozen=True, kw_only=True):
    """One person on the dashboard. A `home` of null means that it is not known."""

    home: bool | None
    room: str | None
    source: str | None
    has_device: bool
    has_photo: bool
    chore_exempt: bool
    chore_reminder_style: str | None
    chore_assignments: tuple[str, ...]


class Presence(Struct, frozen=True):
    people: list[Whereabouts]
    generated_at: str
    ha_unreachable: bool


class Toggle(Input, frozen=True, kw_only=True):
    """A tap on Home or Away, for someone with no tracker."""

    person_id: WrittenId
    home: bool


class Toggled(Done, frozen=True, kw_only=True):
    person_id: int
    name: str
    speak_name: str
    home: bool


class Dashboard(Routes):
    def register(self) -> None:
        self.add("GET", "/presence", self.presence, PANEL)
        self.add("POST", "/presence/manual", self.set_presence, PANEL)
        self.add("GET", "/weather", self.weather, PANEL)

    async def presence(self) -> Presence:
        """Who is home, away or unknown."""
        rooms = await self.home.trackers.rooms()
        return Presence(
            [self._whereabouts(each, rooms) for each in people.by_name(self.home.roster.values())],
            generated_at=self.time(self.host.clock.now_ms()),
            ha_unreachable=not self.home.provider.ready,
        )

    async def set_presence(self, body: Toggle) -> Toggled:
        """Mark someone with no device as home or away."""

        def toggle(tx: Transaction, person: Person) -> Toggled:
            if person.identifiers:
                raise Refusal("PRESENCE_CONFLICT", f"{person.name}'s device says where they are.")
            people.set_manual_presence(tx, person, body.home)
            return Toggled(**about(person), home=body.home)

        return await self.home.change_person(int(body.person_id), toggle)

    async def weather(self) -> Weather:
        """The latest weather message. Its fields are null while the broker is out of reach."""
        broker = self.home.broker
        return self.home.weather if broker and broker.ready else Weather()

    def _whereabouts(self, person: Person, rooms: dict[str, str]) -> Whereabouts:
        trackers, reading = self.home.trackers, self.home.reading(person)
        devices = filter(None, map(trackers.find, person.identifiers))
        in_rooms = (rooms.get(device.name) for device in devices if trackers.is_home(device))
        return Whereabouts(
            **named(person),
            home=reading.home,
            room=next(filter(None, in_rooms), None),
            source=reading.source,
            has_device=bool(person.identifiers),
            has_photo=person.has_photo,
            chore_exempt=person.chore_exempt,
            chore_reminder_style=person.chore_reminder_style,
            chore_assignments=person.chore_assignments,
        )
