"""One connection's life: wait until Home Assistant runs, read the whole home, then follow it."""

import time
from collections.abc import Callable, Mapping
from typing import Any, NoReturn, TypeVar

import anyio
import msgspec

from onceward import AdapterHost, Operation, Outcome, Stage, Target
from onceward_adapters.homeassistant import actions, effects, matter_events, wire, zwave_events
from onceward_adapters.homeassistant.mirror import Mirror
from onceward_adapters.homeassistant.rest import Rest
from onceward_adapters.homeassistant.topology import Registries
from onceward_adapters.homeassistant.websocket import LinkError, WebSocket, unreadable

T = TypeVar("T")

_ANSWER_S = 60
_STARTING_POLL_S = 0.5
_MIN_PAUSE_S = 0.02

_STALE_AFTER = {
    "entity_registry_updated": "entities",
    "device_registry_updated": "devices",
    "area_registry_updated": "areas",
    "service_registered": "actions",
    "service_removed": "actions",
    "core_config_updated": "config",
}

_decode_change = msgspec.json.Decoder(wire.StateChange).decode


class Session:
    """One connection to Home Assistant, over both transports."""

    def __init__(
        self, host: AdapterHost, mirror: Mirror, socket: WebSocket, rest: Rest, transport: str
    ) -> None:
        self.socket = socket
        self.rest = rest
        self.uses_rest = transport == "rest"
        self.rest_was_refused = False
        """Each 401 counts towards a ban, and a refusal on the WebSocket does not."""
        self.is_admin = False
        self.config = wire.Config()
        self.actions: Mapping[str, actions.EntityAction] = actions.STANDARD_ACTIONS
        self._host = host
        self._mirror = mirror
        self._permitted: set[str] = set()
        self._trying = False
        self._devices: list[wire.DeviceRow] = []
        self._areas: list[wire.AreaRow] = []
        self._stale = {"entities", "devices", "areas", "actions"}
        self._changed = anyio.Event()

    async def invoke(self, target: Target, operation: Operation) -> Outcome:
        """Send an operation once, on the transport that risks no ban."""
        if not self._mirror.is_settled(target):
            detail = f"{target.name} is being changed in Home Assistant."
            return Outcome.not_sent(detail, "TARGET_REPLACED")
        # A plain user may be refused, and a burst of 401s is a ban: try one call at a time.
        is_trial = not self.is_admin and operation.name not in self._permitted
        if not self.uses_rest or self.rest_was_refused or (is_trial and self._trying):
            return await effects.over_websocket(self.socket, target, operation)
        self._trying |= is_trial
        try:
            outcome = await effects.over_rest(self.rest, target, operation)
        finally:
            self._trying &= not is_trial
        self.rest_was_refused |= effects.lacked_a_right(outcome)
        if outcome.stage is Stage.PROVIDER_ACCEPTED:
            self._permitted.add(operation.name)
        return outcome

    def lacks(self, action: str) -> bool:
        """Whether Home Assistant has listed its actions, and this one is not among them."""
        return self.actions is not actions.STANDARD_ACTIONS and action not in self.actions

    async def load(self) -> None:
        """Subscribe, then read the whole home."""
        await self._try({"type": "supported_features", "features": {"coalesce_messages": 1}})
        await self._wait_until_running()
        self.is_admin = (await self._get("auth/current_user", wire.User)).is_admin
        # Subscribe first, so that nothing falls between a reading and the changes after it.
        events = ["state_changed", *_STALE_AFTER]
        if self.is_admin and "lock_event" in self._host.subscriptions:
            events.append(zwave_events.NOTIFICATION)
        for event in events:
            await self._require({"type": "subscribe_events", "event_type": event})
        await self._require({"type": "get_states"}, self._load_states)
        await self._refresh()

    async def follow(self) -> NoReturn:
        """Read the registries again whenever they change."""
        while True:
            await self._changed.wait()
            started = time.process_time()
            await self._refresh()
            # A storm of changes gets at most a fifth of the processor, however large the home.
            await anyio.sleep(min(5, max(_MIN_PAUSE_S, 4 * (time.process_time() - started))))

    def on_event(self, event: wire.Event) -> None:
        """Take in one event, in the order of arrival."""
        kind = event.event_type
        if kind == "state_changed":
            change = _decode_change(event.data)
            target = self._mirror.targets.get(change.entity_id)
            if target and (used := matter_events.lock_event(target, event.data)):
                self._host.emit("lock_event", used)
            if not self._mirror.apply(change):
                return
        elif kind == zwave_events.NOTIFICATION:
            self._on_notification(msgspec.json.decode(event.data, type=wire.Notification))
            return
        elif kind in _STALE_AFTER:
            self._stale.add(_STALE_AFTER[kind])
            if kind == "entity_registry_updated":
                entity = msgspec.json.decode(event.data, type=wire.EntityChange)
                self._mirror.note_entity_change(entity)
            elif kind == "core_config_updated":
                self._mirror.note_config_change()
        self._changed.set()

    def _on_notification(self, notification: wire.Notification) -> None:
        event = zwave_events.lock_event(notification)
        registries = self._mirror.registries
        names = registries.locks.get(str(notification.device_id))
        if event and names:
            lock = {"lock": names[0], "lock_id": registries.rows[names[0]].id}
            self._host.emit("lock_event", {**lock, **event, "at_ms": self._host.clock.now_ms()})

    def _load_states(self, answer: wire.Message) -> None:
        self._mirror.load_states(msgspec.json.decode(answer.result, type=list[wire.State]))

    async def _wait_until_running(self) -> None:
        # While it starts, it answers 200 for entities that are not there yet.
        while (config := await self._get("get_config", wire.Config)).state != "RUNNING":
            self._host.set_status(False, "Home Assistant is starting or stopping.")
            await anyio.sleep(_STARTING_POLL_S)
        self.config = config

    async def _refresh(self) -> None:
        stale, self._stale, self._changed = self._stale, set(), anyio.Event()
        self._mirror.begin_reading()
        registries = self._mirror.registries
        if "config" in stale:
            self.config = await self._get("get_config", wire.Config)
        if "actions" in stale:
            await self._read_actions()
        if "areas" in stale:
            self._areas = await self._get("config/area_registry/list", list[wire.AreaRow])
        if "devices" in stale:
            self._devices = await self._get("config/device_registry/list", list[wire.DeviceRow])
        if stale - {"actions"}:
            entities = (
                await self._get("config/entity_registry/list", list[wire.EntityRow])
                if "entities" in stale
                else registries.rows.values()
            )
            degrees = self.config.unit_system.temperature
            registries = Registries(entities, self._devices, self._areas, degrees)
        self._mirror.publish(registries)

    async def _read_actions(self) -> None:
        answer = await self._try({"type": "get_services"})
        if answer.success:
            described = _decoded(answer, dict[str, dict[str, msgspec.Raw]])
            self.actions = actions.entity_actions(described)

    async def _get(self, command: str, shape: type[T]) -> T:
        return _decoded(await self._require({"type": command}), shape)

    async def _require(
        self, command: dict[str, Any], at_once: Callable[[wire.Message], None] | None = None
    ) -> wire.Message:
        answer = await self._try(command, at_once)
        if not answer.success:
            raise LinkError(f"Home Assistant refused {command['type']}. Its own log says why.")
        return answer

    async def _try(
        self, command: dict[str, Any], at_once: Callable[[wire.Message], None] | None = None
    ) -> wire.Message:
        with anyio.move_on_after(_ANSWER_S):
            if answer := await self.socket.ask(command, at_once):
                return answer
            # The connection has ended. Its listener is about to say why, and to cancel this.
            await anyio.sleep_forever()
        raise LinkError(f"Home Assistant did not answer {command['type']} in {_ANSWER_S} s.")


def _decoded(answer: wire.Message, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(answer.result, type=shape)
    except msgspec.DecodeError as error:
        raise unreadable(error) from None
