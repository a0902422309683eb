"""What a job means, and how that meaning is put to one type of adapter. All of it is pure."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Generic, TypeVar, cast

import msgspec
from msgspec import Struct

from onceward.errors import PluginMistake, Refusal
from onceward.model import limits, schema
from onceward.model.controls import (
    HIDDEN,
    Control,
    Input,
    as_input,
    as_shown,
    completed,
    fitted,
)
from onceward.model.limits import Limits, Values
from onceward.model.target import Observation, Target, Traits

ANY_KIND = "*"
_PLACEHOLDER = re.compile(r"\{([^{}]*)\}")


class Arguments(Struct, frozen=True, forbid_unknown_fields=True):
    """The base of a capability's arguments. Bound every field with `msgspec.Meta`."""

    def __repr__(self) -> str:
        return f"{type(self).__name__}(...)"  # A field may be a secret.


A = TypeVar("A", bound=Arguments)


class Operation(Struct, frozen=True):
    """What an adapter is asked to do. The adapter adds the address."""

    name: str
    data: dict[str, Any] = {}
    job_id: str = ""
    """The job that it belongs to. The gateway fills in this and the next two, not a binding."""
    caller: str = ""
    grant: str = ""
    """The id of the set that allowed it."""

    def __repr__(self) -> str:
        return f"Operation({self.name!r}, ...)"  # The data may hold a secret.


@dataclass(frozen=True, kw_only=True)
class Step:
    """How a step of an approved script spells a capability.

    Where several have one action, a step is the one that takes its data keys and its target.
    """

    action: str
    """The step's action, such as `light.turn_on`."""
    implies: Mapping[str, Any] = field(default_factory=dict)
    """Arguments that follow from the action, and that the step cannot give."""
    templated: tuple[str, ...] = ()
    """Arguments that may be templates, limited to an exact list on approval."""
    free_text: tuple[str, ...] = ()
    """Text arguments that may be written without quotes, and listed as any JSON value."""
    tolerates: Mapping[str, tuple[Any, ...]] = field(default_factory=dict)
    """Data keys that are dropped, each with the only values that it may have."""
    target: str | None = None
    """The service target, such as `@mqtt`, for an action that takes no entity."""
    keys: Mapping[str, str] = field(default_factory=dict)
    """The data key of each argument that has another name there, such as `brightness_pct`."""
    converts: Mapping[str, Callable[[Any, Traits], Any]] = field(default_factory=dict)
    """Turns a number as the step writes it into an argument's own scale. May raise ValueError."""


