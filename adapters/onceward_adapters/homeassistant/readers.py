"""What plugins may ask of the home.

No reader causes an effect or returns a lock's code.
"""

from collections.abc import Callable
from datetime import date
from typing import Annotated, Any

from msgspec import Meta

from onceward import AdapterHost, Located, Refusal
from onceward_adapters.homeassistant import calendars, wire
from onceward_adapters.homeassistant.asking import as_admin, ask, over_rest
from onceward_adapters.homeassistant.locks import no_such_slot
from onceward_adapters.homeassistant.mirror import Mirror
from onceward_adapters.homeassistant.session import Session
from onceward_adapters.homeassistant.zwave_locks import UserCodeLocks

Name = Annotated[str, Meta(max_length=320)]
Names = Annotated[tuple[Name, ...], Meta(max_length=10_000)]
Code = Annotated[str, Meta(max_length=256)]

# The lock readers answer in four words. Neither of these two may pass for `empty` or `match`.
_FOUR_WORDS = {"inactive": "differs", "unknown": "masked"}


class Readers:
    """Registers each of its public methods as a reader of the same name."""

    def __init__(self, host: AdapterHost, mirror: Mirror, session: Callable[[], Session]) -> None:
        self._host = host
        self._mirror = mirror
        self._session = session
        self._locks = UserCodeLocks(host.name, mirror, session)
        for reader in (
            self.states,
            self.template,
            self.script,
            self.calendar,
            self.lock_code,
            self.lock_codes,
        ):
            host.add_reader(reader.__name__, reader)

    async def states(
        self, entity_ids: Names = (), prefixes: Names = (), attributes: Names = ()
    ) -> list[dict[str, Any]]:
        """The entities that are named or start with a prefix, with the named attributes."""
        self._session()
        known = self._mirror.states
        names = {name for name in entity_ids if name in known}
        if prefixes:
            names.update(name for name in known if name.startswith(prefixes))
        rows = [self._mirror.row(name) for name in sorted(names)]
        for row in rows:
            row["attributes"] = {k: v for k, v in row["attributes"].items() if k in attributes}
        return rows

    async def template(self, template: Annotated[str, Meta(max_length=65_536)]) -> str:
        """Always over REST: the WebSocket would turn the text `1234` into a number."""
        session = as_admin(self._session(), "templates")
        reply = await over_rest(session, "templates", "POST", "/template", {"template": template})
        if reply.status == 400:
            raise Refusal(
                "TEMPLATE_FAILED",
                "Home Assistant could not render the template. Try it in its Developer tools.",
            )
        if reply.status != 200:
            raise Refusal("PROVIDER_UNAVAILABLE", f"Home Assistant answered {reply.status}.")
        return reply.body.decode(errors="replace")

    async def script(self, entity_id: Name) -> dict[str, Any]:
        """A script's configuration, with its templates as written."""
        missing = Refusal("TARGET_NOT_FOUND", "Home Assistant has no such script.")
        command = {"type": "script/config", "entity_id": entity_id}
        what = "scripts' configurations"
        session = as_admin(self._session(), what)
        return (await ask(session, what, command, wire.Script, missing)).config

    async def calendar(self, entity_id: Name, start: date, end: date) -> list[dict[str, Any]]:
        """A calendar's events between two days, with each series expanded."""
        session = self._session()
        if not (entity_id.startswith("calendar.") and entity_id in self._mirror.states):
            raise Refusal("TARGET_NOT_FOUND", "Home Assistant has no such calendar.")
        # It would still answer, with the events of its last good reading.
        if self._mirror.row(entity_id)["state"] == "unavailable":
            raise Refusal("TARGET_UNAVAILABLE", "The calendar is unavailable in Home Assistant.")
        path = f"/calendars/{entity_id}?start={start}T00:00:00Z&end={end}T00:00:00Z"
        return calendars.events_in(await over_rest(session, "calendars", "GET", path))

    async def lock_code(
        self, lock: Name, slot: int, code: Code | None = None, refresh: bool = False
    ) -> str:
        """How one slot compares. With `refresh`, the lock is asked and not only the cache."""
        found = self._lock(lock)
        seen = (
            await self._locks.read(found, slot, code)
            if refresh and slot > 0
            else (await self._locks.recall(found, (slot,), code)).get(slot)
        )
        if seen is None:
            raise no_such_slot(slot)
        return _FOUR_WORDS.get(seen, seen)

    async def lock_codes(self, lock: Name, code: Code | None = None) -> dict[int, str]:
        """How every slot compares."""
        slots = await self._locks.recall(self._lock(lock), (), code)
        return {slot: _FOUR_WORDS.get(seen, seen) for slot, seen in slots.items()}

    def _lock(self, written: str) -> Located:
        self._session()
        lock = self._host.provider.find(written)
        if lock is None or (lock.traits.kind, lock.traits.origin) != ("lock", "zwave_js"):
            raise Refusal("TARGET_NOT_FOUND", "Home Assistant has no such Z-Wave lock.")
        return Located(self._host.provider, lock)
