"""`media.stop.v1`: stop what one media player is playing.

It never starts anything.
"""

from onceward import Arguments, Binding, Capability, Operation, Refusal, Step, Traits, hookimpl

onceward_api = 1

_ACTION = "media_player.media_stop"
_CAN_STOP = 4096


class Stop(Arguments, frozen=True):
    """It takes no arguments."""


def check_target(target: Traits) -> None:
    """Refuse a player that cannot stop."""
    # A target that reports no features at all is left to answer for itself.
    if target.features and not target.features & _CAN_STOP:
        raise Refusal("CAPABILITY_UNSUPPORTED", "This media player cannot be stopped.")


STOP = Capability(
    id="media.stop.v1",
    summary="Stop playback on a media player.",
    sentence="stop {target}",
    arguments=Stop,
    kinds=("media_player",),
    check_target=check_target,
    threats=(
        "The holder can silence the player, including an alarm or a warning that it is playing. "
        "It cannot start playback, choose a source or change the volume."
    ),
    steps=(Step(action=_ACTION),),
)


@hookimpl
def register_capabilities() -> list[Capability[Stop]]:
    """Offer this module's capabilities to the gateway."""
    return [STOP]


@hookimpl
def register_bindings() -> list[Binding[Stop]]:
    """Say how each adapter carries them out."""
    return [
        Binding(
            capability=STOP.id,
            adapter="homeassistant",
            operations=(_ACTION,),
            translate=lambda _stop, _target: Operation(_ACTION),
        )
    ]
