"""A plugin with a described capability and an undescribed one, and a thermostat for them."""

from typing import Annotated, Literal

from msgspec import Meta

from onceward import (
    Arguments,
    Binding,
    Capability,
    Control,
    Limit,
    Observation,
    Operation,
    Point,
    Traits,
    hookimpl,
)
from tests.support.memory import target

onceward_api = 1

HEAT, PROGRAM, HALL = "test.heat.v1", "test.program.v1", "home/climate.hall"


class Heat(Arguments, frozen=True):
    celsius: Annotated[float, Meta(ge=5, le=35)]


class Program(Arguments, frozen=True):
    mode: Literal["eco", "party"]
    pin: Annotated[str, Meta(pattern=r"\A[0-9]{4}\Z")]
    hours: Annotated[int, Meta(ge=1, le=24)] = 1


DESCRIBED = Capability(
    id=HEAT,
    summary="Set a thermostat.",
    sentence="set {target} to {celsius}",
    arguments=Heat,
    controls=(Control(argument="celsius", kind="stepper", unit="°C", point="goal"),),
    device_limits=lambda traits: {"celsius": traits.limit("goal")},
    kinds=("climate",),
    threats="-",
)
UNDESCRIBED = Capability(
    id=PROGRAM,
    summary="Start a program.",
    arguments=Program,
    secret_fields=("pin",),
    kinds=("climate",),
    threats="-",
)


@hookimpl
def register_capabilities():
    return [DESCRIBED, UNDESCRIBED]


@hookimpl
def register_bindings():
    return [
        Binding(
            capability=each,
            adapter="memory",
            operations=("go",),
            translate=lambda *_: Operation("go"),
        )
        for each in (HEAT, PROGRAM)
    ]


def thermostat():
    traits = Traits(kind="climate", limits=(Limit(name="goal", min=7, max=28, step=0.5),))
    return target("climate.hall", traits=traits, points=(Point(key="goal", type="float64"),))


SEEN = Observation(available=True, observed_at_ms=5, state="heat", values={"goal": 19.5})
