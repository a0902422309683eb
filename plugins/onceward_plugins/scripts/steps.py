"""Turns a parsed script into steps, each of one capability on one target.

A script is eligible only if all of it is understood. Nothing unknown is ever skipped.
"""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import msgspec
from msgspec.inspect import Metadata, StrType, type_info
from msgspec.structs import FieldInfo

from onceward import Capability, Refusal, Step, Traits
from onceward_plugins.scripts import fields
from onceward_plugins.scripts.document import Bare, Document, Ineligible, child, quoted

MAX_STEPS = 64

_SCRIPT_KEYS = ("alias", "description", "icon", "mode", "max", "max_exceeded", "trace", "sequence")
_STEP_KEYS = ("alias", "action", "service", "target", "data", "metadata")
_EXCLUDED = re.compile(
    r"(script|automation|shell_command|python_script|pyscript|command_line|rest_command|hassio"
    r"|backup|update|auth|config)\..*|.*\.(reload|restart)(_.*)?"
)

TraitsOf = Callable[[str], Traits]
"""Of the target with a name. It raises `Refusal` if that is out of reach, so ask only at need."""
_Meaning = tuple[Capability[Any], Step]


@dataclass(frozen=True, repr=False)
class ScriptStep:
    """One step, with its secrets in clear. It is never stored."""

    capability: Capability[Any]
    spelling: Step
    alias: str
    target: str
    """A name within the adapter."""
    fixed: Mapping[str, Any]
    """Every argument that is not a template, defaults included."""
    templates: Mapping[str, str]
    converts: Mapping[str, fields.Convert]
    """The spelling's conversions, for this target."""

    def argument(self, name: str) -> FieldInfo:
        arguments = msgspec.structs.fields(self.capability.arguments)
        return next(each for each in arguments if each.encode_name == name)

    def takes_text(self, name: str) -> bool:
        kind = type_info(self.argument(name).type)
        return isinstance(kind.type if isinstance(kind, Metadata) else kind, StrType)


def steps_of(
    document: Document, capabilities: Iterable[Capability[Any]], traits_of: TraitsOf
) -> list[ScriptStep]:
    """Raises `Ineligible`, or whatever `traits_of` does."""
    known = [(each, spelling) for each in capabilities for spelling in each.steps]
    try:
        return [
            _step(step, f"sequence[{index}]", known, traits_of)
            for index, step in enumerate(_sequence(document.content))
        ]
    except Ineligible as error:
        raise located(error, document) from None


def located(error: Ineligible, document: Document) -> Ineligible:
    """The same, with the line of its path or of the nearest thing that holds it."""
    holders = [path for path in document.lines if path and error.path.startswith(path)]
    line = document.lines[max(holders, key=len)] if holders else None
    return Ineligible(error.path, error.reason, line)


def _sequence(script: Any) -> list[Any]:
    if script is None:
        raise Ineligible("", "The file is empty.")
    if not isinstance(script, dict):
        raise Ineligible("", "A script is a mapping with a `sequence` of steps.")
    _only(
        script,
        _SCRIPT_KEYS,
        "",
        "A file is one script, with `sequence` at its top. It takes no fields, variables or "
        "blueprint, since callers give no input.",
    )
    sequence = script.get("sequence")
    if not isinstance(sequence, list) or not 1 <= len(sequence) <= MAX_STEPS:
        raise Ineligible("sequence", f"This must be a list of 1 to {MAX_STEPS} steps.")
    return sequence


def _step(step: Any, path: str, known: list[_Meaning], traits_of: TraitsOf) -> ScriptStep:
    step = _mapping(step, path)
    _only(
        step,
        _STEP_KEYS,
        path,
        "A step is one action with its `target` and `data`. Conditions, loops, waits and delays "
        "cannot be approved.",
    )
    if _mapping(step.get("metadata"), f"{path}.metadata"):
        raise Ineligible(f"{path}.metadata", "This must be empty.")
    found = _for_action(step, path, known)
    data = _mapping(step.get("data"), f"{path}.data")
    found = _for_data(found, data)
    target = _target(step.get("target"), f"{path}.target", *found[0])
    if len(found) > 1:
        found = _for_target(found, traits_of(target))
    if len(found) > 1:
        rivals = " and ".join(each.id for each, _ in found)
        raise Ineligible(
            child(path, "action" if "action" in step else "service"),
            f"{rivals} both claim {found[0][1].action}. Disable one's plugin.",
        )
    capability, spelling = found[0]
    converts = {
        name: fields.converter(convert, traits_of(target))
        for name, convert in spelling.converts.items()
    }
    fixed, templates = _arguments(data, f"{path}.data", capability, spelling, converts)
    alias = step["alias"] if isinstance(step.get("alias"), str) else ""
    return ScriptStep(capability, spelling, alias, target, fixed, templates, converts)


