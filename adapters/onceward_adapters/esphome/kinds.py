"""The kinds of ESPHome entity that become targets, with what each can do and show.

Features and points are numbered and named as Home Assistant's, so one capability reads both.
"""

import math

import aioesphomeapi as api
from msgspec.structs import replace

from onceward import Limit, Point, Traits

# Text, numbers and selects are left out, since they are settings and may be codes.
KINDS: dict[type, str] = {
    api.BinarySensorInfo: "binary_sensor",
    api.BinarySensorState: "binary_sensor",
    api.ButtonInfo: "button",
    api.ClimateInfo: "climate",
    api.ClimateState: "climate",
    api.CoverInfo: "cover",
    api.CoverState: "cover",
    api.FanInfo: "fan",
    api.FanState: "fan",
    api.LightInfo: "light",
    api.LightState: "light",
    api.LockInfo: "lock",
    api.LockEntityState: "lock",
    api.MediaPlayerInfo: "media_player",
    api.MediaPlayerEntityState: "media_player",
    api.SensorInfo: "sensor",
    api.SensorState: "sensor",
    api.SwitchInfo: "switch",
    api.SwitchState: "switch",
}

_IS_ON = Point(key="is_on", type="boolean")
_WORD = Point(key="state", type="string")
_UNITS = {api.TemperatureUnit.CELSIUS: "°C", api.TemperatureUnit.FAHRENHEIT: "°F"}
_TWO_TARGETS = (
    api.ClimateFeature.SUPPORTS_TWO_POINT_TARGET_TEMPERATURE
    | api.ClimateFeature.REQUIRES_TWO_POINT_TARGET_TEMPERATURE
)

Abilities = tuple[Traits, tuple[Point, ...]]


def abilities(entity: api.EntityInfo, traits: Traits, unit: str | None) -> Abilities:
    """The traits with what this entity can do, and its points, the main one first."""
    match entity:
        case api.LightInfo() if _dims(entity):
            return replace(traits, modes=("brightness",)), (
                _IS_ON,
                Point(key="brightness", type="uint64"),
            )
        case api.FanInfo() if entity.supports_speed and 0 < entity.supported_speed_count <= 255:
            speed = Limit(name="speed", step=100 / entity.supported_speed_count, unit="%")
            return replace(traits, features=1, limits=(speed,)), (_IS_ON, _percent("percentage"))
        case api.LightInfo() | api.FanInfo() | api.SwitchInfo():
            return traits, (_IS_ON,)
        case api.CoverInfo() if entity.supports_position:
            return replace(traits, features=7), (_WORD, _percent("current_position"))
        case api.CoverInfo():
            return replace(traits, features=3), (_WORD,)
        case api.ClimateInfo():
            return _climate(entity, traits)
        case api.MediaPlayerInfo():
            # Older firmware has no flags: it always takes a volume, and says if it pauses.
            features = entity.feature_flags or 4 | 16385 * entity.supports_pause
            volume = Point(key="volume_level", type="float64")
            return replace(traits, features=features), (_WORD, volume)
        case api.SensorInfo():
            return traits, (Point(key="state", type="float64", kind="telemetry", unit=unit),)
        case api.BinarySensorInfo():
            return traits, (Point(key="state", type="boolean"),)
    return traits, (_WORD,)


def tidy(value: float) -> float:
    """The wire has 32 bits, so 21.3 arrives as 21.299999."""
    return value if float(value).is_integer() else float(f"{value:.7g}")


def _dims(light: api.LightInfo) -> bool:
    dims = api.LightColorCapability.BRIGHTNESS
    return light.legacy_supports_brightness or any(m & dims for m in light.supported_color_modes)


def _percent(key: str) -> Point:
    return Point(key=key, type="uint64", unit="%")


def _climate(entity: api.ClimateInfo, traits: Traits) -> Abilities:
    unit = _UNITS.get(entity.temperature_unit)  # type: ignore[arg-type]
    low, high, step = numbers = (
        tidy(entity.visual_min_temperature),
        tidy(entity.visual_max_temperature),
        tidy(entity.visual_target_temperature_step),
    )
    has_two = entity.supports_two_point_target_temperature or entity.feature_flags & _TWO_TARGETS
    scale = Limit(name="temperature", min=low, max=high, step=step or None, unit=unit or "")
    traits = replace(
        traits,
        features=2 if has_two else 1,
        modes=tuple(mode.name.lower() for mode in entity.supported_modes),
        limits=(scale,) if all(map(math.isfinite, numbers)) else (),
    )
    return traits, (
        _WORD,
        Point(key="current_temperature", type="float64", kind="telemetry", unit=unit),
        Point(key="temperature", type="float64", unit=unit),
    )
