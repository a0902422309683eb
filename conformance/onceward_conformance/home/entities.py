"""The virtual home's states, and its registries of entities, devices and areas.

Each change fires Home Assistant's events, in Home Assistant's order.
"""

import hashlib
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from typing import Any

Json = dict[str, Any]


class Entities:
    """The part of `VirtualHome` with which a test adds, changes and removes entities."""

    def __init__(self) -> None:
        self._states: dict[str, Json] = {}
        self._rows: dict[str, Json] = {}
        self._devices: dict[str, Json] = {}
        self._areas: dict[str, Json] = {}
        self._listeners: list[Callable[[str, Json], None]] = []
        self._added = 0

    def fire(self, event: str, data: Mapping[str, Any] | None = None) -> None:
        """Fire an event in the home."""
        for listener in tuple(self._listeners):
            listener(event, dict(data or {}))

    def state(self, entity_id: str) -> str | None:
        """An entity's state, such as `on`, or None if the home has no such entity."""
        return self._states.get(entity_id, {}).get("state")

    def add(
        self,
        entity_id: str,
        state: str = "off",
        attributes: Mapping[str, Any] | None = None,
        *,
        platform: str = "virtual",
        registered: bool = True,
        category: str | None = None,
        device: str | None = None,
        area: str | None = None,
        mac: str | None = None,
        model: str | None = None,
        **registry_fields: Any,
    ) -> str | None:
        """Add an entity and return its registry id. `device` and `area` are names.

        An entity that is added again under an old name is a different one, with a new id.
        """
        if entity_id in self._states:
            raise ValueError(f"the home already has {entity_id}")
        self._added += 1
        title = entity_id.partition(".")[2].replace("_", " ").capitalize()
        area_id = self._area(area) if area else None
        if registered:
            self._rows[entity_id] = {
                "id": _stable_id(f"{entity_id} {self._added}"),
                "entity_id": entity_id,
                "unique_id": entity_id,
                "platform": platform,
                "device_id": self._device(device, area_id, mac, model) if device else None,
                "area_id": None if device else area_id,
                "entity_category": category,
                "original_name": title,
                **dict.fromkeys(("name", "disabled_by", "hidden_by", "translation_key")),
                "options": {},
                **registry_fields,
            }
            self.fire("entity_registry_updated", {"action": "create", "entity_id": entity_id})
        self._write(entity_id, state, {"friendly_name": title, **(attributes or {})})
        return self._rows[entity_id]["id"] if registered else None

    def set_state(self, entity_id: str, state: str, /, **attributes: Any) -> None:
        """Set a state, and any attributes that are given. The others stay."""
        old = self._states.get(entity_id, {}).get("attributes", {})
        self._write(entity_id, state, {**old, **attributes})

    def rename(self, old: str, new: str) -> None:
        """Give an entity another entity id. Its registry id stays."""
        self._rows[new] = {**self._rows.pop(old), "entity_id": new}
        change = {"entity_id": new, "old_entity_id": old, "changes": {"entity_id": old}}
        self.fire("entity_registry_updated", {"action": "update", **change})
        last = self._erase(old)
        self._write(new, last["state"], last["attributes"])

    def remove(self, entity_id: str) -> None:
        """Delete an entity's state and its registry entry."""
        if self._rows.pop(entity_id, None):
            self.fire("entity_registry_updated", {"action": "remove", "entity_id": entity_id})
        self._erase(entity_id)

    def _write(self, entity_id: str, state: str, attributes: Json) -> None:
        old = self._states.get(entity_id)
        if old and (old["state"], old["attributes"]) == (state, attributes):
            return
        now = datetime.now(UTC).isoformat()
        self._states[entity_id] = new = {
            "entity_id": entity_id,
            "state": state,
            "attributes": attributes,
            "last_changed": old["last_changed"] if old and old["state"] == state else now,
            "last_updated": now,
        }
        self.fire("state_changed", {"entity_id": entity_id, "old_state": old, "new_state": new})

    def _erase(self, entity_id: str) -> Json:
        old = self._states.pop(entity_id)
        self.fire("state_changed", {"entity_id": entity_id, "old_state": old, "new_state": None})
        return old

    def _area(self, name: str) -> str:
        area_id = name.lower().replace(" ", "_")
        if area_id not in self._areas:
            self._areas[area_id] = {"area_id": area_id, "name": name}
            self.fire("area_registry_updated", {"action": "create", "area_id": area_id})
        return area_id

    def _device(self, name: str, area_id: str | None, mac: str | None, model: str | None) -> str:
        device_id = _stable_id(name)
        if device_id not in self._devices:
            self._devices[device_id] = {
                "id": device_id,
                "name": name,
                "area_id": area_id,
                "model": model,
                "connections": [["mac", mac.lower()]] if mac else [],
                "identifiers": [["virtual", name]],
                **dict.fromkeys(("name_by_user", "manufacturer", "sw_version", "hw_version")),
            }
            self.fire("device_registry_updated", {"action": "create", "device_id": device_id})
        return device_id


def _stable_id(seed: str) -> str:
    """The same in every home that is built the same way, so that a gateway's pins hold."""
    return hashlib.sha256(seed.encode()).hexdigest()[:32]
