"""Matter locks. A slot is a PIN's index, and the lock itself chooses the user that holds it.

A user is removed only along with its last credential, so no other code ever goes with it.
"""

from collections.abc import Collection
from typing import Any

from msgspec import Struct

from onceward import Located, Operation, Plan, Refusal
from onceward_adapters.homeassistant.actions import slots_named
from onceward_adapters.homeassistant.locks import HomeLockKind, no_such_slot
from onceward_capabilities.locks import Reading
from onceward_capabilities.matter_code import CLEAR_CODE, CLEAR_PIN, SET_CODE, SET_PIN

_GET_INFO, _GET_USERS = "matter.get_lock_info", "matter.get_lock_users"
_GET_STATUS, _CLEAR_USER = "matter.get_lock_credential_status", "matter.clear_lock_user"


class _Info(Struct):
    supported_credential_types: list[str]
    max_pin_users: int | None = None
    """None unless the lock manages users."""


class _Status(Struct):
    credential_exists: bool


class _Credential(Struct):
    type: str
    index: int | None


class _User(Struct):
    user_index: int
    user_status: str
    credentials: list[_Credential]


class _Users(Struct):
    users: list[_User]


class MatterLocks(HomeLockKind):
    """Locks with Matter's features PIN Credential and User. They show only occupancy."""

    title = "Matter"
    set_code, clear_code = SET_CODE.id, CLEAR_CODE.id
    integration = "matter"
    needs_admin = False
    actions = (_GET_INFO, _GET_STATUS, _GET_USERS, SET_PIN, CLEAR_PIN, _CLEAR_USER)

    async def recognises(self, lock: Located) -> bool:
        return bool(await self._slots(lock))

    async def read(self, lock: Located, slot: int, code: str | None) -> Reading:
        if not await self._is_occupied(lock, slot):
            return "empty"
        return _occupied((await self._holders(lock)).get(slot))

    async def recall(
        self, lock: Located, slots: Collection[int], code: str | None
    ) -> dict[int, Reading]:
        """There is no cache, but one walk through the users tells of every slot."""
        existing, holders = await self._slots(lock), await self._holders(lock)
        return {slot: _occupied(holders[slot]) if slot in holders else "empty" for slot in existing}

    async def prepare(self, lock: Located, operation: Operation) -> Operation:
        is_pin = operation.data.get("credential_type") == "pin"
        if not (is_pin and operation.name in (SET_PIN, CLEAR_PIN) and slots_named(operation)):
            return operation
        (slot,) = slots_named(operation)
        is_occupied = await self._is_occupied(lock, slot)
        if operation.name == SET_PIN and is_occupied:
            # Home Assistant would turn it into a change of a PIN whose digits nobody can see.
            raise Refusal("SLOT_CONFLICT", f"Slot {slot} holds a code. Clear it first.")
        if operation.name == CLEAR_PIN and not is_occupied:
            raise Refusal("SLOT_EMPTY", f"The lock says that slot {slot} is already empty.")
        user = (await self._holders(lock)).get(slot) if is_occupied else None
        if user and len(user.credentials) == 1:
            # Some locks keep a user whose last PIN is cleared, and run out of users.
            return Operation(_CLEAR_USER, {"user_index": user.user_index})
        return operation

    def may_write(self, plan: Plan, slot: int) -> bool:
        """Any user may be the one that holds the slot."""
        return plan.operation.name == _CLEAR_USER or super().may_write(plan, slot)

    async def _slots(self, lock: Located) -> range:
        self.require_available(lock)
        self.require_actions()
        info = await self.respond(lock, _GET_INFO, _Info)
        count = info.max_pin_users if "pin" in info.supported_credential_types else None
        return range(1, (count or 0) + 1)

    async def _is_occupied(self, lock: Located, slot: int) -> bool:
        # A lock answers "empty" for an index that it does not have.
        if slot not in await self._slots(lock):
            raise no_such_slot(slot)
        pin: dict[str, Any] = {"credential_type": "pin", "credential_index": slot}
        return (await self.respond(lock, _GET_STATUS, _Status, **pin)).credential_exists

    async def _holders(self, lock: Located) -> dict[int | None, _User]:
        users = (await self.respond(lock, _GET_USERS, _Users)).users
        return {pin.index: user for user in users for pin in user.credentials if pin.type == "pin"}


def _occupied(user: _User | None) -> Reading:
    return "inactive" if user and user.user_status == "occupied_disabled" else "masked"
