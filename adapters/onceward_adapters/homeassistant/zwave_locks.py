"""The kinds of Z-Wave lock.

Home Assistant's actions read only the driver's cache, and succeed when the lock stays silent. So a
`read` puts a question to the lock itself, and gives no reading without an answer.
"""

from collections.abc import Collection
from contextlib import suppress
from functools import cached_property
from typing import Any, TypeVar

import anyio
from msgspec import Struct
from msgspec.structs import replace

from onceward import Located, Operation, Refusal
from onceward_adapters.homeassistant.locks import HomeLockKind, no_such_slot
from onceward_capabilities import lock_code, lock_credential
from onceward_capabilities.locks import Reading, compare_code

T = TypeVar("T")

_DOOR_LOCK, _USER_CODE, _USER_CREDENTIAL = 98, 99, 131
_AVAILABLE, _ENABLED, _NOT_OFFERED = 0, 1, 254
_GLANCE_S = 2
_GET_CODES = "zwave_js.get_lock_usercode"
_GET_USERS = "zwave_js.get_users"
_GET_CAPACITY = "zwave_js.get_credential_capabilities"


class _CachedSlot(Struct):
    usercode: Any = None
    in_use: bool | None = None
    """Whether the slot is enabled. A disabled one still has its digits."""


class _SlotReport(Struct, rename="camel"):
    user_id_status: int
    user_code: Any = None


class _CommandClass(Struct):
    id: int


class _CredentialType(Struct):
    num_slots: int


class _Capacity(Struct):
    max_users: int
    max_user_name_length: int = 0
    supported_credential_types: dict[str, _CredentialType] = {}


class _Credential(Struct):
    type: str
    slot: int


class _User(Struct):
    user_id: int
    user_name: str | None
    active: bool
    credentials: list[_Credential]


class _Users(Struct):
    users: list[_User]


class _ZWaveLocks(HomeLockKind):
    integration = "zwave_js"
    names_slot = True

    async def _command_class(self, lock: Located) -> int | None:
        """The one that its codes are kept by. The driver lists no slots of a lock that has both."""
        if not self._session().lacks(_GET_CODES) and await self._cached_slots(lock):
            return _USER_CODE
        return await self._newest_class(lock)

    async def _newest_class(self, lock: Located) -> int | None:
        command = {"type": "zwave_js/node_capabilities", "device_id": _device_id(lock)}
        failed = Refusal("TARGET_UNAVAILABLE", f"Z-Wave JS cannot describe {lock.target.name}.")
        endpoints = await self.ask(lock, command, dict[str, list[_CommandClass]], failed)
        has = {each.id for each in endpoints.get("0", ())}
        return next((each for each in (_USER_CREDENTIAL, _USER_CODE) if each in has), None)

    async def _cached_slots(self, lock: Located, **only: int) -> dict[int, _CachedSlot]:
        return await self.respond(lock, _GET_CODES, dict[int, _CachedSlot], **only)

    async def _get(
        self, lock: Located, shape: type[T], command_class: int, method: str, *parameters: int
    ) -> T:
        """The lock's report. Without one the result is null, which fits no shape."""
        self.require_available(lock)
        command = {
            "type": "zwave_js/invoke_cc_api",
            "device_id": _device_id(lock),
            "command_class": command_class,
            "method_name": method,
            "parameters": parameters,
            "wait_for_result": True,
        }
        silent = Refusal("TARGET_UNAVAILABLE", "The lock did not answer.")
        return await self.ask(lock, command, shape, silent)


class UserCodeLocks(_ZWaveLocks):
    """Locks with numbered slots, each with a status and digits."""

    title = "Z-Wave User Code"
    set_code, clear_code = lock_code.SET_CODE.id, lock_code.CLEAR_CODE.id
    shows_digits = True
    actions = (_GET_CODES,)
    first_release = "2026.3"

    @cached_property
    def _sizes(self) -> dict[str, int]:
        """By identity: how many slots a lock has. It is asked once."""
        return {}

    async def recognises(self, lock: Located) -> bool:
        return await self._command_class(lock) == _USER_CODE

    async def prepare(self, lock: Located, operation: Operation) -> Operation:
        """Only a lock that is known to be of the other kind is refused, since no read is needed."""
        is_other = False
        if operation.name in lock_code.ACTIONS:
            with suppress(Refusal), anyio.move_on_after(_GLANCE_S):
                is_other = await self._newest_class(lock) == _USER_CREDENTIAL
                is_other = is_other and await self._command_class(lock) == _USER_CREDENTIAL
        if is_other:
            raise _wrong_kind(lock, self, UserCredentialLocks)
        return operation

    async def read(self, lock: Located, slot: int, code: str | None) -> Reading:
        report = await self._get(lock, _SlotReport, _USER_CODE, "get", slot)
        if report.user_id_status == _NOT_OFFERED:
            raise no_such_slot(slot)
        if report.user_id_status == _AVAILABLE:
            return "empty"
        return _occupied(report.user_code, code, is_enabled=report.user_id_status == _ENABLED)

    async def recall(
        self, lock: Located, slots: Collection[int], code: str | None
    ) -> dict[int, Reading]:
        self.require_available(lock)
        self.require_actions()
        cached = await self._cached_slots(lock)
        if lock.identity not in self._sizes:
            with suppress(Refusal):
                self._sizes[lock.identity] = await self._get(lock, int, _USER_CODE, "getUsersCount")
        if size := self._sizes.get(lock.identity):
            slots = range(1, size + 1)
        # The list stops at the first slot that the driver lacks, so later ones are asked singly.
        for slot in sorted(set(slots) - cached.keys()):
            with suppress(Refusal):
                cached |= await self._cached_slots(lock, code_slot=slot)
        self.require_available(lock)
        return {slot: _remembered(each, code) for slot, each in cached.items()}


