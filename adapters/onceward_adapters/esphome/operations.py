"""The operations that a binding may ask of an ESPHome entity, and the command that each becomes.

One that is not listed for the entity's kind, or has other data, is refused.
"""

import math
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple

import aioesphomeapi as api
import msgspec
from aioesphomeapi.client import APIClient
from msgspec import Meta

from onceward import Operation, Refusal, Target

_Percent = Annotated[int, Meta(ge=0, le=100)]
_Degrees = Annotated[float, Meta(ge=-100, le=300)]


class _Command(NamedTuple):
    method: Callable[..., None]
    takes: dict[str, Any]
    """The type of each key of the operation's data."""
    fields: Callable[..., dict[str, Any]]
    """The method's arguments, from the entity and those keys."""


def _power(method: Callable[..., None]) -> _Command:
    return _Command(method, {"on": bool}, lambda _, on: {"state": on})


def _brightness(_: api.LightInfo, percent: int) -> dict[str, Any]:
    return {"state": True, "brightness": percent / 100} if percent else {"state": False}


def _speed(fan: api.FanInfo, percent: int) -> dict[str, Any]:
    level = math.ceil(percent * fan.supported_speed_count / 100)
    return {"state": True, "speed_level": level} if percent else {"state": False}


def _lock(_: api.LockInfo, locked: bool) -> dict[str, Any]:
    return {"command": api.LockCommand.LOCK if locked else api.LockCommand.UNLOCK}


def _playback(_: api.MediaPlayerInfo, playing: bool) -> dict[str, Any]:
    return {"command": api.MediaPlayerCommand.PLAY if playing else api.MediaPlayerCommand.PAUSE}


_COMMANDS = {
    ("switch", "power.set"): _power(APIClient.switch_command),
    ("light", "power.set"): _power(APIClient.light_command),
    ("fan", "power.set"): _power(APIClient.fan_command),
    ("light", "brightness.set"): _Command(
        APIClient.light_command, {"percent": _Percent}, _brightness
    ),
    ("fan", "speed.set"): _Command(APIClient.fan_command, {"percent": _Percent}, _speed),
    ("button", "button.press"): _Command(APIClient.button_command, {}, lambda _: {}),
    ("lock", "lock.set"): _Command(APIClient.lock_command, {"locked": bool}, _lock),
    ("cover", "entry.set"): _Command(
        APIClient.cover_command, {"open": bool}, lambda _, open: {"position": float(open)}
    ),
    ("cover", "position.set"): _Command(
        APIClient.cover_command,
        {"position": _Percent},
        lambda _, position: {"position": position / 100},
    ),
    ("climate", "temperature.set"): _Command(
        APIClient.climate_command,
        {"temperature": _Degrees},
        lambda _, temperature: {"target_temperature": temperature},
    ),
    ("media_player", "playback.set"): _Command(
        APIClient.media_player_command, {"playing": bool}, _playback
    ),
    ("media_player", "volume.set"): _Command(
        APIClient.media_player_command,
        {"percent": _Percent},
        lambda _, percent: {"volume": percent / 100},
    ),
}


def check(target: Target, operation: Operation) -> None:
    """Raise `Refusal` unless `send` may be given this."""
    command = _COMMANDS.get((target.traits.kind, operation.name))
    if not (command and _fits(operation.data, command.takes)):
        raise Refusal("OPERATION_DENIED", f"{target.name} does not take this operation or data.")
    # Whichever capability asks.
    if target.traits.category or target.traits.device_class in ("restart", "update"):
        raise Refusal("TARGET_EXCLUDED", f"{target.name} may restart or reset the device.")


def send(client: APIClient, target: Target, entity: api.EntityInfo, operation: Operation) -> None:
    """Write the one command of a checked operation."""
    command = _COMMANDS[target.traits.kind, operation.name]
    fields = command.fields(entity, **operation.data)
    command.method(client, entity.key, device_id=entity.device_id, **fields)


def _fits(data: dict[str, Any], takes: dict[str, Any]) -> bool:
    try:
        for key, kind in takes.items():
            msgspec.convert(data.get(key), kind)
    except msgspec.ValidationError:
        return False
    return data.keys() == takes.keys()