@dataclass(frozen=True, kw_only=True)
class Capability(Generic[A]):
    """A versioned meaning. To change what it does or accepts, give it a new id."""

    id: str
    summary: str
    arguments: type[A]
    kinds: tuple[str, ...]
    """The kinds of target that it applies to. `*` is every kind."""
    threats: str
    """What a holder of a grant could do with it, and what stops worse."""
    check_target: Callable[[Traits], None] | None = None
    """Raises `Refusal` for a target that it never takes. It is then not offered for grants."""
    check: Callable[[A, Traits], None] | None = None
    """Raises `Refusal` for arguments that it must not send to this target."""
    secret_fields: tuple[str, ...] = ()
    """Arguments that are never stored, logged or shown."""
    pinned_fields: tuple[str, ...] = ()
    """Arguments whose exact values every grant must list."""
    allows_groups: bool = True
    steps: tuple[Step, ...] = ()
    sentence: str = ""
    """What a job does, such as `set {target} to {celsius}`. By default it is the summary."""
    controls: tuple[Control, ...] = ()
    """How a person sets its arguments. One that is left out gets a control that suits its type."""
    device_limits: Callable[[Traits], Limits] | None = None
    """What this target takes of each argument. Anything else is refused, and is not offered."""
    within_grant: Callable[[Limits, Traits], Limits] | None = None
    """For a device that rounds: given a grant's limits, the narrower ones that keep it inside."""
    takes_jobs: bool = True
    """False if a grant of it only lets its holder see the target."""
    asks_by_default: bool = False
    """Whether a form that grants it starts with `ask` ticked, as for a door."""

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[a-z][a-z0-9_]*(\.[a-z][a-z0-9_]*)+\.v[1-9][0-9]*", self.id):
            raise PluginMistake(f"{self.id!r} is not a capability id like cover.position.set.v1")
        _require_tuples(self, "kinds", "secret_fields", "pinned_fields")
        if not self.arguments.__struct_config__.forbid_unknown_fields:
            raise PluginMistake(f"the arguments of {self.id} must refuse unknown fields")
        names = {item.encode_name for item in msgspec.structs.fields(self.arguments)}
        named = {*self.secret_fields, *self.pinned_fields, *_PLACEHOLDER.findall(self.sentence)}
        named = named - {"target"} | {each.argument for each in self.controls}
        if unknown := named - names:
            raise PluginMistake(f"{self.id} has no argument {min(unknown)}")

    def applies_to(self, kind: str) -> bool:
        """Whether targets of this kind are among its `kinds`."""
        return kind in self.kinds or ANY_KIND in self.kinds

    def check_fit(self, target: Traits, arguments: A | None = None) -> None:
        """Raise `Refusal` unless it takes this target, with these arguments if they are given."""
        if not self.applies_to(target.kind):
            raise Refusal(
                "CAPABILITY_DENIED",
                f"{self.id} applies to {', '.join(self.kinds)}, not to {target.kind}.",
            )
        if self.check_target:
            must_pass(self.check_target, target)
        if self.check and arguments is not None:
            must_pass(self.check, arguments, target)

    def describe(self, title: str, arguments: Mapping[str, Any]) -> str:
        """What one job does to the target with this title: `set Hall to 19 °C`.

        It names every argument, and never a secret one's value.
        """
        return self.describe_limits(title, {name: (value,) for name, value in arguments.items()})

    def describe_limits(self, title: str, allowed: Limits) -> str:
        """What some limits allow, such as a grant's: `set Hall to between 17 and 22 °C`."""
        return self.describe_on(None, title, allowed)

    def describe_on(self, target: Target | None, title: str, allowed: Limits) -> str:
        """The same in the units in which this target reports, which suits a page and no program."""
        words, sentence = {}, self.sentence
        for name, control in self._controls.items():
            values = allowed.get(name, (True, False) if control.kind == "switch" else None)
            if name in self.secret_fields and name in allowed:
                words[name] = HIDDEN
            else:
                sentence, words[name] = fitted(sentence, *as_shown(control, values, target))
        said = {*_PLACEHOLDER.findall(self.sentence)}
        rest = [title] * ("target" not in said) + [
            f"secret {control.label}"
            if name in self.secret_fields
            else f"{control.label} {words[name]}"
            for name, control in self._controls.items()
            if name in allowed and name not in said - {"target"}
        ]
        words["target"] = title
        summary = self.summary[:1].lower() + self.summary[1:].rstrip(".")
        text = _PLACEHOLDER.sub(lambda found: words[found[1]], sentence) or summary
        return f"{text} ({', '.join(rest)})" if rest else text

    def limits_on(self, *targets: Traits) -> dict[str, Values]:
        """What its arguments' types allow, narrowed to what all of these targets take."""
        of_devices = map(self.device_limits, targets) if self.device_limits else ()
        return limits.narrowed(self._own_limits, *of_devices)

    def check_limits(self, title: str, arguments: Mapping[str, Any], *targets: Traits) -> None:
        """Raise `Refusal` for what one of these targets would clamp, drop or reject."""
        taken = self.limits_on(*targets) if self.device_limits else {}
        for name, values in taken.items():
            if arguments.get(name) is not None and not limits.allows(values, arguments[name]):
                can = self.describe_limits(title, taken)
                detail = f"The device's own limits allow only this: {can}."
                raise Refusal("INVALID_ARGUMENTS", detail)

    def inputs(
        self,
        allowed: Limits | None = None,
        target: Target | None = None,
        seen: Observation | None = None,
    ) -> tuple[Input, ...]:
        """What a page draws for each argument: within `allowed`, and with the value now `seen`."""
        allowed = limits.narrowed(self._own_limits, allowed or {})
        return tuple(
            as_input(
                control,
                allowed.get(name),
                target,
                seen,
                secret=name in self.secret_fields,
            )
            for name, control in self._controls.items()
        )

    @cached_property
    def _fields(self) -> dict[str, schema.Schema]:
        declared = schema.declared(cast(type, self.arguments))["properties"]
        return {name: schema.unless_null(field) for name, field in declared.items()}

    @cached_property
    def _own_limits(self) -> dict[str, Values]:
        found = {name: schema.own_values(field) for name, field in self._fields.items()}
        return {name: values for name, values in found.items() if values is not None}

    @cached_property
    def _controls(self) -> dict[str, Control]:
        given = {each.argument: each for each in self.controls}
        return {
            name: completed(given.get(name, Control(argument=name)), field)
            for name, field in self._fields.items()
        }


@dataclass(frozen=True, kw_only=True)
class Binding(Generic[A]):
    """The translation of one capability for one type of adapter."""

    capability: str
    adapter: str
    """The adapter's `type`."""
    operations: tuple[str, ...]
    """Every operation name that `translate` may return. Any other is refused."""
    translate: Callable[[A, Traits], Operation]

    def __post_init__(self) -> None:
        _require_tuples(self, "operations")


def must_pass(check: Callable[..., object], *subject: object) -> None:
    # `return False` and a forgotten `async` are mistakes that would otherwise allow.
    if check(*subject) is not None:
        raise TypeError("a check raises Refusal or returns None")


class _NotATuple(PluginMistake, TypeError):
    pass


def _require_tuples(declaration: object, *names: str) -> None:
    # Without its comma, ("cover") is text, and `in` would find any part of it.
    for name in names:
        if isinstance(value := getattr(declaration, name), str):
            raise _NotATuple(f"{name} is a tuple: write ({value!r},) with the comma")
