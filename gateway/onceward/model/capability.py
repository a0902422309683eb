"""What a job means, and how that meaning is put to one type of adapter. All of it is pure."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import msgspec
from msgspec import Struct

from onceward.errors import PluginMistake, Refusal
from onceward.model.target import Traits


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
    """How a step of an approved script spells a capability. Its data keys are the arguments."""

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


@dataclass(frozen=True, kw_only=True)
class Capability(Generic[A]):
    """A versioned meaning. To change what it does or accepts, give it a new id."""

    id: str
    summary: str
    arguments: type[A]
    kinds: tuple[str, ...]
    """The kinds of target that it applies to."""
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

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[a-z][a-z0-9_]*(\.[a-z][a-z0-9_]*)+\.v[1-9][0-9]*", self.id):
            raise PluginMistake(f"{self.id!r} is not a capability id like cover.position.set.v1")
        _require_tuples(self, "kinds", "secret_fields", "pinned_fields")
        if not self.arguments.__struct_config__.forbid_unknown_fields:
            raise PluginMistake(f"the arguments of {self.id} must refuse unknown fields")
        names = {item.encode_name for item in msgspec.structs.fields(self.arguments)}
        if unknown := {*self.secret_fields, *self.pinned_fields} - names:
            raise PluginMistake(f"{self.id} has no argument {min(unknown)}")

    def check_fit(self, target: Traits, arguments: A | None = None) -> None:
        """Raise `Refusal` unless it takes this target, with these arguments if they are given."""
        if target.kind not in self.kinds:
            raise Refusal(
                "CAPABILITY_DENIED",
                f"{self.id} applies to {', '.join(self.kinds)}, not to {target.kind}.",
            )
        if self.check_target:
            must_pass(self.check_target, target)
        if self.check and arguments is not None:
            must_pass(self.check, arguments, target)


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
