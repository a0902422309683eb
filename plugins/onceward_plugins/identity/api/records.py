"""The routes that show and edit each person's record, trackers, photos and tokens.

A field that an edit omits is left alone.
"""

from typing import Any

from msgspec import UNSET, Struct, UnsetType

from onceward import Refusal, Transaction
from onceward_plugins.http import Call, HttpError, Reply
from onceward_plugins.identity import names, people, photos, trackers
from onceward_plugins.identity.api import access
from onceward_plugins.identity.api.chores import ChoreTypes, NewSettings, assignments
from onceward_plugins.identity.api.routes import (
    ADMIN,
    PANEL,
    Done,
    Id,
    Input,
    Named,
    Note,
    Routes,
    Short,
    named,
)
from onceward_plugins.identity.people import Identifier, Person, Roster


class Device(Struct, frozen=True, kw_only=True):
    """A tracker that stands for a person."""

    id: int
    entity_id: str
    home: bool | None
    created_at: str
    registered_via: str | None


class Photo(Struct, frozen=True):
    photo_id: str
    taken_at: str


class OwnCredential(Struct, frozen=True):
    id: str
    note: str
    created_at: str


class Record(Named, frozen=True, kw_only=True):
    """All that the owner is shown of one person."""

    note: str | None
    is_guest: bool
    created_at: str
    registered_via: str | None
    has_device: bool
    has_photo: bool
    photos: list[Photo]
    identifiers: list[Device]
    device_grants: list[access.DeviceGrant]
    credentials: list[OwnCredential]
    chore_exempt: bool
    chore_reminder_style: str | None
    chore_assignments: tuple[str, ...]
    last_visit_at: str | None
    visit_count: int
    currently_home_since: str | None
    """When their open visit began. It stays open for a while after they read as away."""
    home: bool | None


class Records(Struct, frozen=True):
    people: list[Record]


class Edit(NewSettings, frozen=True, kw_only=True):
    name: Short | UnsetType = UNSET
    nickname: Short | UnsetType | None = UNSET
    note: Note | UnsetType | None = UNSET
    chore_types: ChoreTypes | None = None
    clear_photo: bool | None = None

    def changes(self) -> dict[str, Any]:
        """Null or empty text clears a text field."""
        changes = super().changes()
        if self.name is not UNSET:
            changes["name"] = names.required(self.name)
        if self.nickname is not UNSET:
            changes["nickname"] = names.tidied(self.nickname or "") or None
        if self.note is not UNSET:
            changes["note"] = (self.note or "").strip() or None
        if self.chore_reminder_style is None:
            changes["chore_reminder_style"] = None
        if self.chore_types is not None:
            changes |= assignments(self.chore_types)
        return changes


class NewDevice(Input, frozen=True, kw_only=True):
    entity_id: Short


class WhichPhoto(Input, frozen=True, kw_only=True):
    photo_id: Short | None = None


class NewCredential(Input, frozen=True, kw_only=True):
    note: Short = ""


class Issued(Struct, frozen=True):
    """A person's new credential. Its token is shown only this once."""

    id: str
    caller: str
    token: str
    already_allowed: list[str]


