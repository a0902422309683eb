"""A device's entities, as targets.

A name that could mean two entities takes no job.
"""

import re
from collections import Counter

import aioesphomeapi as api
from msgspec import Struct

from onceward import Area, Device, Target, Traits
from onceward_adapters.entities import BUTTON
from onceward_adapters.esphome.kinds import KINDS, abilities

MAX_ENTITIES = 1024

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
    return Address(KINDS.get(type(of), ""), of.device_id, of.key)


def targets(info: api.DeviceInfo, listed: list[api.EntityInfo]) -> dict[Address, Target]:
    """A target for each listed entity of a supported kind."""
    known = [each for each in listed if type(each) in KINDS]
    parts = {each.device_id: _slug(each.name) for each in info.devices}
    names = [_name(each, parts) for each in known]
    uses = Counter([*names, *map(address, known)])
    device = _device(info)
    return {
        address(each): _target(each, name, device, uses[name] > 1 or uses[address(each)] > 1)
        for each, name in zip(known, names, strict=True)
    }


def _name(entity: api.EntityInfo, parts: dict[int, str]) -> str:
    part = f"{parts.get(entity.device_id, entity.device_id)}." if entity.device_id else ""
    return f"{KINDS[type(entity)]}.{part}{_slug(entity.object_id)}"


def _target(entity: api.EntityInfo, name: str, device: Device, ambiguous: bool) -> Target:
    traits = Traits(
        kind=KINDS[type(entity)],
        origin="esphome",
        # A category that is newer than this code is refused like the known ones.
        category=_CATEGORIES.get(entity.entity_category, "config"),  # type: ignore[arg-type]
        device_class=_shown(getattr(entity, "device_class", "")) or None,
    )
    unit = _shown(getattr(entity, "unit_of_measurement", "")) or None
    traits, points = abilities(entity, traits, unit)
    caution = BUTTON if traits.kind == "button" else None
    restarts = entity.icon.startswith("mdi:restart")
    return Target(
        id=name,
        name=name,
        title=_shown(entity.name) or device.title,
        traits=traits,
        points=points,
        device=device,
        area=device.area,
        excluded="two entities share this name. Rename one in the firmware." if ambiguous else None,
        caution="Its icon is that of a restart or reset switch." if restarts else caution,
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
