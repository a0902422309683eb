"""`select.option.set.v1`: choose one of the options that a selector offers at this moment."""

from typing import Annotated

from msgspec import Meta

from onceward import (
    Arguments,
    Binding,
    Capability,
    Control,
    Operation,
    Refusal,
    Step,
    Traits,
    hookimpl,
)

onceward_api = 1

_ACTION = "select.select_option"
# Home Assistant files a voice assistant's chooser under `config`. This option tells it apart.
_DEFAULT_ASSISTANT = "preferred"


class Choice(Arguments, frozen=True):
    """The option to choose."""

    option: Annotated[str, Meta(min_length=1, max_length=255)]


def check_target(target: Traits) -> None:
    """Refuse a select that configures a device."""
    chooses_assistant = target.category == "config" and _DEFAULT_ASSISTANT in target.options
    if target.category in ("config", "diagnostic") and not chooses_assistant:
        raise Refusal(
            "TARGET_EXCLUDED", f"A {target.category} select changes how a device is set up."
        )


def check(choice: Choice, target: Traits) -> None:
    """Refuse an option that is not offered now."""
    if choice.option not in target.options:
        raise Refusal("INVALID_ARGUMENTS", "The select does not offer this option.")


SELECT = Capability(
    id="select.option.set.v1",
    summary="Choose an option that a select offers.",
    sentence="set {target} to {option}",
    arguments=Choice,
    controls=(Control(argument="option", point="state"),),
    kinds=("select",),
    check_target=check_target,
    check=check,
    device_limits=lambda target: {} if target.secret_options else {"option": target.options},
    threats=(
        "The holder can choose any offered option unless the grant lists some; on an assistant's "
        "chooser, that decides which service hears the microphone. Other selects that configure "
        "a device are refused."
    ),
    steps=(Step(action=_ACTION, templated=("option",)),),
)


def as_action(choice: Choice, _: Traits) -> Operation:
    """The Home Assistant action that does it."""
    return Operation(_ACTION, {"option": choice.option})


@hookimpl
def register_capabilities() -> list[Capability[Choice]]:
    """Offer this module's capabilities to the gateway."""
    return [SELECT]


@hookimpl
def register_bindings() -> list[Binding[Choice]]:
    """Say how each adapter carries them out."""
    return [
        Binding(
            capability=SELECT.id,
            adapter="homeassistant",
            operations=(_ACTION,),
            translate=as_action,
        )
    ]
