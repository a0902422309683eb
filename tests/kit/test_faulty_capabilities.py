"""For each check of the kit, a capability that must fail it and no other."""

import gc
import logging
import random
import time
from dataclasses import replace
from itertools import count
from types import SimpleNamespace
from typing import Annotated

import msgspec
import pytest
from msgspec import Meta

from onceward import (
    Arguments,
    Binding,
    Capability,
    Control,
    Operation,
    Range,
    Refusal,
    Step,
    Traits,
)
from onceward_conformance import CapabilityKit

Level = Annotated[int, Meta(ge=0, le=100)]
Pin = Annotated[str, Meta(max_length=8)]
numbers = count()


class Loose(msgspec.Struct):
    inner: bool = False


def refuse_garages(target):
    if target.device_class == "garage":
        raise Refusal("CAPABILITY_DENIED", "Not a garage door.")


def refuse_and_tell(given, target):
    if target.device_class == "garage":
        raise Refusal("CAPABILITY_DENIED", f"Not with {given.pin}.")


def failed_checks(level=Level, pin=Pin, extra=bool, data=lambda _: {}, name="move", **changes):
    fields = [("level", level), ("pin", pin), ("extra", extra | None, None)]
    capability = Capability(
        id="test.move.v1",
        summary="Move it.",
        arguments=msgspec.defstruct("Move", fields, bases=(Arguments,), frozen=True),
        kinds=("cover",),
        check_target=refuse_garages,
        secret_fields=("pin",),
        threats="The holder can move it anywhere.",
    )
    binding = Binding(
        capability=capability.id,
        adapter="any",
        operations=("move",),
        translate=lambda given, _: Operation(name, {"data": data(given)}),
    )
    plugin = SimpleNamespace(
        register_capabilities=lambda: [replace(capability, **changes)],
        register_bindings=lambda: [binding],
    )
    kit = CapabilityKit(
        plugin,
        examples=[{"level": 50, "pin": "493817"}],
        targets=[Traits(kind="cover")],
        refused_targets=[Traits(kind="cover", device_class="garage")],
    )
    failed = []
    for check, run in kit.checks.items():
        try:
            run()
        except AssertionError:
            failed.append(check)
    return failed


def test_a_sound_capability_passes():
    assert failed_checks() == []
    controls = (Control(argument="extra", kind="switch"), Control(argument="level", step=5))
    assert failed_checks(sentence="move {target} with {pin}", controls=controls) == []


@pytest.mark.parametrize(
    ("fault", "check"),
    [
        ({"threats": "None."}, "threats"),
        ({"extra": Loose}, "closed"),
        ({"level": Annotated[int, Meta(ge=0)]}, "bounded"),
        ({"pin": str}, "bounded"),
        ({"pin": Annotated[str, Meta(pattern=r"\A[0-9]+\Z")]}, "bounded"),
        ({"pin": Annotated[str, Meta(pattern=r"^[0-9]{6}$")]}, "bounded"),
        ({"extra": list[bool]}, "bounded"),
        ({"level": Level | bool}, "strict"),
        ({"level": Level | Pin}, "strict"),
        ({"level": Annotated[float, Meta(ge=0, le=100)]}, "strict"),
        ({"check_target": None}, "targets"),
        ({"name": "restart"}, "declared"),
        ({"data": lambda _: b"bytes"}, "declared"),
        ({"data": lambda _: int(time.time() > 0)}, "pure"),
        ({"data": lambda _: random.randrange(1)}, "pure"),
        ({"data": lambda _: open(__file__).close()}, "pure"),  # noqa: PTH123
        ({"data": lambda _: next(numbers)}, "pure"),
        ({"device_limits": lambda _: {"level": Range(max=40)}}, "targets"),
        ({"device_limits": lambda _: {"levle": Range(max=60)}}, "described"),
        ({"sentence": "move {target} to {level"}, "described"),
        ({"controls": (Control(argument="level", kind="switch"),)}, "described"),
        ({"controls": (Control(argument="extra", kind="slider"),)}, "described"),
        ({"controls": (Control(argument="level", step=0.5),)}, "described"),
        ({"controls": (Control(argument="level"),) * 2}, "described"),
        ({"controls": (Control(argument="extra", words=("on", "on")),)}, "described"),
        ({"controls": (Control(argument="level", from_point=max),)}, "described"),
        ({"controls": (Control(argument="pin", point="state"),)}, "described"),
        ({"steps": (Step(action="a.b", keys={"pct": "level"}),)}, "described"),
        ({"sentence": "move {target} with 493817"}, "secrets"),
        ({"controls": (Control(argument="pin", label="code, such as 493817"),)}, "secrets"),
        ({"secret_fields": ()}, "secrets"),
        ({"check_target": None, "check": refuse_and_tell}, "secrets"),
    ],
)
def test_each_fault_fails_its_own_check(fault, check):
    assert failed_checks(**fault) == [check]


def test_the_finaliser_of_anothers_garbage_is_not_the_bindings_doing():
    class Garbage:
        def __init__(self):
            self.cycle = self

        def __del__(self):
            time.time()

    def allocate(_):
        Garbage()
        return len([[] for _ in range(100_000)])

    assert (failed_checks(data=allocate), gc.isenabled()) == ([], True)


def test_a_secret_in_a_debug_line_is_found():
    assert "secrets" in failed_checks(data=lambda given: logging.getLogger("x").debug(given.pin))


def test_a_binding_with_a_mistyped_id_is_not_passed_over():
    with pytest.raises(ValueError, match="none of the plugin's bindings"):
        failed_checks(id="test.other.v1")
