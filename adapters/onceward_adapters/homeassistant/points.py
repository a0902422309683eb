"""From a state to typed points.

A value that does not fit its point's type is left out.
"""

import math

from msgspec.structs import replace

from onceward import Observation, Point
from onceward_adapters.homeassistant.states import SECRET_DOMAINS, Scalar, Seen, text

_IS_ON = Point(key="is_on", type="boolean")
_WORD = Point(key="state", type="string")

_MAIN = {
    "light": _IS_ON,
    "switch": _IS_ON,
    "fan": _IS_ON,
    "binary_sensor": Point(key="state", type="boolean"),
    "sensor": Point(key="state", type="string", kind="telemetry"),
    "number": Point(key="state", type="float64"),
    "event": Point(key="state", type="string", kind="event"),
}

_HOUSEHOLD_DEGREES = "°"
_EXTRA = {
    "light": (
        Point(key="brightness", type="uint64"),
        Point(key="color_temp_kelvin", type="uint64", unit="K"),
    ),
    "fan": (
        Point(key="percentage", type="uint64", unit="%"),
        Point(key="preset_mode", type="string"),
    ),
    "climate": (
        Point(key="current_temperature", type="float64", kind="telemetry", unit=_HOUSEHOLD_DEGREES),
        Point(key="temperature", type="float64", unit=_HOUSEHOLD_DEGREES),
        Point(key="current_humidity", type="float64", kind="telemetry", unit="%"),
        Point(key="hvac_action", type="string"),
    ),
    "cover": (
        Point(key="current_position", type="uint64", unit="%"),
        Point(key="current_tilt_position", type="uint64", unit="%"),
    ),
    "vacuum": (Point(key="battery_level", type="uint64", kind="telemetry", unit="%"),),
    "media_player": (
        Point(key="volume_level", type="float64"),
        Point(key="is_volume_muted", type="boolean"),
    ),
    "event": (Point(key="event_type", type="string", kind="event"),),
}


def points_of(
    domain: str, attributes: dict[str, Scalar], before: tuple[Point, ...], degrees: str | None
) -> tuple[Point, ...]:
    """A point stays once seen. Attributes come and go, and each new topology voids offers."""
    if domain in SECRET_DOMAINS:
        return ()
    main = _MAIN.get(domain, _WORD)
    if domain in ("sensor", "number"):
        unit = text(attributes.get("unit_of_measurement")) or None
        if unit or attributes.get("state_class"):
            main = replace(main, type="float64", unit=unit)
    degrees = text(attributes.get("temperature_unit")) or degrees
    known = {point.key for point in before}
    extra = (
        replace(point, unit=degrees) if point.unit == _HOUSEHOLD_DEGREES else point
        for point in _EXTRA.get(domain, ())
        if point.key in attributes or point.key in known
    )
    return (main, *extra)


def observation_of(points: tuple[Point, ...], seen: Seen) -> Observation:
    """The values that a state gives for these points."""
    if not seen.available:
        return Observation(available=False, observed_at_ms=seen.updated_at_ms)
    state = None if seen.state == "unknown" else seen.state
    values = {}
    for point in points:
        given = state if point is points[0] else seen.attributes.get(point.key)
        if (value := _typed(point, given)) is not None:
            values[point.key] = value
    return Observation(
        available=True, observed_at_ms=seen.updated_at_ms, state=state, values=values
    )


def _typed(point: Point, value: Scalar) -> Scalar:
    if point.type == "string":
        return value if isinstance(value, str) else None
    if point.type == "boolean":
        return value if isinstance(value, bool) else {"on": True, "off": False}.get(str(value))
    if value is None or isinstance(value, bool):
        return None
    try:
        number = float(value)
    except (ValueError, OverflowError):
        return None
    if not math.isfinite(number):
        return None
    if point.type == "float64":
        return number
    return round(number) if 0 <= number < 2**53 else None
