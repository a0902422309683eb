"""Carries out the calls that reach the virtual home, and misbehaves on request.

What a call does to the home. Every effect that arrives is counted, whatever becomes of it.

Underscored names are shared with this package's two APIs, and kept out of `VirtualHome`'s surface.
"""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, Literal, NamedTuple

import msgspec

from onceward_conformance.home.actions import ACTIONS, Action, ActionError
from onceward_conformance.home.entities import Entities, Json
from onceward_conformance.home.lock import Lock
from onceward_conformance.home.server import Cut


class Call(NamedTuple):
    """One effect that reached the home. `data` is the call's data without `entity_id`."""

    action: str
    entity_id: str | None
    data: Json


class Household(Entities):
    """The part of `VirtualHome` that acts on calls and counts them."""

    def __init__(self) -> None:
        super().__init__()
        self.token = "virtual-home-administrator-token"
        self.plain_token = "virtual-home-plain-user-token"
        self.calls: list[Call] = []
        """Every effect that arrived with a valid token. A fired event's action is `event.fire`."""
        self.failed_logins = 0
        """What a real installation counts towards banning an address."""
        self.starting = False
        """While true, the home answers but says that it is not running yet."""
        self.fault: Literal["stall", "cut", "error"] | None = None
        """What follows each effect: no answer until this changes, a cut connection, or an error."""
        self.on_call: Callable[[Call], Awaitable[object]] | None = None
        """Awaited after each effect, before its answer."""
        self._withheld: set[str] = set()
        """WebSocket commands that get no answer."""
        self.version = "2026.12.2"
        """The release that it claims to be, from the next connection on."""
        self._failing: set[str] = set()
        """WebSocket commands that get an error."""
        self.lock = Lock()
        """The slots of every lock of the platform `zwave_js`."""
        self._scripts: dict[str, Json] = {}

    def count(self, action: str | None = None, entity_id: str | None = None) -> int:
        """How many effects have arrived: all, or only those of this action or entity."""
        return sum(
            action in (None, call.action) and entity_id in (None, call.entity_id)
            for call in self.calls
        )

    def set_script(self, name: str, config: Mapping[str, Any]) -> None:
        """Add or replace `script.NAME`. It can be read, but running it does nothing."""
        entity_id = f"script.{name.removeprefix('script.')}"
        self._scripts[entity_id] = dict(config)
        if entity_id not in self._states:
            self.add(entity_id, platform="script")

    def press_keypad(self, slot: int, lock: str = "lock.node_2") -> None:
        """Someone unlocks with the code in this slot."""
        kind = {"command_class": 113, "type": 6, "event": 6, "label": "Access Control"}
        data = {"event_label": "Keypad unlock operation", "parameters": {"userId": slot}}
        self.fire(
            "zwave_js_notification", {"device_id": self._rows[lock]["device_id"], **kind, **data}
        )
        self.set_state(lock, "unlocked")

    def _render(self, template: str) -> str:
        from jinja2.sandbox import ImmutableSandboxedEnvironment  # Most homes never need it.

        def attribute(entity_id: str, name: str) -> Any:
            return self._states.get(entity_id, {}).get("attributes", {}).get(name)

        environment = ImmutableSandboxedEnvironment()
        environment.filters["to_json"] = lambda value: msgspec.json.encode(value).decode()
        try:
            rendered = environment.from_string(template).render(
                states=lambda entity_id: self._states.get(entity_id, {}).get("state", "unknown"),
                is_state=lambda entity_id, state: self.state(entity_id) == state,
                state_attr=attribute,
            )
        except Exception as error:
            raise ActionError("template_error", f"Error rendering template: {error}") from None
        return rendered.strip()

    async def _fire_for_client(self, event: str, data: Json) -> None:
        call = Call("event.fire", None, {"event": event, "data": data})
        self.calls.append(call)
        self.fire(event, data)
        await self._misbehave(call)

    async def _call_action(self, name: str, given: Json, *, is_admin: bool) -> Json | None:
        """Returns the action's response, if it has one."""
        data = {key: value for key, value in given.items() if key != "entity_id"}
        call = Call(name, given.get("entity_id"), data)
        is_read = name == "zwave_js.get_lock_usercode" or data.get("method_name") == "get"
        if not is_read:
            self.calls.append(call)
        action = ACTIONS.get(name)
        if action is None:
            raise ActionError("not_found", f"Service {name} not found.")
        action.validate(given)
        if action.needs_admin and not is_admin:
            raise ActionError("home_assistant_error", "Unauthorized")
        reached = self._reached(name, action, given.get("entity_id", []))
        if is_read:
            slots = {str(slot + 1): self.lock._read(slot + 1) for slot in range(self.lock.slots)}
            return dict.fromkeys(reached, slots)
        for entity_id in reached:
            self._act(name, action, entity_id, data)
        await self._misbehave(call)
        return None

    def _reached(self, name: str, action: Action, written: str | list[str]) -> list[str]:
        """Like the real one, it takes `all` and lists, and skips what is missing or unavailable."""
        if action.domain is None:
            return []
        own_domain = name.partition(".")[0]
        names = written if isinstance(written, list) else written.lower().split(",")
        names = list(self._states) if names == ["all"] else [str(each).strip() for each in names]
        for each in names:
            members = self._states.get(each, {}).get("attributes", {}).get("entity_id", ())
            names += [member for member in members if member not in names]
        return [
            each
            for each in names
            if each.startswith(f"{action.domain or own_domain}.")
            and self.state(each) not in (None, "unavailable")
            and (not action.domain or self._rows.get(each, {}).get("platform") == own_domain)
        ]

    def _act(self, name: str, action: Action, entity_id: str, data: Json) -> None:
        if "option" in data:
            if data["option"] not in self._states[entity_id]["attributes"].get("options", ()):
                raise ActionError("service_validation_error", "Option is not valid")
        elif "code_slot" in data:
            slot = int(data["code_slot"]) if str(data["code_slot"]).isdecimal() else 0
            if not 1 <= slot <= self.lock.slots:
                raise ActionError("home_assistant_error", f"Code slot {slot} not found")
            if name == "zwave_js.set_lock_usercode":
                self.lock._set(slot, str(data["usercode"]))
            else:
                self.lock._clear(slot)
        if action.becomes:
            state, attributes = action.becomes(data)
            self.set_state(entity_id, state or self._states[entity_id]["state"], **attributes)

    async def _misbehave(self, call: Call) -> None:
        if self.on_call:
            await self.on_call(call)
        while self.fault == "stall":
            await asyncio.sleep(0.01)
        if self.fault == "cut":
            raise Cut
        if self.fault == "error":
            raise ActionError("home_assistant_error", f"The device did not take {call.data}")