class UserCredentialLocks(_ZWaveLocks):
    """Locks with users, who each have credentials. Slot N is user N, with its PIN in PIN slot N.

    Home Assistant cannot ask such a lock about one user, so a reading is what the lock last
    reported. That is safe to write on: the lock itself refuses to add a user or a PIN where it has
    one, and only a user with the gateway's name is ever changed or deleted.
    """

    title = "Z-Wave User Credential"
    set_code, clear_code = lock_credential.SET_CODE.id, lock_credential.CLEAR_CODE.id
    actions = (_GET_USERS, _GET_CAPACITY)

    async def recognises(self, lock: Located) -> bool:
        is_credential = await self._command_class(lock) == _USER_CREDENTIAL
        if is_credential:
            self.require_actions()
        return is_credential and (await self._capacity(lock)).max_user_name_length > 0

    async def prepare(self, lock: Located, operation: Operation) -> Operation:
        # The driver would carry these out on a User Code lock too, over whatever its slot holds.
        is_own = operation.name in lock_credential.ACTIONS
        if is_own and await self._command_class(lock) != _USER_CREDENTIAL:
            raise _wrong_kind(lock, self, UserCodeLocks)
        if operation.data.get("user_name") != lock_credential.USER_NAME:
            return operation
        name = _own_name(await self._capacity(lock))
        return replace(operation, data={**operation.data, "user_name": name})

    async def read(self, lock: Located, slot: int, code: str | None) -> Reading:
        # Its reports are worth something only while they still get through.
        await self._get(lock, dict[str, Any], _DOOR_LOCK, "get")
        if seen := (await self.recall(lock, (slot,), code)).get(slot):
            return seen
        raise no_such_slot(slot)

    async def recall(
        self, lock: Located, slots: Collection[int], code: str | None
    ) -> dict[int, Reading]:
        self.require_available(lock)
        capacity = await self._capacity(lock)
        found: dict[int, Reading] = {}
        for user in (await self.respond(lock, _GET_USERS, _Users)).users:
            pins = [each.slot for each in user.credentials if each.type == "pin_code"]
            for slot in pins:
                found.setdefault(slot, "differs")
            if user.user_name != _own_name(capacity):
                found[user.user_id] = "differs"
            else:
                found[user.user_id] = "masked" if user.active and pins else "inactive"
        pin_slots = capacity.supported_credential_types.get("pin_code")
        last = min(capacity.max_users, pin_slots.num_slots if pin_slots else 0)
        return {slot: found.get(slot, "empty") for slot in slots if slot <= last}

    async def _capacity(self, lock: Located) -> _Capacity:
        return await self.respond(lock, _GET_CAPACITY, _Capacity)


def _wrong_kind(lock: Located, asked: HomeLockKind, other: type[HomeLockKind]) -> Refusal:
    return Refusal(
        "CAPABILITY_UNSUPPORTED",
        f"{lock.name} is not a {asked.title} lock. A {other.title} lock takes {other.set_code} "
        f"and {other.clear_code}.",
    )


def _own_name(capacity: _Capacity) -> str:
    return lock_credential.USER_NAME[: capacity.max_user_name_length]


def _remembered(slot: _CachedSlot, code: str | None) -> Reading:
    if slot.in_use is None:
        return "unknown"
    if not (slot.in_use or slot.usercode):
        return "empty"
    return _occupied(slot.usercode, code, is_enabled=slot.in_use)


def _occupied(shown: object, code: str | None, *, is_enabled: bool) -> Reading:
    seen = compare_code(shown, code)
    return seen if is_enabled or seen == "differs" else "inactive"


def _device_id(lock: Located) -> str:
    return lock.target.device.id if lock.target.device else ""
