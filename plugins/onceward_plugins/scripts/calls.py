"""Home Assistant's script syntax, reduced to a list of calls with at most one entity each.

A call means what Home Assistant would make of it. Whatever cannot be reduced stays in the list as
`Unread`, so nothing that would run is ever skipped.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from onceward import Refusal
from onceward_plugins.scripts import fields
from onceward_plugins.scripts.document import Ineligible, child, is_null, quoted

_SCRIPT_LABELS = ("alias", "description", "icon", "mode", "max", "max_exceeded", "trace")
_INPUTS = ("fields", "variables")
_OF_ANY_STEP = ("alias", "note", "enabled", "continue_on_error", "metadata")
_ACTIONS = ("action", "service", "service_template")
_DATA = ("data", "data_template")
_OF_A_DEVICE_ACTION = ("device_id", "domain", "type", "entity_id")
_COLLECTIONS = ("area_id", "device_id", "floor_id", "label_id", "exclude")
_OF_ANY_DOMAIN = ("homeassistant.turn_on", "homeassistant.turn_off")
_BY_DEVICE_ACTION = {
    "cover.open": "cover.open_cover",
    "cover.close": "cover.close_cover",
    "cover.set_position": "cover.set_cover_position",
}
"""The device actions whose `type` is not the name of the action that they call."""

_NO_INPUT = "Callers give no input, so a script has no fields or variables. Write the values in."
_WHY_NOT = {
    key: reason
    for keys, reason in {
        _INPUTS: _NO_INPUT,
        ("use_blueprint",): "A blueprint holds the steps elsewhere. Write them in the script.",
        ("trigger", "triggers", "actions"): "This is an automation. A script has a `sequence`.",
        ("delay", "wait_template", "wait_for_trigger"): "A run never waits between its steps.",
        ("condition", "conditions", "and", "or", "not", "if", "choose", "stop"): (
            "Every approved step is sent at each run, so none can hang on a condition."
        ),
        ("repeat",): "Each approved step is sent once, so there are no loops.",
        ("parallel",): "Steps are sent one at a time. List them in the `sequence`.",
        ("scene",): "Scenes are excluded for good, since one can be changed to do anything.",
        ("event",): "An event can start any automation, and those are excluded for good.",
        ("response_variable", "set_conversation_response"): "A run passes on no answer.",
        _COLLECTIONS: (
            "What this covers can change while the script does not. Name entities, with "
            "`entity_id`."
        ),
    }.items()
    for key in keys
}


class Written(NamedTuple):
    """A value, and its path in the script."""

    value: Any
    path: str


@dataclass(frozen=True, repr=False)
class Call:
    """One action on one entity, or on none."""

    path: str
    alias: str
    action: Written
    entity: Written
    """An entity id, `#` and a registry id, or None."""
    data: Mapping[str, Written]


@dataclass(frozen=True, repr=False)
class Unread:
    """What stands in a script where no step could be read."""

    label: str
    problem: Refusal


def calls_of(script: Any) -> list[Call | Unread]:
    """In the order of a run. Raises `Ineligible` if the script has no steps to speak of."""
    if is_null(script):
        raise Ineligible("", "The file is empty.")
    if isinstance(script, list):
        raise Ineligible("", "This is a list. A script has `sequence:` above its steps.")
    if not isinstance(script, dict):
        raise Ineligible("", "A script is a mapping with a `sequence` of steps.")
    strays = [
        Unread(quoted(key), _not_allowed("", key, "A script has a `sequence` at its top."))
        for key, value in script.items()
        if key not in (*_SCRIPT_LABELS, "sequence") and not (key in _INPUTS and value == {})
    ]
    if strays and "sequence" not in script:
        raise strays[0].problem
    return [*strays, *_sequence(script.get("sequence"), "sequence")]


def _sequence(steps: Any, path: str) -> Iterator[Call | Unread]:
    if isinstance(steps, list):
        listed = [Written(step, f"{path}[{index}]") for index, step in enumerate(steps)]
    else:
        listed = [] if is_null(steps) else [Written(steps, path)]
    for step, place in listed:
        try:
            yield from _step(_mapping(step, place), place)
        except Ineligible as error:
            yield Unread(_label(step), error)


def _step(step: dict[str, Any], path: str) -> list[Call | Unread]:
    if not _flag(step, "enabled", path, default=True):
        return []
    if _flag(step, "continue_on_error", path, default=False):
        raise Ineligible(
            f"{path}.continue_on_error", "A run stops at the first step that is not accepted."
        )
    alias = step["alias"] if isinstance(step.get("alias"), str) else ""
    rest = _placed({key: step[key] for key in step if key not in _OF_ANY_STEP}, path)
    if list(rest) == ["sequence"]:
        return [*_sequence(*rest["sequence"])]
    is_of_device = {*_OF_A_DEVICE_ACTION} <= {*rest}
    action, entities, data = _device_action(rest) if is_of_device else _action(rest, path)
    return [
        Call(path, alias, _for_entity(action, entity), Written(entity, entities.path), data)
        for entity in _entities(*entities)
    ]


_Parts = tuple[Written, Written, dict[str, Written]]
"""A step's action, its entities and its data."""


