"""The actions that the virtual home offers: their data, and what each does to an entity."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from onceward_conformance.home.entities import Json


class ActionError(Exception):
    """An error in the WebSocket API's terms."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


@dataclass(frozen=True)
class Action:
    """What one Home Assistant action takes, whom it allows, and its effect."""

    becomes: Callable[[Json], tuple[str | None, Json]] | None = None
    """An entity's new state, unless that stays, and attributes, given the call's data."""
    required: Mapping[str, type | tuple[type, ...]] = field(default_factory=dict)
    optional: tuple[str, ...] = ()
    domain: str | None = ""
    """The domain of its targets: by default its own. None if it takes no target."""
    needs_admin: bool = False
    entity_fields: tuple[str, ...] = ()

    def validate(self, data: Json) -> None:
        allowed = {*self.required, *self.optional, *self.entity_fields, "entity_id"}
        if extra := set(data) - allowed:
            raise ActionError("invalid_format", f"extra keys not allowed @ data[{min(extra)!r}]")
        for name, kind in self.required.items():
            if not isinstance(data.get(name), kind):
                raise ActionError("invalid_format", f"invalid value @ data[{name!r}]")
        if self.domain is not None and not isinstance(data.get("entity_id"), str | list):
            raise ActionError("invalid_format", "must contain at least one of entity_id, ...")

    def describe(self, own_domain: str) -> Json:
        fields: Json = {name: {} for name in (*self.required, *self.optional)}
        fields |= {name: {"selector": {"entity": {}}} for name in self.entity_fields}
        if self.domain is None:
            return {"fields": fields}
        takes: Json = {"domain": [self.domain or own_domain]}
        if self.domain:
            takes["integration"] = own_domain
        return {"fields": fields, "target": {"entity": [takes]}}


def _state(state: str | None, **attributes: Any) -> Callable[[Json], tuple[str | None, Json]]:
    return lambda data: (state, {**attributes, **data})


def _position(data: Json) -> tuple[str, Json]:
    return "open" if data["position"] else "closed", {"current_position": data["position"]}


def _brightness(data: Json) -> tuple[str, Json]:
    if "brightness_pct" not in data:
        return "on", data
    level = round(255 * data["brightness_pct"] / 100)
    return "on" if level else "off", {"brightness": level or None}


def _speed(data: Json) -> tuple[str, Json]:
    return "on" if data["percentage"] else "off", data


_SLOT = {"code_slot": (int, str)}

ACTIONS = {
    **{
        f"{domain}.turn_{word}": Action(_state(word))
        for domain in ("light", "switch", "fan", "input_boolean", "script", "automation")
        for word in ("on", "off")
    },
    "light.turn_on": Action(_brightness, optional=("brightness", "brightness_pct", "transition")),
    "fan.set_percentage": Action(_speed, {"percentage": int}),
    "climate.set_temperature": Action(_state(None), {"temperature": (int, float)}),
    "cover.open_cover": Action(_state("open", current_position=100)),
    "cover.close_cover": Action(_state("closed", current_position=0)),
    "cover.stop_cover": Action(),
    "cover.set_cover_position": Action(_position, {"position": int}),
    "lock.lock": Action(_state("locked")),
    "lock.unlock": Action(_state("unlocked")),
    "button.press": Action(),
    "scene.turn_on": Action(),
    "update.install": Action(),
    "select.select_option": Action(lambda data: (data["option"], {}), {"option": str}),
    "input_text.set_value": Action(lambda data: (data["value"], {}), {"value": str}),
    "input_boolean.reload": Action(domain=None, needs_admin=True),
    "homeassistant.restart": Action(domain=None, needs_admin=True),
    "media_player.media_stop": Action(_state("idle")),
    "media_player.media_play": Action(_state("playing")),
    "media_player.media_pause": Action(_state("paused")),
    "media_player.volume_set": Action(_state(None), {"volume_level": (int, float)}),
    "media_player.join": Action(entity_fields=("group_members",)),
    "assist_satellite.announce": Action(optional=("message", "preannounce")),
    "mqtt.publish": Action(
        required={"topic": str},
        optional=("payload", "qos", "retain"),
        domain=None,
        needs_admin=True,
    ),
    "zwave_js.set_lock_usercode": Action(
        required={**_SLOT, "usercode": (int, str)}, domain="lock", needs_admin=True
    ),
    "zwave_js.clear_lock_usercode": Action(required=_SLOT, domain="lock", needs_admin=True),
    "zwave_js.get_lock_usercode": Action(optional=("code_slot",), domain="lock", needs_admin=True),
    "zwave_js.invoke_cc_api": Action(
        optional=("command_class", "method_name", "parameters"), domain=None, needs_admin=True
    ),
}


def descriptions() -> Json:
    """The answer to `get_services`."""
    described: Json = {}
    for name, action in ACTIONS.items():
        domain, _, service = name.partition(".")
        described.setdefault(domain, {})[service] = action.describe(domain)
    return described
