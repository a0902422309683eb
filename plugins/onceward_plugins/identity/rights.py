"""Gives, revokes and checks people's rights to operate devices.

A person's right is one of the core's grant sets, so an answer and a job cannot disagree.

Each set holds a grant of `answer:PERMISSION`. No capability can have such an id, so that grant
allows no job, but the core checks its window, its pinned device and its suspension like any other.
"""

import re
from dataclasses import dataclass

from msgspec import Struct
from msgspec.structs import replace

from onceward import Grant, GrantSet, Host, Located, Refusal, StoredGrantSet, Transaction
from onceward_plugins.identity.people import SOURCE, Person
from onceward_plugins.identity.schema import next_number
from onceward_plugins.identity.settings import DEFAULT_PERMISSION, PERMISSION, IdentitySettings
from onceward_plugins.identity.trackers import ENTITY_ID

MAX_PER_PERSON = 200
ANSWER = "answer:"
_OTHER_TARGET = re.compile(r"[\w-]{1,64}/[\w.-]{1,190}", re.ASCII)
_DENIALS = {
    "GRANT_ENDED": "expired",
    "GRANT_NOT_STARTED": "not_started",
    "GRANT_SUSPENDED": "suspended",
    "CLOCK_IN_DOUBT": "clock_in_doubt",
    "TARGET_REPLACED": "device_replaced",
    "CONSENT_REQUIRED": "consent_required",
}


class Right(Struct, frozen=True):
    """One person's permission on one target, with the grant set that stores it."""

    id: int
    who: str
    target: str
    permission: str
    stored: StoredGrantSet

    @property
    def ask(self) -> bool:
        """Whether each of its jobs needs consent."""
        return self.stored.grants[0].ask


class Verdict(Struct, frozen=True):
    """The outcome of an access check."""

    reason: str
    message: str
    right: Right | None = None
    """What allows it, if anything does."""


@dataclass(frozen=True)
class Rights:
    """The core's grant sets, seen as people's rights."""

    host: Host
    settings: IdentitySettings

    def of(self, tx: Transaction, person: Person | None) -> list[Right]:
        """One person's, or everyone's."""
        found = self.host.grants.all(tx, f"{person.caller if person else SOURCE}:")
        return [_right(each) for each in found if each.revoked_at_ms is None]

    def held(
        self, tx: Transaction, person: Person, entity_id: str, permission: str | None
    ) -> list[Right]:
        """A person's rights to the device that has this name now."""
        wanted = self._target(entity_id), _permission(permission)
        return [
            each for each in self.of(tx, person) if (self._name(each), each.permission) == wanted
        ]

    def grant(
        self,
        tx: Transaction,
        person: Person,
        entity_id: str,
        permission: str | None,
        terms: GrantSet,
        by: str,
        *,
        ask: bool,
    ) -> Right:
        """Give a right the window and note of `terms`. It replaces the same right's old terms."""
        target, permission = self._target(entity_id), _permission(permission)
        held = self.held(tx, person, entity_id, permission)
        if not held and len(self.of(tx, person)) >= MAX_PER_PERSON:
            raise Refusal("LIMIT_REACHED", f"A person has at most {MAX_PER_PERSON} rights.")
        # One given under the device's earlier name would outlast the new terms.
        for twin in held[1:]:
            self.host.grants.erase(tx, twin.stored.id, by=by)
        set_id = f"{person.caller}:{held[0].id if held else next_number(tx, 'right')}"
        grants = self._grants(person.caller, target, permission, ask)
        self.host.grants.put(tx, replace(terms, id=set_id, grants=grants), by=by)
        return self._get(tx, set_id)

    def revoke(self, tx: Transaction, person: Person, right_id: int, by: str) -> None:
        self.host.grants.erase(tx, self._get(tx, f"{person.caller}:{right_id}").stored.id, by=by)

    def erase(self, tx: Transaction, person: Person, by: str) -> None:
        """Revoked sets go too: their notes may name the person."""
        for stored in self.host.grants.all(tx, f"{person.caller}:"):
            self.host.grants.erase(tx, stored.id, by=by)

    def follow_settings(self, tx: Transaction) -> None:
        """When the owner changes what a permission allows, the rights already given follow."""
        for right in self.of(tx, None):
            grants = self._grants(right.who, right.target, right.permission, right.ask)
            if grants != right.stored.grants:
                self.host.grants.put(tx, replace(right.stored, grants=grants), by="configuration")

    def check(
        self, tx: Transaction, person: Person | None, entity_id: str, permission: str | None
    ) -> Verdict:
        if person is None:
            return Verdict("unknown_person", "Nobody has that id.")
        try:
            target, permission = self._target(entity_id), _permission(permission)
        except Refusal as refusal:
            return Verdict("invalid_request", refusal.detail)
        try:
            set_id = self.host.grants.check(
                tx, person.caller, ANSWER + permission, target, by_name=True
            )
            return Verdict("granted", f"{person.name} may.", self._get(tx, set_id))
        except Refusal as refusal:
            if refusal.code in _DENIALS:
                return Verdict(_DENIALS[refusal.code], refusal.detail)
            if any((r.target, r.permission) == (target, permission) for r in self.of(tx, person)):
                return Verdict("device_missing", refusal.detail)
            return Verdict("no_grant", f"{person.name} has no such right.")

    def device(self, right: Right) -> Located | None:
        """The device that a right holds, whatever its name is now."""
        return self.host.find_target(right.stored.devices.get(right.target, right.target))

    def entity_id(self, right: Right) -> str:
        return self.written(self._name(right))

    def written(self, target: str) -> str:
        """A target as the API writes it: Home Assistant's own have no adapter."""
        return target.removeprefix(f"{self.settings.adapter}/")

    def obstacle(self, right: Right) -> str | None:
        """Why a check is denied even between the right's start and its end."""
        stored = right.stored
        if stored.devices and not self.device(right):
            return "The device that it was given for is missing or was replaced."
        if self.host.clock.in_doubt and (stored.starts_at_ms or stored.ends_at_ms):
            return "The gateway cannot trust its clock."
        return None

    def warning(self, right: Right) -> str | None:
        adapter, _, name = self._name(right).partition("/")
        provider = self.host.providers.get(adapter)
        if not (provider and provider.ready):
            return None
        target = provider.find(name)
        return target.caution if target else f"{adapter} has nothing named {name} at present."

    def _name(self, right: Right) -> str:
        device = self.device(right)
        return device.name if device else right.target

    def _get(self, tx: Transaction, set_id: str) -> Right:
        stored = self.host.grants.get(tx, set_id)
        if not stored or stored.declared:
            raise Refusal("GRANT_NOT_FOUND", "This person has no such right.")
        return _right(stored)

    def _grants(self, who: str, target: str, permission: str, ask: bool) -> tuple[Grant, ...]:
        capabilities = (ANSWER + permission, *self.settings.capabilities(permission))
        return tuple(
            Grant(who=who, capability=each, targets=(target,), ask=ask) for each in capabilities
        )

    def _target(self, written: str) -> str:
        text = written.strip()
        if ENTITY_ID.fullmatch(text.lower()):
            return f"{self.settings.adapter}/{text.lower()}"
        if _OTHER_TARGET.fullmatch(text) and text.partition("/")[0] in self.host.providers:
            return text
        raise Refusal(
            "INVALID_ENTITY",
            "Give one entity id, like lock.front_door, or another adapter's target, like "
            "porch/switch.relay.",
        )


def _permission(written: str | None) -> str:
    permission = (written or "").strip().lower() or DEFAULT_PERMISSION
    if not re.match(PERMISSION, permission):
        raise Refusal("INVALID_PERMISSION", "A permission is one word, like operate or unlock.")
    return permission


def _right(stored: StoredGrantSet) -> Right:
    answer = stored.grants[0]
    number = int(stored.id.rpartition(":")[2])
    permission = answer.capability.removeprefix(ANSWER)
    return Right(number, answer.who, answer.targets[0], permission, stored)
