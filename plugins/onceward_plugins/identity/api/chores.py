"""The routes that record who has which chores, for a chore system to read.

Litter cannot be assigned: it belongs to whoever left it.
"""

from collections import defaultdict
from typing import Annotated, Any

from msgspec import UNSET, Meta, Struct, UnsetType

from onceward import Refusal, Transaction
from onceward_plugins.http import Call
from onceward_plugins.identity import names, people
from onceward_plugins.identity.api.routes import (
    ADMIN,
    PANEL,
    Id,
    Input,
    Named,
    Note,
    Routes,
    about,
    named,
)
from onceward_plugins.identity.people import Person, Roster

ChoreType = Annotated[str, Meta(max_length=64)]
ChoreTypes = Annotated[list[ChoreType], Meta(max_length=50)]


class NewAssignments(Input, frozen=True, kw_only=True):
    chore_types: ChoreTypes


class NewSettings(Input, frozen=True, kw_only=True):
    """A person's chore settings. Null leaves a field as it is, and empty text clears the style."""

    chore_exempt: bool | None = None
    chore_reminder_style: Note | UnsetType | None = UNSET

    def changes(self) -> dict[str, Any]:
        """The columns to set."""
        changes: dict[str, Any] = {}
        if self.chore_exempt is not None:
            changes["chore_exempt"] = self.chore_exempt
        if isinstance(self.chore_reminder_style, str):
            changes["chore_reminder_style"] = self.chore_reminder_style.strip() or None
        return changes


class PersonChores(Struct, frozen=True, kw_only=True):
    person_id: int
    name: str
    speak_name: str
    chore_types: tuple[str, ...]
    chore_exempt: bool
    chore_reminder_style: str | None


class Assignments(Struct, frozen=True):
    assignments: dict[str, list[Named]]


class Chores(Routes):
    def register(self) -> None:
        self.add("GET", "/chore-assignments", self.by_type, PANEL)
        self.add("GET", "/people/{person_id}/chore-assignments", self.of_person, PANEL)
        self.add("POST", "/people/{person_id}/chore-assignments", self.assign, ADMIN)
        self.add("POST", "/people/{person_id}/chore-settings", self.set_settings, ADMIN)

    async def by_type(self) -> Assignments:
        """Who owes each type of chore."""
        owing = defaultdict(list)
        for person in people.by_name(self.home.roster.values()):
            for chore in person.chore_assignments:
                owing[chore].append(Named(**named(person)))
        return Assignments(dict(sorted(owing.items())))

    async def of_person(self, person_id: Id) -> PersonChores:
        """One person's chore types and settings."""
        return _chores(people.get(self.home.roster, person_id))

    async def assign(self, call: Call, person_id: Id, body: NewAssignments) -> PersonChores:
        """Replace a person's chore types."""
        return await self._edit(call, person_id, assignments(body.chore_types))

    async def set_settings(self, call: Call, person_id: Id, body: NewSettings) -> PersonChores:
        """Set whether a person is exempt from chores, and how to remind them."""
        return await self._edit(call, person_id, body.changes())

    async def _edit(self, call: Call, person_id: int, changes: dict[str, Any]) -> PersonChores:
        def edit(tx: Transaction, roster: Roster) -> None:
            people.edit(tx, roster, people.get(roster, person_id), changes, call.caller)

        await self.home.change(edit)
        return await self.of_person(person_id)


def assignments(chore_types: list[str]) -> dict[str, Any]:
    """The column to set for these chore types. Refuses litter."""
    chores = {names.tidied(each).lower() for each in chore_types} - {""}
    if "litter" in map(names.key, chores):
        raise Refusal(
            "INVALID_CHORE", "Litter cannot be assigned: everyone clears up after themselves."
        )
    return {"chore_assignments": tuple(sorted(chores))}


def _chores(person: Person) -> PersonChores:
    return PersonChores(
        **about(person),
        chore_types=person.chore_assignments,
        chore_exempt=person.chore_exempt,
        chore_reminder_style=person.chore_reminder_style,
    )
