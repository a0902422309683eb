"""`voice.announce.v1`: have one voice satellite speak a short text, and never play an address."""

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

_ACTION = "assist_satellite.announce"
_CAN_ANNOUNCE = 1


class Announcement(Arguments, frozen=True):
    """The text to speak."""

    message: Annotated[str, Meta(max_length=1000, pattern=r"\S")]


def check_target(target: Traits) -> None:
    """Refuse a satellite that cannot announce."""
    # A target that reports no features at all is left to answer for itself.
    if target.features and not target.features & _CAN_ANNOUNCE:
        raise Refusal("CAPABILITY_UNSUPPORTED", "This satellite cannot make announcements.")


ANNOUNCE = Capability(
    id="voice.announce.v1",
    summary="Speak a short text on a voice satellite.",
    sentence="say {message} on {target}",
    arguments=Announcement,
    controls=(Control(argument="message", kind="text"),),
    kinds=("assist_satellite",),
    check_target=check_target,
    threats=(
        "The holder can say anything aloud in the home, which may mislead a person or command "
        "another voice assistant, unless the grant lists the messages. It cannot play a URL or "
        "open the microphone. Messages are kept in the job's record."
    ),
    steps=(Step(action=_ACTION, templated=("message",), tolerates={"preannounce": (True,)}),),
)


def as_action(announcement: Announcement, _: Traits) -> Operation:
    """The Home Assistant action that does it."""
    return Operation(_ACTION, {"message": announcement.message})


@hookimpl
def register_capabilities() -> list[Capability[Announcement]]:
    """Offer this module's capabilities to the gateway."""
    return [ANNOUNCE]


@hookimpl
def register_bindings() -> list[Binding[Announcement]]:
    """Say how each adapter carries them out."""
    return [
        Binding(
            capability=ANNOUNCE.id,
            adapter="homeassistant",
            operations=(_ACTION,),
            translate=as_action,
        )
    ]
