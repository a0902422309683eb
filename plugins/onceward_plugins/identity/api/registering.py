"""The routes that register a person or a guest, from a panel or by voice.

A registration is decided inside its transaction, and a refusal undoes all of it.
"""

from msgspec import Struct

from onceward import Refusal, Transaction
from onceward_plugins.http import Call, HttpError
from onceward_plugins.identity import names, people, photos, registration
from onceward_plugins.identity.api.routes import (
    PANEL,
    Done,
    Failure,
    Input,
    Named,
    Routes,
    Short,
    about,
    explained,
    named,
)
from onceward_plugins.identity.people import Person, Roster


class GuestRegistration(Input, frozen=True, kw_only=True):
    device_id: Short | None = None
    """The panel or voice satellite that was used."""
    photo_id: Short | None = None


class Registration(GuestRegistration, frozen=True, kw_only=True):
    name: Short
    entity_id: Short | None = None
    no_device: bool | None = None


class Registered(Done, frozen=True, kw_only=True):
    """The outcome of a registration, with a `message` to speak aloud."""

    id: int
    person_id: int
    name: str
    nickname: str | None
    speak_name: str
    entity_id: str | None
    created: bool
    message: str


class Candidate(Struct, frozen=True):
    """A trusted tracker that is at home and belongs to nobody."""

    entity_id: str
    friendly_name: str


class NotRegistered(Failure, frozen=True, kw_only=True):
    candidates: list[Candidate]


class Intended(Input, frozen=True, kw_only=True):
    """A registration that someone is about to ask for."""

    name: Short
    no_device: bool = False


class Preview(Struct, frozen=True):
    """Whom a registration would add to, if the name is taken, and the trackers it could take."""

    person: Named | None
    candidates: list[Candidate]


class StoredPhoto(Done, frozen=True, kw_only=True):
    photo_id: str


class Spoken(Input, frozen=True, kw_only=True):
    """A name or nickname to look up."""

    q: Short


class Resolved(Named, frozen=True, kw_only=True):
    """The person whom a name or nickname means."""

    person_id: int


class Registering(Routes):
    def register(self) -> None:
        self.add("POST", "/register/photo", self.add_photo, PANEL, max_body_bytes=photos.MAX_BYTES)
        self.add("POST", "/register", self.register_person, PANEL, error=_not_registered)
        self.add("GET", "/register/preview", self.preview, PANEL)
        self.add("POST", "/register/guest", self.register_guest, PANEL)
        self.add("GET", "/resolve", self.resolve, PANEL)

    async def add_photo(self, body: bytes) -> StoredPhoto:
        """Keep a photo for the registration that follows."""
        return StoredPhoto(photo_id=await self.host.write(lambda tx: photos.store(tx, body)))

    async def preview(self, query: Intended) -> Preview:
        """Say what registering would do, or refuse as it would. Nothing is stored."""
        trackers, free = self.home.trackers, []
        known = registration.returning_person(self.home.roster, names.required(query.name))
        if not query.no_device:
            caught_up = await trackers.catch_up()
            free = registration.free_trackers(trackers, self.home.roster, None, caught_up=caught_up)
        candidates = [Candidate(target.name, target.title) for target in free]
        return Preview(Named(**named(known)) if known else None, candidates)

    async def register_person(self, call: Call, body: Registration) -> Registered:
        """Register a name with the one new device at home, a chosen device, or none."""
        name = names.required(body.name)
        if body.no_device and body.entity_id:
            raise Refusal("INVALID_REQUEST", "Give no_device or entity_id, not both.")
        caught_up = not body.no_device and await self.home.trackers.catch_up()

        def register(tx: Transaction, roster: Roster) -> Registered:
            trackers, entity_id = self.home.trackers, None
            known = registration.returning_person(roster, name)
            if not body.no_device:
                entity_id = registration.choose_tracker(
                    trackers, roster, body.entity_id, caught_up=caught_up
                )
            person = known or people.add(tx, name, body.device_id, call.caller)
            if entity_id:
                trackers.attach(tx, person, entity_id, body.device_id, call.caller)
            photos.claim(tx, body.photo_id, person.id)
            return _registered(person, entity_id, created=not known)

        return await self.home.change(register)

    async def register_guest(self, call: Call, body: GuestRegistration) -> Registered:
        """Add a new numbered guest."""

        def register(tx: Transaction, roster: Roster) -> Registered:
            guest = people.add_guest(tx, roster, body.device_id, call.caller)
            photos.claim(tx, body.photo_id, guest.id)
            return _registered(guest, None, created=True)

        return await self.home.change(register)

    async def resolve(self, query: Spoken) -> Resolved:
        """Find the person whom a name or nickname means."""
        if person := registration.person_called(self.home.roster, query.q):
            return Resolved(**named(person), person_id=person.id)
        raise Refusal("PERSON_NOT_FOUND", "Nobody has that name or nickname.")


def _registered(person: Person, entity_id: str | None, *, created: bool) -> Registered:
    if created:
        message = f"Welcome, {person.name}. You are registered."
    elif entity_id:
        message = f"Thank you, {person.name}. I have added this device."
    else:
        message = f"Welcome back, {person.name}. You are already registered."
    fields = named(person) | about(person)
    return Registered(**fields, entity_id=entity_id, created=created, message=message)


def _not_registered(error: HttpError) -> NotRegistered:
    found = error.candidates if isinstance(error, registration.SeveralCandidates) else ()
    candidates = [Candidate(target.name, target.title) for target in found]
    return NotRegistered(**explained(error), candidates=candidates)
