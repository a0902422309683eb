"""`media.volume.set.v1`: set the volume of one media player. It never starts anything."""

from onceward import Binding, Capability, Control, Operation, Step, Traits, hookimpl
from onceward_capabilities.everyday import Percent, bindings, require

onceward_api = 1

_ACTION = "media_player.volume_set"
_CAN_SET_VOLUME = 4


def check_target(target: Traits) -> None:
    require(target, target.features & _CAN_SET_VOLUME, "This player's volume cannot be set.")


def from_level(level: float, _: Traits) -> int:
    if not 0 <= level <= 1 or round(level, 2) != level:
        raise ValueError("This must be from 0 to 1, with at most two decimals.")
    return round(level * 100)


VOLUME = Capability(
    id="media.volume.set.v1",
    summary="Set a media player's volume.",
    sentence="set the volume of {target} to {percent}",
    arguments=Percent,
    controls=(
        Control(
            argument="percent",
            kind="slider",
            label="volume",
            unit="%",
            point="volume_level",
            from_point=lambda level, _: round(level * 100),
        ),
    ),
    kinds=("media_player",),
    check_target=check_target,
    threats=(
        "The holder can make the player loud enough to wake the house, or silence an alarm that it "
        "plays, unless the grant gives a range. It cannot start playback or choose a source."
    ),
    steps=(
        Step(
            action=_ACTION,
            keys={"percent": "volume_level"},
            converts={"percent": from_level},
            templated=("percent",),
        ),
    ),
)


def as_action(given: Percent, _: Traits) -> Operation:
    return Operation(_ACTION, {"volume_level": given.percent / 100})


@hookimpl
def register_capabilities() -> list[Capability[Percent]]:
    return [VOLUME]


@hookimpl
def register_bindings() -> list[Binding[Percent]]:
    return bindings(VOLUME, (_ACTION,), as_action, "volume.set")
