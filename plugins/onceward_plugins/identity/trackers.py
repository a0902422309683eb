"""Trackers: the Home Assistant entities that say whether a phone or tag is home.

Only a trusted tracker stands for a person, and it stays the same device through a rename.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import anyio
from msgspec import Struct
from msgspec.structs import astuple

from onceward import Provider, Refusal, Target, Transaction
from onceward_plugins.identity import people
from onceward_plugins.identity.people import Identifier, Person, Roster
from onceward_plugins.identity.schema import next_number
from onceward_plugins.identity.settings import IdentitySettings

MAX_PER_PERSON = 20
ENTITY_ID = re.compile(r"[a-z0-9_]{1,64}\.[a-z0-9_]{1,190}")
_CATCH_UP_S = 10


class _State(Struct, frozen=True):
    entity_id: str
    state: str | None
    attributes: dict[str, Any]


@dataclass(frozen=True)
class Trackers:
    """What Home Assistant last said about its trackers, as far as the owner trusts them."""

    provider: Provider
    settings: IdentitySettings

    def trusted(self) -> list[Target]:
        return [target for target in self.provider.targets.values() if self._trusts(target)]

    def require_trusted(self, written: str) -> str:
        """The entity id, tidied. One that does not exist yet has its platform checked on use."""
        entity_id = written.strip().lower()
        target = self.provider.targets.get(entity_id)
        prefixed = entity_id.startswith(self.settings.trusted_entity_prefixes)
        if not (ENTITY_ID.fullmatch(entity_id) and (self._trusts(target) if target else prefixed)):
            raise Refusal(
                "UNTRUSTED_ENTITY",
                "That is not a trusted tracker. The owner chooses them with "
                "trusted_entity_prefixes and trusted_platforms.",
            )
        return entity_id

    def find(self, identifier: Identifier) -> Target | None:
        target = self._device(identifier)
        return target if target and self._trusts(target) else None

    def is_home(self, target: Target | None) -> bool | None:
        seen = self.provider.observation(target) if target and self.provider.ready else None
        if not (seen and seen.available) or seen.state in (None, "unknown"):
            return None
        return seen.state == "home"

    async def rooms(self) -> dict[str, str]:
        """By entity id. Empty while Home Assistant is out of reach."""
        attribute = self.settings.area_attribute
        rooms = {each.entity_id: each.attributes.get(attribute) for each in await self._states()}
        return {name: room for name, room in rooms.items() if room and isinstance(room, str)}

    async def catch_up(self) -> bool:
        """Wait until every tracker that was heard to be home is a target, and say if it is.

        A new or renamed one becomes a target a moment after its state arrives. Until then a
        registration would overlook it, and so take one of two candidates for the only one.
        """
        prefixes = self.settings.trusted_entity_prefixes
        with anyio.move_on_after(_CATCH_UP_S):
            while self.provider.ready:
                heard = {each.entity_id for each in await self._states() if each.state == "home"}
                targets = self.provider.targets.items()
                if heard == {n for n, t in targets if n.startswith(prefixes) and self.is_home(t)}:
                    return True
                await anyio.sleep(0.02)
        return False

    def owner(self, roster: Roster, entity_id: str) -> Person | None:
        for person in roster.values():
            for identifier in person.identifiers:
                device = self._device(identifier)
                # A device that takes over the name of a claimed one is nobody's.
                if device and device.name == entity_id:
                    return person
                if identifier.entity_id == entity_id and entity_id not in self.provider.targets:
                    return person
        return None

    def attach(
        self, tx: Transaction, person: Person, entity_id: str, via: str | None, by: str
    ) -> Identifier:
        if len(person.identifiers) >= MAX_PER_PERSON:
            raise Refusal("LIMIT_REACHED", f"A person has at most {MAX_PER_PERSON} devices.")
        target = self.provider.targets.get(entity_id)
        stable_id = target.id if target else None
        number, reported = next_number(tx, "identifier"), self.is_home(target) is not None
        added = Identifier(number, entity_id, stable_id, tx.now_ms, via, reported)
        tx.execute(
            f"INSERT INTO identity_identifiers (person_id, {', '.join(added.__struct_fields__)})"
            " VALUES (?, ?, ?, ?, ?, ?, ?)",
            person.id,
            *astuple(added),
        )
        people.set_manual_presence(tx, person, None)
        # An entity id often holds its owner's name, so the audit gets only the number.
        tx.audit("person.device_added", who=person.caller, identifier=added.id, by=by)
        return added

    def settle(self, tx: Transaction, roster: Roster) -> None:
        """Store the stable id of each tracker first seen with one, and follow renames."""
        for identifier in (each for person in roster.values() for each in person.identifiers):
            device = self._device(identifier)
            if device and (device.name, device.id) != (identifier.entity_id, identifier.stable_id):
                tx.execute(
                    "UPDATE OR IGNORE identity_identifiers SET entity_id = ?, stable_id = ?"
                    " WHERE id = ?",
                    device.name,
                    device.id,
                    identifier.id,
                )

    async def _states(self) -> list[_State]:
        with suppress(Refusal):
            return await self.provider.read(
                "states",
                list[_State],
                prefixes=self.settings.trusted_entity_prefixes,
                attributes=[self.settings.area_attribute],
            )
        return []

    def _device(self, identifier: Identifier) -> Target | None:
        stable_id = identifier.stable_id
        return self.provider.find(f"#{stable_id}" if stable_id else identifier.entity_id)

    def _trusts(self, target: Target) -> bool:
        platforms = self.settings.trusted_platforms
        return target.name.startswith(self.settings.trusted_entity_prefixes) and (
            not platforms or target.traits.origin in platforms
        )


def mark_reported(tx: Transaction, identifier_ids: Iterable[int]) -> None:
    """From now on, these trackers' silence means that their owners' whereabouts are unknown."""
    for each in identifier_ids:
        tx.execute("UPDATE identity_identifiers SET reported = 1 WHERE id = ?", each)


def detach(tx: Transaction, person: Person, identifier_id: int, by: str) -> None:
    query = "DELETE FROM identity_identifiers WHERE id = ? AND person_id = ?"
    if not tx.execute(query, identifier_id, person.id):
        raise Refusal("IDENTIFIER_NOT_FOUND", f"This person has no identifier {identifier_id}.")
    tx.audit("person.device_removed", who=person.caller, identifier=identifier_id, by=by)