def _for_action(step: dict[str, Any], path: str, known: list[_Meaning]) -> list[_Meaning]:
    keys = [key for key in ("action", "service") if key in step]
    if len(keys) != 1:
        raise Ineligible(path, "A step has either `action` or `service`.")
    action, path = step[keys[0]], f"{path}.{keys[0]}"
    if not isinstance(action, str) or fields.has_template(action):
        raise Ineligible(path, "The action must be a fixed name, not a template.")
    if _EXCLUDED.fullmatch(action):
        raise Ineligible(path, f"{quoted(action)} is excluded for good, and no setting lifts that.")
    found = [(each, spelling) for each, spelling in known if spelling.action == action]
    if not found:
        actions = ", ".join(sorted({spelling.action for _, spelling in known}))
        raise Ineligible(path, f"No capability covers {quoted(action)}. Steps can be: {actions}.")
    return found


def _for_data(found: list[_Meaning], data: Collection[str]) -> list[_Meaning]:
    """Those that take these keys, or else the one that takes most, to say what is wrong."""

    def takes(capability: Capability[Any], spelling: Step) -> bool:
        written = _written(capability, spelling)
        required = {key for key, argument in written.items() if argument.required}
        return required <= {*data} <= {*written, *spelling.tolerates}

    fitting = [each for each in found if takes(*each)]
    return fitting or [max(found, key=lambda each: len(_written(*each)))]


def _for_target(found: list[_Meaning], traits: Traits) -> list[_Meaning]:
    """Those that take this target, or else the first, whose refusal the reading will give."""

    def takes(capability: Capability[Any]) -> bool:
        try:
            capability.check_fit(traits)
        except Refusal:
            return False
        return True

    return [each for each in found if takes(each[0])] or found[:1]


def _written(capability: Capability[Any], spelling: Step) -> dict[str, FieldInfo]:
    """The arguments that a step gives, by data key."""
    return {
        spelling.keys.get(item.encode_name, item.encode_name): item
        for item in msgspec.structs.fields(capability.arguments)
        if item.encode_name not in spelling.implies
    }


def _target(written: Any, path: str, capability: Capability[Any], spelling: Step) -> str:
    target = _mapping(written, path)
    if spelling.target:
        if target:
            raise Ineligible(path, f"{spelling.action} takes no target.")
        return spelling.target
    _only(target, ("entity_id",), path, "Name one entity, with `entity_id`.")
    entity, path = target.get("entity_id"), f"{path}.entity_id"
    if isinstance(entity, list) and len(entity) == 1:
        entity = entity[0]
    if not (isinstance(entity, str) and re.fullmatch(r"[a-z_]{1,64}\.[a-z0-9_]{1,190}", entity)):
        raise Ineligible(
            path, "This must be one entity id, not a template. Give each entity a step of its own."
        )
    # Home Assistant ignores `light.turn_on` for a switch, though power applies to both.
    domain = spelling.action.partition(".")[0]
    kinds = (domain,) if domain in capability.kinds else capability.kinds
    if entity.partition(".")[0] not in kinds:
        raise Ineligible(path, f"{spelling.action} applies only to a {' or '.join(kinds)}.")
    return entity


def _arguments(
    written: dict[str, Any],
    path: str,
    capability: Capability[Any],
    spelling: Step,
    converts: Mapping[str, fields.Convert],
) -> tuple[dict[str, Any], dict[str, str]]:
    data = dict(written)
    for key, values in spelling.tolerates.items():
        if key in data and not fields.is_among(data.pop(key), values):
            choices = " or ".join(msgspec.json.encode(value).decode() for value in values)
            raise Ineligible(child(path, key), f"Leave this out, or make it {choices}.")
    arguments = _written(capability, spelling)
    takes = ", ".join(arguments) or "no data"
    _only(data, arguments, path, f"{spelling.action} takes {takes}. An entity goes in `target`.")
    fixed, templates = dict(spelling.implies), {}
    for key, argument in arguments.items():
        name, inner = argument.encode_name, child(path, key)
        if key not in data:
            fixed[name] = fields.default(argument, inner)
        elif not fields.has_template(data[key]):
            is_text = name in spelling.free_text
            fixed[name] = fields.literal(data[key], argument, is_text, inner, converts.get(name))
        else:
            templates[name] = fields.template(data[key], name in spelling.templated, inner)
    return fixed, templates


def _mapping(value: Any, path: str) -> dict[str, Any]:
    if (value.value if isinstance(value, Bare) else value) is None:
        return {}
    if not isinstance(value, dict):
        raise Ineligible(path, "This must be a mapping of keys to values, not a template or list.")
    return value


def _only(mapping: dict[str, Any], keys: Collection[str], path: str, advice: str) -> None:
    for key in mapping:
        if key not in keys:
            raise Ineligible(child(path, key), f"This key is not allowed. {advice}")
