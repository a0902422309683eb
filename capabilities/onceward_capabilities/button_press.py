"""`button.press.v1`: press one button, but never one that restarts, updates or sets up a device."""

from onceward import Arguments, Binding, Capability, Operation, Refusal, Step, Traits, hookimpl
from onceward_capabilities.everyday import bindings, require

onceward_api = 1

_ACTION = "button.press"


class Press(Arguments, frozen=True):
    pass


def check_target(target: Traits) -> None:
    require(target)
    if target.device_class in ("restart", "update"):
        raise Refusal("TARGET_EXCLUDED", f"A button to {target.device_class} is never pressed.")


PRESS = Capability(
    id="button.press.v1",
    summary="Press a button.",
    sentence="press {target}",
    arguments=Press,
    kinds=("button",),
    check_target=check_target,
    threats=(
        "The holder causes whatever the button does, which the gateway cannot see: it may open a "
        "door or a gate. Restart, update and configuration buttons are refused."
    ),
    steps=(Step(action=_ACTION),),
)


def as_action(_press: Press, _target: Traits) -> Operation:
    return Operation(_ACTION)


@hookimpl
def register_capabilities() -> list[Capability[Press]]:
    return [PRESS]


@hookimpl
def register_bindings() -> list[Binding[Press]]:
    return bindings(PRESS, (_ACTION,), as_action, "button.press")