class People(Routes):
    def register(self) -> None:
        self.add("GET", "/people", self.everyone, ADMIN)
        self.add("POST", "/people/{person_id}", self.edit, ADMIN)
        self.add("GET", "/people/{person_id}/photo", self.photo, PANEL)
        self.add("POST", "/people/{person_id}/identifiers", self.attach, ADMIN)
        self.add("DELETE", "/people/{person_id}/identifiers/{identifier_id}", self.detach, ADMIN)
        self.add("POST", "/people/{person_id}/credentials", self.issue, ADMIN)
        self.add("DELETE", "/people/{person_id}/credentials/{credential_id}", self.withdraw, ADMIN)

    async def everyone(self) -> Records:
        """Every person, with their devices, rights, chores and visits in brief."""
        return Records(await self._records(None))

    async def edit(self, call: Call, person_id: Id, body: Edit) -> Record:
        """Change a person's name, nickname, note or chores, or clear their photos, all or none."""
        changes = body.changes()

        def edit(tx: Transaction, roster: Roster) -> None:
            person = people.get(roster, person_id)
            people.edit(tx, roster, person, changes, call.caller)
            if body.clear_photo and photos.clear(tx, person.id):
                tx.audit("person.edited", who=person.caller, fields=["photo"], by=call.caller)

        await self.home.change(edit, erase=bool(body.clear_photo))
        return (await self._records(person_id))[0]

    async def photo(self, call: Call, person_id: Id, query: WhichPhoto) -> Reply[bytes]:
        """A person's latest registration photo. An administrator may ask for an earlier one."""
        photo_id = query.photo_id if call.role == "admin" else None
        image, media_type = await self.host.read(lambda tx: photos.read(tx, person_id, photo_id))
        return Reply(image, media_type=media_type)

    async def attach(self, call: Call, person_id: Id, body: NewDevice) -> Device:
        """Give a person a trusted tracker that need not be in range."""

        def attach(tx: Transaction, roster: Roster) -> Identifier:
            person, known = people.get(roster, person_id), self.home.trackers
            entity_id = known.require_trusted(body.entity_id)
            if owner := known.owner(roster, entity_id):
                raise HttpError(409, "ALREADY_CLAIMED", f"That device belongs to {owner.name}.")
            return known.attach(tx, person, entity_id, None, call.caller)

        return self._device(await self.home.change(attach))

    async def detach(self, call: Call, person_id: Id, identifier_id: Id) -> Done:
        """Stop a tracker from standing for a person."""
        await self.home.change_person(
            person_id, lambda tx, person: trackers.detach(tx, person, identifier_id, call.caller)
        )
        return Done()

    async def issue(self, call: Call, person_id: Id, body: NewCredential) -> Issued:
        """Make a token with which a person sends the jobs that their rights allow."""

        def issue(tx: Transaction, person: Person) -> Issued:
            credential, token = self.web.credentials.issue(
                tx, person.caller, "caller", by=call.caller, note=body.note
            )
            allowed = self.web.credentials.already_allowed(tx, credential)
            return Issued(credential.id, person.caller, token, allowed)

        return await self.home.change_person(person_id, issue)

    async def withdraw(self, call: Call, person_id: Id, credential_id: Short) -> Done:
        """Revoke one of a person's tokens."""

        def withdraw(tx: Transaction, person: Person) -> None:
            if credential_id not in (each.id for each in self._credentials(person)):
                raise Refusal("CREDENTIAL_NOT_FOUND", "This person has no such credential.")
            self.web.credentials.revoke(tx, credential_id, by=call.caller)

        await self.home.change_person(person_id, withdraw)
        return Done()

    async def _records(self, person_id: int | None) -> list[Record]:
        totals = await self.host.read((await self.home.history()).totals)

        def describe(tx: Transaction) -> list[Record]:
            roster = people.load(tx)
            wanted = roster.values() if person_id is None else [people.get(roster, person_id)]
            return [self._record(tx, each, totals.get(each.id)) for each in people.by_name(wanted)]

        # Work that changes nothing commits nothing. It runs on the loop, beside the topology.
        return await self.host.write(describe)

    def _record(self, tx: Transaction, person: Person, visits: tuple[int, int] | None) -> Record:
        visit = self.home.visits.open.get(person.id)
        return Record(
            **named(person),
            note=person.note,
            is_guest=person.is_guest,
            created_at=self.time(person.created_at_ms),
            registered_via=person.registered_via,
            has_device=bool(person.identifiers),
            has_photo=person.has_photo,
            photos=[Photo(id, self.time(at_ms)) for id, at_ms in photos.listed(tx, person.id)],
            identifiers=list(map(self._device, person.identifiers)),
            device_grants=[access.describe(self, each) for each in self.home.rights.of(tx, person)],
            credentials=self._credentials(person),
            chore_exempt=person.chore_exempt,
            chore_reminder_style=person.chore_reminder_style,
            chore_assignments=person.chore_assignments,
            last_visit_at=self.time(visits[1]) if visits else None,
            visit_count=visits[0] if visits else 0,
            currently_home_since=self.time(visit.arrived_at_ms) if visit else None,
            home=self.home.reading(person).home,
        )

    def _device(self, identifier: Identifier) -> Device:
        known = self.home.trackers
        return Device(
            id=identifier.id,
            entity_id=identifier.entity_id,
            home=known.is_home(known.find(identifier)),
            created_at=self.time(identifier.created_at_ms),
            registered_via=identifier.registered_via,
        )

    def _credentials(self, person: Person) -> list[OwnCredential]:
        return [
            OwnCredential(each.id, each.note, self.time(each.created_at_ms))
            for each in self.web.credentials.all()
            if each.caller == person.caller and each.revoked_at_ms is None
        ]
