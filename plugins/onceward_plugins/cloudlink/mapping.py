"""Translates targets and their observed state into the Cloud's entities and points.

No name or value makes the result invalid.
"""

import re
from collections.abc import Iterable
from typing import Any

from onceward import Area, Device, Observation, Point, Target
from onceward_plugins.cloudlink.wire.fields import identifier, short_hash
from onceward_plugins.cloudlink.wire.integration import MAX_POINTS, MAX_STRING
from onceward_plugins.cloudlink.wire.signing import Members
from onceward_plugins.cloudlink.wire.strict import is_safe

# The contract wants at least one point, so a target that has none tells whether it is there.
_AVAILABLE = Point(key="available", type="boolean")
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f\ufeff\ud800-\udfff]")
_SURROGATE = re.compile(r"[\ud800-\udfff]")


def entity_id(target: Target) -> str:
    """The Cloud's id for a target: its stable id or, lacking one, a hash of its name."""
    return identifier(target.id) if target.id else "x:n:" + short_hash(target.name)


def describe(targets: Iterable[Target]) -> Members:
    """The areas, devices and entities of these targets and no others, in a fixed order."""
    areas: dict[str, Members] = {}
    devices: dict[str, Members] = {}
    entities: dict[str, Members] = {}

    def area_id(area: Area | None) -> str | None:
        if not area:
            return None
        key = identifier(area.id)
        areas[key] = {"area_id": key, "name": _display(area.title) or key}
        return key

    def device_id(device: Device | None) -> str | None:
        if not device:
            return None
        key = identifier(device.id)
        devices[key] = _present(
            device_id=key,
            name=_display(device.title) or key,
            area_id=area_id(device.area),
            manufacturer=_display(device.manufacturer),
            model=_display(device.model),
            software_version=_display(device.software_version, 128),
            hardware_version=_display(device.hardware_version, 128),
        )
        return key

    for target in sorted(targets, key=lambda target: target.name):
        key = entity_id(target)
        entities[key] = _present(
            entity_id=key,
            source_address=identifier(target.name),
            name=_display(target.title) or identifier(target.name),
            entity_kind=identifier(target.traits.kind),
            device_id=device_id(target.device),
            area_id=area_id(target.area),
            points=[
                _present(
                    point_key=point_key,
                    title=_display(point.key.replace("_", " ").capitalize()) or point_key,
                    kind=point.kind,
                    value_type=point.type,
                    unit=_display(point.unit, 32),
                )
                for point_key, point in _points(target).items()
            ],
        )
    found = {"areas": areas, "devices": devices, "entities": entities}
    return {name: [items[key] for key in sorted(items)] for name, items in found.items()}


def readings(target: Target, seen: Observation | None, connected: bool) -> list[Members]:
    """Each point's quality and value. While the provider is away, a value is only the last seen."""
    found = []
    for key, point in _points(target).items():
        quality = "good" if connected else "uncertain"
        value: Any
        if point is _AVAILABLE:
            value, quality = connected and (not seen or seen.available), "good"
        else:
            value = _value(point, seen.values.get(point.key)) if seen and seen.available else None
        reading: Members = {"point_key": key, "quality": "unavailable"}
        if value is not None:
            reading.update(quality=quality, value={"type": point.type, "value": value})
        found.append(reading)
    return found


def _points(target: Target) -> dict[str, Point]:
    return {identifier(point.key): point for point in target.points[:MAX_POINTS] or [_AVAILABLE]}


def _value(point: Point, value: object) -> Any:
    if isinstance(value, bool):
        return value if point.type == "boolean" else None
    if isinstance(value, str):
        return _SURROGATE.sub("\ufffd", value[:MAX_STRING]) if point.type == "string" else None
    if isinstance(value, int | float):
        if point.type == "uint64" and 0 <= value < 2**64 and value == int(value):
            return str(int(value))
        if point.type == "float64" and abs(value) < 1e308 and is_safe(float(value)):
            return float(value)
    return None


def _display(text: str | None, max_length: int = 256) -> str | None:
    return _UNPRINTABLE.sub(" ", text or "").strip()[:max_length] or None


def _present(**members: Any) -> Members:
    return {name: value for name, value in members.items() if value is not None}
