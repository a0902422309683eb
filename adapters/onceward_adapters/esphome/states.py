"""From a device's state to an observation. A value that is missing or may be a code is left out."""

import math

import aioesphomeapi as api

from onceward import Observation, Target
from onceward_adapters.entities import may_be_code
from onceward_adapters.esphome.kinds import tidy

_MOVING = {api.CoverOperation.IS_OPENING: "opening", api.CoverOperation.IS_CLOSING: "closing"}


def observation(
    target: Target, entity: api.EntityInfo, state: api.EntityState, now_ms: int
) -> Observation:
    """A state in the words and points that the target declares."""
    word, numbers = _read(target, entity, state)
    if getattr(state, "missing_state", False):
        return Observation(available=True, observed_at_ms=now_ms)
    values: dict[str, bool | int | float | str] = {}
    for point in target.points:
        if word and point.type in ("boolean", "string"):
            values[point.key] = word == "on" if point.type == "boolean" else word
        elif math.isfinite(number := numbers.get(point.key, math.nan)):
            values[point.key] = tidy(number) if point.type == "float64" else max(round(number), 0)
    return Observation(available=True, observed_at_ms=now_ms, state=word, values=values)


def _read(
    target: Target, entity: api.EntityInfo, state: api.EntityState
) -> tuple[str | None, dict[str, float]]:
    """Its word, and its numbers by point."""
    match state, entity:
        case api.SensorState(), api.SensorInfo():
            word = _measurement(target, entity, state.state)
            return word, {"state": state.state} if word else {}
        case api.LightState(state=True), _:
            return "on", {"brightness": state.brightness * 255}
        case api.FanState(), api.FanInfo() if entity.supported_speed_count > 0:
            percent = 100 * state.speed_level // entity.supported_speed_count
            return ("on", {"percentage": percent}) if state.state else ("off", {"percentage": 0})
        case api.CoverState(), _:
            resting = "open" if state.position else "closed"
            word = _MOVING.get(state.current_operation, resting)  # type: ignore[arg-type]
            return word, {"current_position": state.position * 100}
        case api.ClimateState(), _:
            return None if state.mode is None else state.mode.name.lower(), {
                "current_temperature": state.current_temperature,
                "temperature": state.target_temperature if target.traits.features & 1 else math.nan,
            }
        case api.MediaPlayerEntityState(), _:
            return state.state.name.lower() if state.state else None, {"volume_level": state.volume}
        case api.LockEntityState(), _:
            return state.state.name.lower() if state.state else None, {}
    return "on" if getattr(state, "state", False) else "off", {}


def _measurement(target: Target, sensor: api.SensorInfo, value: float) -> str | None:
    if not math.isfinite(value):
        return None
    word = f"{tidy(value):.15g}"
    is_hidden = may_be_code(
        word,
        f"{target.name} {target.title}",
        unit=target.points[0].unit or "",
        is_statistic=bool(sensor.state_class),
    )
    return None if is_hidden else word
