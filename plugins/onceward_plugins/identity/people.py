"""Loads, adds, edits and deletes the people of the household.

No name or nickname may mean two of them.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec
from msgspec import Struct

from onceward import Refusal, Transaction
from onceward_plugins.identity import names
from onceward_plugins.identity.schema import next_number

MAX_PEOPLE = 500
SOURCE = "person"


class Identifier(Struct, frozen=True):
    """One phone or tag."""

    id: int
    entity_id: str
    stable_id: str | None
    created_at_ms: int
    registered_via: str | None
    reported: bool
    """Whether Home Assistant has ever said where it is. Until then it is no evidence."""


class Person(Struct, frozen=True, kw_only=True):
    """A member of the household or a numbered guest, with their trackers."""

    id: int
    name: str
    created_at_ms: int
    is_guest: bool
    nickname: str | None
    note: str | None
    chore_exempt: bool
    chore_reminder_style: str | None
    chore_assignments: tuple[str, ...]
    manual_home: bool | None
    manual_at_ms: int
    registered_via: str | None
    has_photo: bool
    identifiers: tuple[Identifier, ...] = ()

    @property
    def caller(self) -> str:
        return f"{SOURCE}:{self.id}"


Roster = Mapping[int, Person]

_COLUMNS = Person.__struct_fields__[:-2]
_PEOPLE = f"""
    SELECT {", ".join(_COLUMNS)}, EXISTS (SELECT 1 FROM identity_photos WHERE person_id = p.id)
    FROM identity_people p ORDER BY id
"""
_IDENTIFIERS = f"""
    SELECT person_id, {", ".join(Identifier.__struct_fields__)} FROM identity_identifiers
    ORDER BY id
"""


def load(tx: Transaction) -> Roster:
    owned = defaultdict(list)
    for person_id, *device in tx.rows(_IDENTIFIERS):
        owned[person_id].append(dict(zip(Identifier.__struct_fields__, device, strict=True)))
    roster = {}
    for row in tx.rows(_PEOPLE):
        fields = dict(zip((*_COLUMNS, "has_photo"), row, strict=True))
        fields["chore_assignments"] = msgspec.json.decode(fields["chore_assignments"])
        fields["identifiers"] = owned[fields["id"]]
        roster[fields["id"]] = msgspec.convert(fields, Person, strict=False)
    return roster


def get(roster: Roster, person_id: int) -> Person:
    if person := roster.get(person_id):
        return person
    raise Refusal("PERSON_NOT_FOUND", f"Nobody has the id {person_id}.")


def called(roster: Roster, spoken: str) -> list[Person]:
    """Everyone whose name or nickname this is."""
    wanted = names.key(spoken)
    return [
        person
        for person in roster.values()
        if wanted in (names.key(each) for each in (person.name, person.nickname) if each)
    ]


def by_name(people: Iterable[Person]) -> list[Person]:
    """Sorted by name, with the guests last."""
    return sorted(people, key=lambda person: (person.is_guest, names.key(person.name)))


def add(tx: Transaction, name: str, via: str | None, by: str, *, is_guest: bool = False) -> Person:
    if tx.value("SELECT count(*) FROM identity_people") >= MAX_PEOPLE:
        raise Refusal(
            "LIMIT_REACHED", f"{MAX_PEOPLE} people are registered. Ask the owner to prune some."
        )
    person_id = next_number(tx, "person")
    tx.execute(
        "INSERT INTO identity_people (id, name, created_at_ms, is_guest, registered_via)"
        " VALUES (?, ?, ?, ?, ?)",
        person_id,
        name,
        tx.now_ms,
        is_guest,
        via,
    )
    person = load(tx)[person_id]
    tx.audit("person.registered", who=person.caller, by=by)
    return person


def add_guest(tx: Transaction, roster: Roster, via: str | None, by: str) -> Person:
    """Add the next `Guest N`, skipping any number that is already someone's name."""
    while called(roster, name := f"Guest {next_number(tx, 'guest')}"):
        pass
    return add(tx, name, via, by, is_guest=True)


def edit(
    tx: Transaction, roster: Roster, person: Person, changes: Mapping[str, Any], by: str
) -> None:
    """Set these fields of `Person`. The audit says which changed, but not to what."""
    changed = {field: new for field, new in changes.items() if getattr(person, field) != new}
    if not changed:
        return
    for spoken in filter(None, (changed.get("name"), changed.get("nickname"))):
        for other in called(roster, spoken):
            if other.id != person.id:
                raise Refusal("NAME_CONFLICT", f"{spoken} already means {other.name}.")
    tx.audit("person.edited", who=person.caller, fields=sorted(changed), by=by)
    if "name" in changed:
        changed["is_guest"] = False
    for field, new in changed.items():
        stored = msgspec.json.encode(new).decode() if isinstance(new, tuple) else new
        tx.execute(f"UPDATE identity_people SET {field} = ? WHERE id = ?", stored, person.id)


def set_manual_presence(tx: Transaction, person: Person, home: bool | None) -> None:
    """It is not audited: comings and goings must be erasable."""
    tx.execute(
        "UPDATE identity_people SET manual_home = ?, manual_at_ms = ? WHERE id = ?",
        home,
        tx.now_ms,
        person.id,
    )


def delete(tx: Transaction, person: Person, by: str) -> None:
    tx.execute("DELETE FROM identity_people WHERE id = ?", person.id)
    tx.audit("person.deleted", who=person.caller, by=by)
