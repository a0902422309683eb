"""Which actions take an entity as their target.

One that is not known to is never called.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec
from msgspec import Struct

from onceward import Operation, Traits
from onceward_adapters.homeassistant import wire

_ADDRESS_SELECTORS = frozenset(
    {"entity", "device", "area", "floor", "label", "target", "config_entry", "addon", "app"}
    | {"action", "condition", "trigger", "template"}
)

_POWER = "turn_on turn_off toggle"
_SELECT = "select_option select_first select_last select_next select_previous"
_STANDARD = {
    "alarm_control_panel": "alarm_arm_away alarm_arm_home alarm_arm_night alarm_arm_vacation "
    "alarm_disarm alarm_trigger",
    "assist_satellite": "announce start_conversation",
    "button": "press",
    "climate": f"{_POWER} set_temperature set_humidity set_hvac_mode set_fan_mode set_preset_mode "
    "set_swing_mode set_swing_horizontal_mode",
    "cover": "open_cover close_cover stop_cover toggle set_cover_position open_cover_tilt "
    "close_cover_tilt stop_cover_tilt toggle_cover_tilt set_cover_tilt_position",
    "fan": f"{_POWER} set_percentage set_preset_mode set_direction oscillate increase_speed "
    "decrease_speed",
    "humidifier": f"{_POWER} set_mode set_humidity",
    "input_boolean": _POWER,
    "input_button": "press",
    "input_number": "set_value increment decrement",
    "input_select": _SELECT,
    "input_text": "set_value",
    "lawn_mower": "start_mowing pause dock",
    "light": _POWER,
    "lock": "lock unlock open",
    "media_player": f"{_POWER} media_play media_pause media_play_pause media_stop media_seek "
    "media_next_track media_previous_track volume_up volume_down volume_set volume_mute "
    "select_source select_sound_mode shuffle_set repeat_set",
    "notify": "send_message",
    "number": "set_value",
    "remote": _POWER,
    "select": _SELECT,
    "siren": _POWER,
    "switch": _POWER,
    "text": "set_value",
    "vacuum": "start pause stop return_to_base locate clean_spot set_fan_speed",
    "valve": "open_valve close_valve stop_valve toggle set_valve_position",
    "water_heater": "turn_on turn_off set_temperature set_operation_mode set_away_mode",
}

SLOT_FIELDS: Mapping[str, tuple[str, ...]] = {
    "zwave_js.set_lock_usercode": ("code_slot",),
    "zwave_js.clear_lock_usercode": ("code_slot",),
    "zwave_js.set_user": ("user_id", "credential_slot"),
    "zwave_js.set_credential": ("user_id", "credential_slot"),
    "zwave_js.delete_user": ("user_id",),
    "zwave_js.delete_credential": ("user_id", "credential_slot"),
    "zwave_js.delete_all_credentials": ("user_id",),
    "matter.set_lock_credential": ("credential_index",),
    "matter.clear_lock_credential": ("credential_index",),
    "matter.clear_lock_user": ("user_index",),
}
"""The actions that write a lock's codes, each with the fields that say where."""

RESPONDING = frozenset(
    {"zwave_js.set_user", "zwave_js.set_credential", "matter.set_lock_credential"}
)
"""The effects that Home Assistant refuses unless their response is asked for."""


class EntityAction(Struct, frozen=True):
    """An action that Home Assistant describes as taking an entity target."""

    takes: tuple[tuple[tuple[str, ...], str | None], ...] = ()
    """Each is some domains and an integration, where empty means any."""
    address_fields: frozenset[str] = frozenset()
    """Its fields that name something else, or hold something to run."""

    def applies_to(self, traits: Traits) -> bool:
        """Whether the action takes an entity of this domain and integration."""
        return not self.takes or any(
            (not domains or traits.kind in domains) and integration in (None, traits.origin)
            for domains, integration in self.takes
        )


STANDARD_ACTIONS: Mapping[str, EntityAction] = {
    f"{domain}.{name}": EntityAction()
    for domain, names in _STANDARD.items()
    for name in names.split()
} | {name: EntityAction(takes=((("lock",), name.partition(".")[0]),)) for name in SLOT_FIELDS}
"""Known without asking. One integration that fails to import takes all descriptions with it."""


def slots_named(operation: Operation) -> list[int]:
    """The slots and users that an operation writes. What is not a whole number counts as 0."""
    fields = SLOT_FIELDS.get(operation.name, ())
    written = [str(operation.data[field]) for field in fields if field in operation.data]
    return [int(each) if re.fullmatch(r"[0-9]{1,9}", each) else 0 for each in written]


def entity_actions(described: Mapping[str, Mapping[str, msgspec.Raw]]) -> dict[str, EntityAction]:
    """The standard actions, and the described ones that take an entity."""
    found = dict(STANDARD_ACTIONS)
    for domain, actions in described.items():
        for name, raw in actions.items():
            try:
                description = msgspec.json.decode(raw, type=wire.Description)
            except msgspec.ValidationError:
                continue
            target = description.target
            if target is not None and (not target or "entity" in target):
                found[f"{domain}.{name}"] = EntityAction(
                    tuple(
                        (tuple(_listed(each.get("domain"))), each.get("integration"))
                        for each in _listed(target.get("entity"))
                        if isinstance(each, dict)
                    ),
                    frozenset(_address_fields(description.fields)),
                )
    return found


def _address_fields(fields: Mapping[str, wire.Field | None]) -> Iterator[str]:
    for name, field in fields.items():
        if field:
            if not _ADDRESS_SELECTORS.isdisjoint(field.selector or ()):
                yield name
            yield from _address_fields(field.fields)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []
