"""`media.playback.set.v1`: pause or resume one media player. It never chooses what is played."""

from onceward import Arguments, Binding, Capability, Control, Operation, Step, Traits, hookimpl
from onceward_capabilities.everyday import bindings, require, supported

onceward_api = 1

_ACTIONS = {True: "media_player.media_play", False: "media_player.media_pause"}
_FEATURES = {True: 16384, False: 1}


class Playback(Arguments, frozen=True):
    playing: bool


def check_target(target: Traits) -> None:
    require(target, supported(target, _FEATURES), "This player can neither play nor pause.")


PLAYBACK = Capability(
    id="media.playback.set.v1",
    summary="Play or pause a media player.",
    sentence="{playing} {target}",
    arguments=Playback,
    controls=(
        Control(
            argument="playing",
            label="playback",
            words=("pause", "play"),
            point="state",
            from_point=lambda state, _: state in ("playing", "buffering"),
        ),
    ),
    kinds=("media_player",),
    check_target=check_target,
    device_limits=lambda target: {"playing": supported(target, _FEATURES)},
    threats=(
        "The holder can resume whatever was last played, at its last volume, and pause an alarm or "
        "a warning. It cannot choose what is played or give an address."
    ),
    steps=tuple(Step(action=action, implies={"playing": on}) for on, action in _ACTIONS.items()),
)


def as_action(given: Playback, _: Traits) -> Operation:
    return Operation(_ACTIONS[given.playing])


@hookimpl
def register_capabilities() -> list[Capability[Playback]]:
    return [PLAYBACK]


@hookimpl
def register_bindings() -> list[Binding[Playback]]:
    return bindings(PLAYBACK, (*_ACTIONS.values(),), as_action, "playback.set")
