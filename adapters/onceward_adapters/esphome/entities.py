"""A device's entities and states, as targets and observations.

A name that could mean two entities takes no job.
"""

import math
import re
from collections import Counter

import aioesphomeapi as api
from msgspec import Struct

from onceward import Area, Device, Observation, Point, Target, Traits

MAX_ENTITIES = 1024
SWITCHED = ("fan", "light", "switch")

# Text entities and text sensors are left out, since their state may be a code.
_KINDS: dict[type, str] = {
    api.BinarySensorInfo: "binary_sensor",
    api.BinarySensorState: "binary_sensor",
    api.FanInfo: "fan",
    api.FanState: "fan",
    api.LightInfo: "light",
    api.LightState: "light",
    api.SensorInfo: "sensor",
    api.SensorState: "sensor",
    api.SwitchInfo: "switch",
    api.SwitchState: "switch",
}
_CATEGORIES = {api.EntityCategory.NONE: None, api.EntityCategory.DIAGNOSTIC: "diagnostic"}


class Identity(Struct, frozen=True, kw_only=True):
    """What the connection says of the device. No message can change it."""

    name: str
    mac: str
    model: str
    project: str
    encrypted: bool


class Address(Struct, frozen=True):
    """Valid only on the connection that listed it."""

    kind: str
    device_id: int
    key: int


def identity(info: api.DeviceInfo, encrypted: bool) -> Identity:
    """Who the device says that it is."""
    return Identity(
        name=_shown(info.name),
        mac=_shown(info.mac_address).lower(),
        model=_shown(info.project_name.partition(".")[2] or info.model),
        project=_shown(info.project_name),
        encrypted=encrypted,
    )


def address(of: api.EntityInfo | api.EntityState) -> Address:
    """Where an entity, or the entity of a state, is on this connection."""
    return Address(_KINDS.get(type(of), ""), of.device_id, of.key)


def targets(info: api.DeviceInfo, listed: list[api.EntityInfo]) -> dict[Address, Target]:
    """A target for each listed entity of a supported kind."""
    known = [each for each in listed if type(each) in _KINDS]
    parts = {each.device_id: _slug(each.name) for each in info.devices}
    names = [_name(each, parts) for each in known]
    uses = Counter([*names, *map(address, known)])
    device = _device(info)
    return {
        address(each): _target(each, name, device, uses[name] > 1 or uses[address(each)] > 1)
        for each, name in zip(known, names, strict=True)
    }


def observation(state: api.EntityState, now_ms: int) -> Observation:
    """A state in neutral terms. A missing or infinite value is left out."""
    value = getattr(state, "state", math.nan)
    if getattr(state, "missing_state", False) or not math.isfinite(value):
        return Observation(available=True, observed_at_ms=now_ms)
    if isinstance(value, float) and not value.is_integer():
        value = float(f"{value:.7g}")  # The wire has 32 bits, so 21.3 arrives as 21.299999.
    word = ("on" if value else "off") if isinstance(value, bool) else f"{value:.15g}"
    point = "is_on" if address(state).kind in SWITCHED else "state"
    return Observation(available=True, observed_at_ms=now_ms, state=word, values={point: value})


def _name(entity: api.EntityInfo, parts: dict[int, str]) -> str:
    part = f"{parts.get(entity.device_id, entity.device_id)}." if entity.device_id else ""
    return f"{_KINDS[type(entity)]}.{part}{_slug(entity.object_id)}"


def _target(entity: api.EntityInfo, name: str, device: Device, ambiguous: bool) -> Target:
    kind = _KINDS[type(entity)]
    if kind == "sensor":
        unit = _shown(getattr(entity, "unit_of_measurement", "")) or None
        point = Point(key="state", type="float64", kind="telemetry", unit=unit)
    else:
        point = Point(key="is_on" if kind in SWITCHED else "state", type="boolean")
    restarts = entity.icon.startswith("mdi:restart")
    return Target(
        id=name,
        name=name,
        title=_shown(entity.name) or device.title,
        traits=Traits(
            kind=kind,
            origin="esphome",
            # A category that is newer than this code is refused like the known ones.
            category=_CATEGORIES.get(entity.entity_category, "config"),  # type: ignore[arg-type]
            device_class=_shown(getattr(entity, "device_class", "")) or None,
        ),
        points=(point,),
        device=device,
        area=device.area,
        excluded="two entities share this name. Rename one in the firmware." if ambiguous else None,
        caution="Its icon is that of a restart or reset switch." if restarts else None,
    )


def _device(info: api.DeviceInfo) -> Device:
    known = identity(info, encrypted=False)
    area = _shown(info.suggested_area)
    return Device(
        id=_slug(known.mac.replace(":", "")),
        title=_shown(info.friendly_name) or known.name or known.mac,
        area=Area(id="area", title=area) if area else None,
        manufacturer=_shown(info.manufacturer) or None,
        model=known.model or None,
        software_version=_shown(info.project_version or info.esphome_version) or None,
        macs=(known.mac,),
    )


def _slug(text: str) -> str:
    return re.sub(r"[^a-z0-9_-]", "_", text[:128].lower()) or "_"


def _shown(text: str) -> str:
    return "".join(filter(str.isprintable, text[:128])).strip()
