"""`CapabilityKit`, which checks a capability and its bindings.

Both are pure, so no provider is needed.
"""

import gc
import io
import logging
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from types import FrameType
from typing import Any

import msgspec

from onceward import Binding, Capability, Operation, Refusal, Traits, canonical_json
from onceward_conformance.kit import Kit, bounds, descriptions, require

_SECRET_NAME = re.compile(r"(code|(\b|_)pin|password|passphrase|secret|token)\Z")
_IMPURE_MODULES = {"time", "posix", "io", "_io", "_socket", "select"}
_IMPURE_METHODS = ("Random.", "socket.", "datetime.now", "datetime.utcnow", "date.today")
_LOOK_ALIKES: dict[type, tuple[Any, ...]] = {
    bool: (1, 0, "true", "false"),
    int: (True, "50", 50.5),
    float: (True, "50"),
    str: (True, 50, 50.5),
}


class CapabilityKit(Kit):
    """Checks one capability of a plugin module.

    Each of `examples` is arguments that it must accept on each of `targets`, and refuse on each of
    `refused_targets`. Give `capability`, its id, if the module has several.
    """

    def __init__(
        self,
        plugin: Any,
        *,
        examples: Sequence[Mapping[str, Any]],
        targets: Sequence[Traits],
        refused_targets: Sequence[Traits] = (),
        capability: str | None = None,
    ) -> None:
        found = [each for each in plugin.register_capabilities() if capability in (None, each.id)]
        if len(found) != 1 or not examples or not targets:
            raise ValueError("give one capability of the plugin, an example and a target")
        self._capability: Capability[Any] = found[0]
        bindings: list[Binding[Any]] = list(getattr(plugin, "register_bindings", list)())
        self._bindings = [each for each in bindings if each.capability == self._capability.id]
        if bindings and not self._bindings:
            raise ValueError(f"none of the plugin's bindings is for {self._capability.id}")
        self._examples = examples
        self._targets = targets
        self._refused_targets = refused_targets

    @property
    def checks(self) -> Mapping[str, Callable[[], None]]:
        """By name. Each raises AssertionError with what is wrong and how to mend it."""
        return {
            "threats": self._threats,
            "closed": self._closed,
            "bounded": self._bounded,
            "strict": self._strict,
            "targets": self._fits_targets,
            "declared": self._declared,
            "pure": self._pure,
            "secrets": self._secrets,
        } | ({"described": self._described} if descriptions.has_any(self._capability) else {})

    def _threats(self) -> None:
        require(self._capability.summary.strip(), "Give it a summary.")
        require(
            len(self._capability.threats.split()) >= 5,
            "Say in `threats` what the holder of a grant could do, and what stops worse.",
        )

    def _closed(self) -> None:
        for path, kind in self._types():
            require(bounds.is_closed(kind), f"{path} takes any content. Use an Arguments struct.")

    def _bounded(self) -> None:
        for path, kind in self._types():
            require(
                bounds.is_bounded(kind),
                f"{path} has no bound. Give msgspec.Meta both limits of a number, or max_length, "
                r"and end a pattern with \Z.",
            )

    def _strict(self) -> None:
        for example in self._examples:
            self._decode(example)
            for field, value in example.items():
                for wrong in _LOOK_ALIKES.get(type(value), ()):
                    try:
                        self._decode({**example, field: wrong})
                    except msgspec.ValidationError:
                        continue
                    require(False, f"{field} also takes {wrong!r}. Give it one type.")

    def _fits_targets(self) -> None:
        for arguments in map(self._decode, self._examples):
            for target in (*self._targets, *self._refused_targets):
                refusal = self._refusal(arguments, target)
                wanted = target in self._targets
                require(wanted != bool(refusal), f"{target}: {refusal or 'it was not refused'}")

    def _declared(self) -> None:
        for binding, operation in self._operations():
            require(
                operation.name in binding.operations,
                f"The binding for {binding.adapter} did not declare {operation.name}.",
            )
            try:
                canonical_json(operation.data)
            except ValueError:
                require(False, f"The data of {operation.name} is not plain JSON.")

    def _described(self) -> None:
        capability = self._capability
        for mistake in descriptions.mistakes(capability):
            require(False, mistake)
        for target in self._targets:
            for name in capability.limits_on(target):
                is_known = name in capability.arguments.__struct_encode_fields__
                require(is_known, f"device_limits names {name}, which is no argument.")

    def _pure(self) -> None:
        def sent() -> list[bytes]:
            return [msgspec.json.encode(operation) for _, operation in self._operations()]

        with _impure_calls() as calls:
            first = sent()
        require(not calls, f"It calls {sorted(calls)}. I/O, time and chance belong to adapters.")
        require(first == sent(), "The same arguments gave another operation. Keep no state.")

    def _secrets(self) -> None:
        secret_fields = self._capability.secret_fields
        for field in self._capability.arguments.__struct_encode_fields__:
            require(
                field in secret_fields or not _SECRET_NAME.search(field),
                f"{field} sounds like a secret. List it in secret_fields.",
            )
        with _output() as shown:
            print([operation.name for _, operation in self._operations()])
            for arguments in map(self._decode, self._examples):
                values = msgspec.to_builtins(arguments)
                print(arguments, [values[name] for name in values if name not in secret_fields])
                print(self._capability.describe("It", values), self._capability.threats)
                print(self._capability.inputs())
                print([self._refusal(arguments, target) for target in self._refused_targets])
        for example in self._examples:
            for field in example.keys() & secret_fields:
                secret = str(example[field])
                require(len(secret) >= 4, f"Give {field} an example long enough to search for.")
                require(
                    secret not in shown.getvalue(),
                    f"{field} shows in a log, a refusal, a repr, a description or another field.",
                )

    def _types(self) -> Iterator[tuple[str, msgspec.inspect.Type]]:
        arguments = self._capability.arguments
        return bounds.walk(msgspec.inspect.type_info(arguments), arguments.__name__)

    def _decode(self, example: Mapping[str, Any]) -> Any:
        return msgspec.convert(example, self._capability.arguments)

    def _refusal(self, arguments: Any, target: Traits) -> str | None:
        try:
            self._capability.check_fit(target, arguments)
            self._capability.check_limits("It", msgspec.to_builtins(arguments), target)
        except Refusal as refusal:
            return f"{refusal.code}: {refusal.detail}"
        return None

    def _operations(self) -> Iterator[tuple[Binding[Any], Operation]]:
        for arguments in map(self._decode, self._examples):
            for target in self._targets:
                if not self._refusal(arguments, target):
                    for binding in self._bindings:
                        yield binding, binding.translate(arguments, target)


@contextmanager
def _impure_calls() -> Iterator[set[str]]:
    calls: set[str] = set()

    def watch(_: FrameType, event: str, called: Any) -> None:
        if event == "c_call" and (
            called.__module__ in _IMPURE_MODULES or called.__qualname__.startswith(_IMPURE_METHODS)
        ):
            calls.add(called.__qualname__)

    before, was_collecting = sys.getprofile(), gc.isenabled()
    gc.disable()  # Or the finaliser of an earlier test's socket would count as the plugin's I/O.
    sys.setprofile(watch)
    try:
        yield calls
    finally:
        sys.setprofile(before)
        if was_collecting:
            gc.enable()


@contextmanager
def _output() -> Iterator[io.StringIO]:
    """Collect all that is printed, or logged at any level."""
    shown, root = io.StringIO(), logging.getLogger()
    handler, level = logging.StreamHandler(shown), root.level
    root.addHandler(handler)
    root.setLevel(logging.DEBUG)
    try:
        with redirect_stdout(shown), redirect_stderr(shown):
            yield shown
    finally:
        root.setLevel(level)
        root.removeHandler(handler)
