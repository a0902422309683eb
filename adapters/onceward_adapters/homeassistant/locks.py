"""What every kind of lock behind Home Assistant shares.

A lock is asked only while its name is settled and it is available, and an answer counts only if
the name still means that lock.
"""

import re
from collections.abc import Callable
from typing import Any, ClassVar, TypeVar

import msgspec

from onceward import Located, Operation, Plan, Refusal, Target
from onceward_adapters.homeassistant import effects, wire
from onceward_adapters.homeassistant.actions import slots_named
from onceward_adapters.homeassistant.asking import as_admin, ask
from onceward_adapters.homeassistant.mirror import Mirror
from onceward_adapters.homeassistant.session import Session
from onceward_capabilities.locks import LockKind

T = TypeVar("T")

_CODES = "lock codes"


class HomeLockKind(LockKind):
    """A kind of lock of one integration, in one home. `plugin.py` lists them all."""

    integration: ClassVar[str]
    needs_admin: ClassVar[bool] = True
    actions: ClassVar[tuple[str, ...]]
    """Those that it reads and writes with, which an older Home Assistant lacks."""
    first_release: ClassVar[str] = ""
    """The release of Home Assistant that brought them, if it is known."""

    def __init__(self, adapter: str, mirror: Mirror, session: Callable[[], Session]) -> None:
        self._adapter = adapter
        self._mirror = mirror
        self._session = session

    async def fits(self, lock: Located) -> bool:
        if (lock.provider.name, lock.target.traits.origin) != (self._adapter, self.integration):
            return False
        if not await self.recognises(lock):
            return False
        self.require_actions()
        return True

    async def recognises(self, lock: Located) -> bool:
        """Whether a lock of the integration is of this kind, where it has more than one."""
        return True

    async def prepare(self, lock: Located, operation: Operation) -> Operation:
        """The one call to send for any operation on a lock of the integration.

        It may read the lock to complete the call. If it raises `Refusal`, nothing is sent.
        """
        return operation

    def may_write(self, plan: Plan, slot: int) -> bool:
        """Another plugin's capability may be bound to the same actions."""
        by_action = plan.adapter == self._adapter and slot in slots_named(plan.operation)
        return by_action or super().may_write(plan, slot)

    def require_actions(self) -> None:
        """Refuse if Home Assistant is too old for this kind, by its version or by its actions."""
        session = self._session()
        is_older = (0,) < _release(session.config.version) < _release(self.first_release)
        if is_older or any(map(session.lacks, self.actions)):
            wanted = f"{self.first_release} or later" if self.first_release else "a newer release"
            raise Refusal(
                "PROVIDER_TOO_OLD",
                f"Home Assistant {session.config.version} cannot manage the codes of a "
                f"{self.title} lock. Update it to {wanted}.",
            )

    def require_available(self, lock: Located) -> None:
        """What a cache holds of a dead node is no observation."""
        self._session()
        if not self._mirror.observation(lock.target).available:
            raise Refusal("TARGET_UNAVAILABLE", f"{lock.target.name} is unavailable.")

    async def respond(self, lock: Located, action: str, shape: type[T], **data: Any) -> T:
        """What an action that only reads answers about this lock."""
        name = lock.target.name
        command = effects.call_command(action, {**data, "entity_id": name}, responds=True)
        failed = Refusal("TARGET_UNAVAILABLE", f"The codes of {name} cannot be read.")
        answer = await self.ask(lock, command, wire.Responses, failed)
        try:
            return msgspec.json.decode(answer.response[name], type=shape)
        except (KeyError, msgspec.DecodeError):
            raise failed from None

    async def ask(
        self, lock: Located, command: dict[str, Any], shape: type[T], failed: Refusal
    ) -> T:
        """The answer to a WebSocket command about this lock."""
        session = as_admin(self._session(), _CODES) if self.needs_admin else self._session()
        self._require_settled(lock.target)
        answer = await ask(session, _CODES, command, shape, failed)
        self._require_settled(lock.target)
        return answer

    def _require_settled(self, lock: Target) -> None:
        now = self._mirror.targets.get(lock.name)
        if not (now and now.id == lock.id and self._mirror.is_settled(now)):
            raise Refusal("TARGET_UNAVAILABLE", f"{lock.name} is being changed in Home Assistant.")


def _release(version: str) -> tuple[int, ...]:
    return tuple(int(number) for number in re.findall(r"[0-9]{1,9}", version)[:2])


def no_such_slot(slot: int) -> Refusal:
    """The refusal of a slot that the lock lacks."""
    return Refusal("SLOT_NOT_FOUND", f"The lock has no slot {slot}, or does not offer it.")
