"""Inspects how a capability describes itself, for what would mislead a person or break a page."""

import re
from collections.abc import Iterator
from typing import Any

from msgspec import inspect

from onceward import Capability, Control

_NUMBERS = (inspect.IntType, inspect.FloatType)
_SUITS = {"switch": (inspect.BoolType,), "slider": _NUMBERS, "stepper": _NUMBERS}


def has_any(capability: Capability[Any]) -> bool:
    """Whether it says anything of itself that `mistakes` or its limits could get wrong."""
    renames = any(step.keys or step.converts for step in capability.steps)
    return bool(capability.sentence or capability.controls or capability.device_limits or renames)


def mistakes(capability: Capability[Any]) -> Iterator[str]:
    """Each says what is wrong and how to mend it."""
    struct = inspect.type_info(capability.arguments)
    assert isinstance(struct, inspect.StructType)
    types = {field.encode_name: _plain(field.type) for field in struct.fields}
    if re.search(r"[{}]", re.sub(r"\{\w+\}", "", capability.sentence)):
        yield "The sentence has a stray brace. Write {target} and {argument}."
    named = [control.argument for control in capability.controls]
    for control in capability.controls:
        if named.count(control.argument) > 1:
            yield f"{control.argument} has two controls. Keep one."
        if control.point and control.argument in capability.secret_fields:
            yield f"{control.argument} is secret, and its point would show it. Give it no point."
        yield from _of_control(control, types[control.argument])
    for step in capability.steps:
        for name in sorted({*step.keys, *step.converts} - {*types}):
            yield f"The step {step.action} names {name}, which is no argument."


def _of_control(control: Control, kind: inspect.Type) -> Iterator[str]:
    name, step = control.argument, control.step
    if not isinstance(kind, _SUITS.get(control.kind or "", inspect.Type)):
        yield f"A {control.kind} cannot set {name}. Leave `kind` out, or change it."
    if step is not None and (step <= 0 or (isinstance(kind, inspect.IntType) and step % 1)):
        yield f"A step of {step} gives values that {name} does not take."
    if len({*filter(None, control.words)}) != 2:
        yield f"Give {name} two different words, for false and for true."
    if control.from_point and not control.point:
        yield f"{name} has from_point, but names no point."


def _plain(kind: inspect.Type) -> inspect.Type:
    """Without its annotations, and without None if it is optional."""
    if isinstance(kind, inspect.Metadata):
        return _plain(kind.type)
    if isinstance(kind, inspect.UnionType) and kind.includes_none and len(kind.types) == 2:
        return _plain(next(each for each in kind.types if not isinstance(each, inspect.NoneType)))
    return kind