def _action(step: dict[str, Written], path: str) -> _Parts:
    for key in step:
        if key not in (*_ACTIONS, *_DATA, "target", "entity_id"):
            raise _not_allowed(path, key, "A step has an `action`, a `target` and `data`.")
    actions = [step[key] for key in _ACTIONS if key in step]
    if len(actions) != 1:
        raise Ineligible(path, "A step has either `action` or `service`.")
    data = _within(step, "data") | _within(step, "data_template")
    target = _within(step, "target")
    for key, (value, place) in (*target.items(), *data.items()):
        if key in _COLLECTIONS and value != []:
            raise Ineligible(place, _WHY_NOT[key])
    for key in target.keys() - {"entity_id", *_COLLECTIONS}:
        raise Ineligible(target[key].path, "A target has only `entity_id`.")
    # Where there are several, Home Assistant takes the first of these.
    given = [each["entity_id"] for each in (step, target, data) if "entity_id" in each]
    entities = given[0] if given else Written(None, f"{path}.target.entity_id")
    data = {key: data[key] for key in data if key not in ("entity_id", *_COLLECTIONS)}
    return _name(actions[0]), entities, data


def _device_action(step: dict[str, Written]) -> _Parts:
    """The editor's other way to write `DOMAIN.TYPE`. It names its entity as well as its device."""
    for value, path in step.values():
        if fields.has_template(value):
            raise Ineligible(path, "Home Assistant renders no template in a device action.")
    domain, kind = _name(step["domain"]), _name(step["type"])
    data = {key: step[key] for key in step if key not in _OF_A_DEVICE_ACTION}
    action = f"{domain.value}.{kind.value}"
    return Written(_BY_DEVICE_ACTION.get(action, action), kind.path), step["entity_id"], data


def _name(action: Written) -> Written:
    if not isinstance(action.value, str) or fields.has_template(action.value):
        raise Ineligible(action.path, "The action must be a fixed name, not a template.")
    return Written(action.value.lower(), action.path)


def _for_entity(action: Written, entity: str | None) -> Written:
    if action.value not in _OF_ANY_DOMAIN or not entity or entity.startswith("#"):
        return action
    return Written(action.value.replace("homeassistant", entity.partition(".")[0]), action.path)


def _entities(written: Any, path: str) -> list[str] | list[None]:
    if is_null(written) or written == []:
        return [None]
    if fields.has_template(written):
        raise Ineligible(path, "The target is fixed by the approval, so it cannot be a template.")
    names = written.split(",") if isinstance(written, str) else written
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise Ineligible(path, "This must be an entity id, or a list of them.")
    return list(dict.fromkeys(_entity(name.strip().lower(), path) for name in names))


def _entity(name: str, path: str) -> str:
    if name == "all":
        raise Ineligible(path, "`all` can grow while the script does not change. Name entities.")
    if re.fullmatch(r"[0-9a-f]{32}", name):
        return f"#{name}"
    if not re.fullmatch(r"[a-z_]{1,64}\.[a-z0-9_]{1,190}", name):
        raise Ineligible(path, "This must be an entity id, such as light.hall.")
    return name


def _flag(step: dict[str, Any], key: str, path: str, *, default: bool) -> bool:
    value = fields.as_boolean(step.get(key, default))
    if not isinstance(value, bool):
        reason = "This is fixed by the approval, so it must be true or false, not a template."
        raise Ineligible(child(path, key), reason)
    return value


def _within(step: dict[str, Written], key: str) -> dict[str, Written]:
    return _placed(_mapping(*step[key]), step[key].path) if key in step else {}


def _placed(mapping: dict[str, Any], path: str) -> dict[str, Written]:
    return {key: Written(value, child(path, key)) for key, value in mapping.items()}


def _mapping(value: Any, path: str) -> dict[str, Any]:
    if is_null(value):
        return {}
    if not isinstance(value, dict):
        raise Ineligible(path, "This must be a mapping of keys to values, not a template or list.")
    return value


def _not_allowed(path: str, key: str, otherwise: str) -> Ineligible:
    reason = _WHY_NOT.get(key, f"This key is not allowed. {otherwise}")
    return Ineligible(child(path, key), reason)


def _label(step: Any) -> str:
    """Its action, or else the key that says what kind of step it is."""
    keys = [key for key in step if key not in _OF_ANY_STEP] if isinstance(step, dict) else []
    actions = [str(step[key]) for key in keys if key in _ACTIONS]
    names = [each for each in actions if re.fullmatch(r"\w+\.\w+", each)]
    return quoted(next(iter(names + keys), "a step"))
