"""The gateway's picture of one home.

Home Assistant takes calls only by entity id, and one entity can take another's id at once. So from
the first word of such a change until the registry has been read again, that name is unsettled and
takes no call.
"""

from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from onceward import AdapterHost, Observation, Target
from onceward_adapters.homeassistant import wire
from onceward_adapters.homeassistant.points import observation_of
from onceward_adapters.homeassistant.states import Seen, domain_of, keep
from onceward_adapters.homeassistant.topology import EVENTS, MQTT, Registries

_IDENTITY_FIELDS = frozenset({"entity_id", "platform", "entity_category", "disabled_by"})


class Mirror:
    """The targets and states of a home, kept across connections."""

    def __init__(self, host: AdapterHost) -> None:
        self.registries = Registries()
        self.targets: dict[str, Target] = {}
        self.states: dict[str, Seen] = {}
        self._host = host
        self._changing: set[str] = set()
        self._rereading: set[str] = set()

    def is_settled(self, target: Target) -> bool:
        """Whether its name, and the name of all that it reaches, still means what was checked."""
        if not (self._changing or self._rereading):
            return True
        reached = [target.name]
        for name in reached:
            if self._is_unsettled(name):
                return False
            if inner := self.targets.get(name):
                reached += (member for member in inner.members if member not in reached)
        return True

    def load_states(self, states: Iterable[wire.State]) -> None:
        """Replace every state with a fresh reading."""
        now_ms = self._host.clock.now_ms()
        self.states = {state.entity_id: keep(state, now_ms) for state in states}

    def note_entity_change(self, change: wire.EntityChange) -> None:
        """Unsettle the names that a registry change may give another meaning."""
        if change.action != "update" or not _IDENTITY_FIELDS.isdisjoint(change.changes):
            self._changing.update((change.entity_id, change.old_entity_id or change.entity_id))

    def note_config_change(self) -> None:
        """The household's unit may have changed, and with it what a temperature means."""
        self._changing.update(name for name in self.targets if domain_of(name) == "climate")

    def apply(self, change: wire.StateChange) -> bool:
        """Take in a new state. Returns whether the topology must be published again."""
        name = change.entity_id
        old = self.states.pop(name, None)
        new = keep(change.new_state, self._host.clock.now_ms()) if change.new_state else None
        if new:
            self.states[name] = new
        if not self._host.provider.ready:
            return True  # The registries in hand are those of an earlier connection.
        if "state_changed" in self._host.subscriptions:
            self._host.emit("state_changed", {**self.row(name), "old_state": old and old.state})
        before = self.targets.get(name)
        if before is None or self._is_unsettled(name) or not (new or before.id):
            return True
        now = self.registries.target(name, new, before)
        if (now.members, now.traits.device_class) != (before.members, before.traits.device_class):
            self._changing.add(name)
        if now.points == before.points:
            self._observe(before)
        return now != before

    def begin_reading(self) -> None:
        """Whatever was changing until now is settled by the reading that starts here."""
        self._rereading |= self._changing
        self._changing = set()

    def publish(self, registries: Registries) -> None:
        """Build the targets from these registries, and tell the gateway."""
        earlier = {target.id or name: target for name, target in self.targets.items()}
        ids = {name: row.id for name, row in registries.rows.items() if not row.disabled_by}
        self.registries = registries
        self.targets = {
            name: registries.target(name, self.states.get(name), earlier.get(ids.get(name, name)))
            for name in ids | self.states
        }
        self._rereading = set()
        self._host.set_topology(
            (*self.targets.values(), MQTT, EVENTS),
            {name: self.observation(target) for name, target in self.targets.items()},
        )

    def row(self, name: str) -> dict[str, Any]:
        """An entity as readers and subscribers get it."""
        seen = self.states.get(name)
        target = None if self._is_unsettled(name) else self.targets.get(name)
        return {
            "entity_id": name,
            "id": target and target.id,
            "platform": target.traits.origin if target else "",
            "title": target.title if target else name,
            "state": seen and seen.state,
            "changed_at_ms": seen.changed_at_ms if seen else self._host.clock.now_ms(),
            "attributes": dict(seen.attributes) if seen else {},
        }

    def observation(self, target: Target) -> Observation:
        """What is known of a target now."""
        seen = self.states.get(target.name)
        if seen is None:
            return Observation(available=False, observed_at_ms=self._host.clock.now_ms())
        if target.traits.kind == "lock" and target.device:
            # The lock of a dead Z-Wave node stays available, and calls to it are answered 200.
            node = self.states.get(self.registries.node_status.get(target.device.id, ""))
            if node:
                seen = replace(
                    seen,
                    available=seen.available and node.state != "dead",
                    updated_at_ms=max(seen.updated_at_ms, node.updated_at_ms),
                )
        return observation_of(target.points, seen)

    def _observe(self, target: Target) -> None:
        self._host.observe(target.name, self.observation(target))
        device_id = target.device and target.device.id
        if device_id and self.registries.node_status.get(device_id) == target.name:
            for lock in self.registries.locks.get(device_id, ()):
                self._host.observe(lock, self.observation(self.targets[lock]))

    def _is_unsettled(self, name: str) -> bool:
        return name in self._changing or name in self._rereading
