"""Turns a parsed script into steps, each of one capability on one target.

A script is eligible only if all of it is understood. Nothing unknown is ever skipped.
"""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import msgspec
from msgspec.inspect import StrType
from msgspec.structs import FieldInfo

from onceward import Capability, Refusal, Step, Traits
from onceward_plugins.scripts import fields
from onceward_plugins.scripts.calls import Call, Unread, calls_of
from onceward_plugins.scripts.document import Document, Ineligible, is_null, quoted

MAX_STEPS = 64

_EXCLUDED = re.compile(
    r"(script|scene|automation|shell_command|python_script|pyscript|command_line|rest_command"
    r"|hassio|backup|update|auth|config)\..*|.*\.(reload|restart)(_.*)?"
)

TraitsOf = Callable[[str], Traits]
"""Of the target with a name. It raises `Refusal` if that is out of reach, so ask only at need."""
_Meaning = tuple[Capability[Any], Step]


@dataclass(frozen=True, repr=False)
class ScriptStep:
    """One step, with its secrets in clear. It is never stored."""

    capability: Capability[Any]
    spelling: Step
    call: Call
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

    def data_key(self, name: str) -> str:
        """What the script calls an argument, such as `volume_level` for `percent`."""
        return self.spelling.keys.get(name, name)

    def takes_text(self, name: str) -> bool:
        return isinstance(fields.kind_of(self.argument(name)), StrType)


def steps_of(
    document: Document, capabilities: Iterable[Capability[Any]], traits_of: TraitsOf
) -> list[ScriptStep | Unread]:
    """Every step, read or not. Raises `Ineligible` if there are none, or too many."""
    known = [(each, spelling) for each in capabilities for spelling in each.steps]
    try:
        calls = calls_of(document.content)
        if not 1 <= len(calls) <= MAX_STEPS:
            reason = f"This must have 1 to {MAX_STEPS} enabled steps, counting one for each entity."
            raise Ineligible("sequence", reason)
    except Ineligible as error:
        raise document.located(error) from None
    steps = [each if isinstance(each, Unread) else _tried(each, known, traits_of) for each in calls]
    return [
        Unread(each.label, document.located(each.problem)) if isinstance(each, Unread) else each
        for each in steps
    ]


def _tried(call: Call, known: list[_Meaning], traits_of: TraitsOf) -> ScriptStep | Unread:
    try:
        return _step(call, known, traits_of)
    except Refusal as refusal:
        return Unread(quoted(call.action.value), refusal)


def _step(call: Call, known: list[_Meaning], traits_of: TraitsOf) -> ScriptStep:
    found = _for_data(_for_action(*call.action, known), call.data)
    target = _target(call, *found[0], traits_of)
    if len(found) > 1:
        found = _for_target(found, traits_of(target))
    if len(found) > 1:
        rivals = " and ".join(each.id for each, _ in found)
        raise Ineligible(
            call.action.path, f"{rivals} both claim {call.action.value}. Disable one's plugin."
        )
    capability, spelling = found[0]
    converts = {
        name: fields.converter(convert, traits_of(target))
        for name, convert in spelling.converts.items()
    }
    fixed, templates = _arguments(call, capability, spelling, converts)
    return ScriptStep(capability, spelling, call, target, fixed, templates, converts)


def _for_action(action: str, path: str, known: list[_Meaning]) -> list[_Meaning]:
    if _EXCLUDED.fullmatch(action):
        raise Ineligible(path, f"{quoted(action)} is excluded for good, and no setting lifts that.")
    found = [(each, spelling) for each, spelling in known if spelling.action == action]
    if not found and action in ("lock.lock", "lock.unlock"):
        raise Ineligible(path, f"{action} needs [plugins.entry] in the configuration.")
    if not found:
        actions = ", ".join(sorted({spelling.action for _, spelling in known}))
        raise Ineligible(path, f"No capability covers {quoted(action)}. Steps can be: {actions}.")
    return found


def _for_data(found: list[_Meaning], data: Collection[str]) -> list[_Meaning]:
    """Those that take these keys, or else the one that comes nearest, to say what is wrong."""

    def takes(capability: Capability[Any], spelling: Step) -> bool:
        written = _written(capability, spelling)
        required = {key for key, argument in written.items() if argument.required}
        return required <= {*data} <= {*written, *spelling.tolerates}

    def nearness(meaning: _Meaning) -> tuple[int, int]:
        written = _written(*meaning)
        return len(written.keys() & data), len(written)

    return [each for each in found if takes(*each)] or [max(found, key=nearness)]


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


def _target(call: Call, capability: Capability[Any], spelling: Step, traits_of: TraitsOf) -> str:
    entity: str | None = call.entity.value
    path = call.entity.path
    if spelling.target:
        if entity:
            raise Ineligible(path, f"{spelling.action} takes no target.")
        return spelling.target
    if entity is None:
        raise Ineligible(path, f"Name the entity that {spelling.action} acts on.")
    # Home Assistant ignores `light.turn_on` for a switch, though power applies to both.
    domain = spelling.action.partition(".")[0]
    kinds = (domain,) if domain in capability.kinds else capability.kinds
    kind = traits_of(entity).kind if entity.startswith("#") else entity.partition(".")[0]
    if kind not in kinds:
        raise Ineligible(path, f"{spelling.action} applies only to a {' or '.join(kinds)}.")
    return entity


def _arguments(
    call: Call, capability: Capability[Any], spelling: Step, converts: Mapping[str, fields.Convert]
) -> tuple[dict[str, Any], dict[str, str]]:
    arguments = _written(capability, spelling)
    for key in call.data:
        if key not in arguments:
            _check_droppable(call, key, spelling, arguments)
    fixed, templates = dict(spelling.implies), {}
    for key, argument in arguments.items():
        name = argument.encode_name
        if key not in call.data:
            fixed[name] = fields.default(argument, f"{call.path}.data.{key}")
            continue
        value, path = call.data[key]
        if fields.has_template(value):
            templates[name] = fields.template(value, name in spelling.templated, path)
            continue
        try:
            if name in spelling.free_text:
                value = fields.as_text(value)
            else:
                value = fields.coerced(value, argument, secret=name in capability.secret_fields)
            fixed[name] = fields.converted(value, argument, converts.get(name))
        except ValueError as error:
            raise Ineligible(path, str(error)) from None
    return fixed, templates


def _check_droppable(call: Call, key: str, spelling: Step, arguments: Collection[str]) -> None:
    value, path = call.data[key]
    if key in spelling.tolerates:
        if not fields.is_among(value, spelling.tolerates[key]):
            choices = (msgspec.json.encode(each).decode() for each in spelling.tolerates[key])
            raise Ineligible(path, f"Leave this out, or make it {' or '.join(choices)}.")
    elif is_null(value):
        # In {payload: user,password}, what YAML takes for a key is the rest of a secret.
        reason = "A key here has no value. Remove it or, if a text has a comma, put that in quotes."
        raise Ineligible(f"{call.path}.data", reason)
    else:
        takes = ", ".join(arguments) or "no data"
        reason = f"The gateway cannot send this. Here {spelling.action} takes {takes}."
        raise Ineligible(path, reason)
