"""What plugins may ask of the home. No reader causes an effect or returns a lock's code.

Home Assistant's own error messages are not passed on here, since they may quote what was read.
"""

from collections.abc import Callable
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta

from onceward import AdapterHost, Refusal, Target
from onceward_adapters.homeassistant import effects, locks, wire
from onceward_adapters.homeassistant.mirror import Mirror
from onceward_adapters.homeassistant.rest import NoAnswer, NotSent
from onceward_adapters.homeassistant.session import Session

T = TypeVar("T")

Name = Annotated[str, Meta(max_length=320)]
Names = Annotated[tuple[Name, ...], Meta(max_length=10_000)]
Code = Annotated[str, Meta(max_length=256)]


def admin_required(what: str) -> Refusal:
    """The refusal of something that needs an administrator's token."""
    return Refusal(
        "PROVIDER_ADMIN_REQUIRED",
        f"Home Assistant keeps {what} for administrators. Give the gateway an administrator's "
        "token.",
    )


def disconnected() -> Refusal:
    """The refusal while there is no connection."""
    return Refusal("PROVIDER_UNAVAILABLE", "Home Assistant is not connected.")


def _rest_refused() -> Refusal:
    return Refusal(
        "PROVIDER_UNAUTHORIZED",
        "Home Assistant refused the token over REST, which templates need. See `onceward doctor`.",
    )


class Readers:
    """Registers each of its public methods as a reader of the same name."""

    def __init__(self, host: AdapterHost, mirror: Mirror, session: Callable[[], Session]) -> None:
        self._host = host
        self._mirror = mirror
        self._session = session
        for reader in (self.states, self.template, self.script, self.lock_code, self.lock_codes):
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
        session = self._admin_session("templates")
        if session.rest_was_refused:
            raise _rest_refused()
        try:
            reply = await session.rest.request("POST", "/template", {"template": template})
        except (NotSent, NoAnswer):
            raise disconnected() from None
        if reply.status == 401:
            session.rest_was_refused = True
            raise _rest_refused()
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
        return (await self._ask("scripts' configurations", command, wire.Script, missing)).config

    async def lock_code(
        self, lock: Name, slot: int, code: Code | None = None, refresh: bool = False
    ) -> locks.ReadBack:
        """How one slot compares. With `refresh`, the lock is asked and not only the cache."""
        slots = await self.lock_codes(lock, code)
        if slot not in slots:
            raise Refusal("SLOT_NOT_FOUND", f"The lock has {len(slots)} slots, and no slot {slot}.")
        if not refresh:
            return slots[slot]
        get = {"command_class": locks.USER_CODE_CLASS, "method_name": "get", "parameters": [slot]}
        command = effects.call_command(
            "zwave_js.invoke_cc_api", {"entity_id": self._lock(lock).name, **get}
        )
        silent = Refusal("TARGET_UNAVAILABLE", "The lock did not answer.")
        # Z-Wave JS answers just before it passes on the slot's status and then its code, so the
        # cache may still be old, or look masked. A second answer comes after both.
        for _ in range(2):
            await self._ask("lock codes", command, msgspec.Raw, silent)
        return await self.lock_code(lock, slot, code)

    async def lock_codes(self, lock: Name, code: Code | None = None) -> dict[int, locks.ReadBack]:
        """How every slot compares."""
        name = self._lock(lock).name
        command = effects.call_command("zwave_js.get_lock_usercode", {"entity_id": name})
        failed = Refusal("TARGET_UNAVAILABLE", f"The codes of {name} cannot be read.")
        read = await self._ask(
            "lock codes", {**command, "return_response": True}, wire.Slots, failed
        )
        if name not in read.response or self._lock(lock).name != name:
            raise failed
        return {number: locks.read_back(slot, code) for number, slot in read.response[name].items()}

    def _lock(self, written: str) -> Target:
        self._session()
        lock = self._host.provider.find(written)
        if lock is None or (lock.traits.kind, lock.traits.origin) != ("lock", "zwave_js"):
            raise Refusal("TARGET_NOT_FOUND", "Home Assistant has no such Z-Wave lock.")
        # What the cache holds of a dead node is no observation.
        if not (self._mirror.is_settled(lock) and self._mirror.observation(lock).available):
            raise Refusal("TARGET_UNAVAILABLE", f"{lock.name} is unavailable.")
        return lock

    def _admin_session(self, what: str) -> Session:
        session = self._session()
        if not session.is_admin:
            raise admin_required(what)
        return session

    async def _ask(self, what: str, command: dict[str, Any], shape: type[T], failed: Refusal) -> T:
        answer = await self._admin_session(what).socket.ask(command)
        if answer is None:
            raise disconnected()
        if not answer.success:
            raise admin_required(what) if effects.is_unauthorized(answer) else failed
        try:
            return msgspec.json.decode(answer.result, type=shape)
        except msgspec.DecodeError:
            raise failed from None
