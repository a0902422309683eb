"""Reads each lock through its kind.

No reading ever returns a code, and a kind that hangs or fails gives a refusal, never a reading.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

import anyio
import msgspec

from onceward import Host, Located, Refusal, log_fault
from onceward_capabilities.locks import LockKind, Reading, kind_of
from onceward_plugins.passes.model import NamedTarget

_ANSWER_S = 60


class LockReader:
    """Finds the kind of each lock, remembers it, and asks it about slots."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self.kinds: dict[str, LockKind] = {}
        """By a lock's identity: its kind, as it was last recognised."""
        self._recognised: set[str] = set()

    def recognise_again(self) -> None:
        """A provider that has been away may have been updated, and its locks with it."""
        self._recognised.clear()

    async def kind(self, lock: NamedTarget) -> LockKind:
        if lock.identity not in self._recognised:
            with _guarded():
                self.kinds[lock.identity] = await kind_of(self._host, self._located(lock))
            self._recognised.add(lock.identity)
        return self.kinds[lock.identity]

    async def read(self, lock: NamedTarget, slot: int, code: str | None) -> Reading:
        """The lock's own answer, which costs its battery a little. It is never `unknown`."""
        kind = await self.kind(lock)
        with _guarded():
            seen = await kind.read(self._located(lock), slot, code)
            if msgspec.convert({slot: seen}, dict[int, Reading])[slot] == "unknown":
                raise Refusal(
                    "TARGET_UNAVAILABLE", f"The lock does not say what slot {slot} holds."
                )
        return seen

    async def recall(
        self, lock: NamedTarget, slots: Collection[int], code: str | None = None
    ) -> dict[int, Reading]:
        """What is remembered of these slots, and perhaps of others. No write rests on it."""
        kind = await self.kind(lock)
        with _guarded():
            seen = await kind.recall(self._located(lock), slots, code)
            return msgspec.convert(seen, dict[int, Reading])

    async def find(self, lock: NamedTarget, slots: Collection[int], code: str) -> list[int]:
        """The slots that are known to hold this code. A lock that hides its digits names none."""
        if not (await self.kind(lock)).shows_digits:
            return []
        seen = await self.recall(lock, slots, code)
        return sorted(slot for slot, reading in seen.items() if reading == "match")

    async def wrong_kind(self, _who: str, capability: str, target: str, probe: bool) -> list[str]:
        """An obstacle: this capability is for the codes of another kind of lock."""
        found, kinds = self._host.find_target(target), self._host.contributions(LockKind)
        if not (found and any(capability in (each.set_code, each.clear_code) for each in kinds)):
            return []
        if probe:
            with suppress(Refusal):
                await self.kind(NamedTarget(found.name, found.identity))
        own = self.kinds.get(found.identity)
        if own is None or capability in (own.set_code, own.clear_code):
            return []
        takes = f"{own.set_code} and {own.clear_code}"
        return [f"{found.target.title} is a {own.title} lock, which takes {takes}."]

    def why_unreachable(self, lock: NamedTarget) -> str | None:
        """Why the lock cannot be asked just now, as far as that is known without asking."""
        try:
            found = self._located(lock)
        except Refusal as refusal:
            return refusal.detail
        seen = found.provider.observation(found.target)
        return f"{found.target.name} is unavailable." if seen and not seen.available else None

    def _located(self, lock: NamedTarget) -> Located:
        adapter = lock.identity.partition("/")[0]
        if adapter not in self._host.providers:
            raise Refusal("TARGET_NOT_FOUND", f"The adapter {adapter} is no longer configured.")
        if not self._host.providers[adapter].ready:
            raise Refusal("PROVIDER_UNAVAILABLE", f"The adapter {adapter} is not connected.")
        if found := self._host.find_target(lock.identity):
            return found
        raise Refusal("TARGET_NOT_FOUND", f"The adapter {adapter} has no such lock.")


@contextmanager
def _guarded() -> Iterator[None]:
    try:
        with anyio.fail_after(_ANSWER_S):
            yield
    except Refusal:
        raise
    except TimeoutError:
        raise Refusal("PROVIDER_TIMEOUT", "The lock did not answer in time.") from None
    except Exception as error:
        log_fault("A kind of lock", error)
        raise Refusal("PLUGIN_FAILED", "The lock's plugin failed. The log says where.") from None
