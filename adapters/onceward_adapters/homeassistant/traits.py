"""From an entity's registry entry and state to what capabilities see of it.

What an entity can do stays as it was while it is off or unavailable. Many report less then, and
each new topology voids a Cloud's offers.
"""

import math

from msgspec.structs import replace

from onceward import Limit, Traits
from onceward_adapters.homeassistant import wire
from onceward_adapters.homeassistant.states import Scalar, Seen, domain_of, text

_RESTING = ("off", "standby", "unknown")


def traits_of(
    row: wire.EntityRow, seen: Seen | None, before: Traits | None, degrees: str | None
) -> Traits:
    """`degrees` is the household's unit, in which Home Assistant reads a call's temperature."""
    attributes = seen.attributes if seen else {}
    features = attributes.get("supported_features")
    kind = domain_of(row.entity_id)
    now = Traits(
        kind=kind,
        origin=row.platform,
        category=row.entity_category,
        device_class=text(attributes.get("device_class")) or None,
        features=features if type(features) is int else 0,
        options=seen.options if seen else (),
        secret_options=bool(seen and seen.options and seen.holds_code),
        modes=seen.modes if seen else (),
        limits=_limits(kind, attributes, degrees),
    )
    is_absent = not (seen and seen.available)
    if before and (is_absent or (seen and seen.state in _RESTING)):
        now = replace(
            now,
            features=now.features | before.features,
            modes=now.modes or before.modes,
            limits=now.limits or before.limits,
        )
    if before and is_absent:
        now = replace(
            now,
            device_class=now.device_class or before.device_class,
            options=now.options or before.options,
            secret_options=now.secret_options or before.secret_options,
        )
    return replace(now, limits=tuple(_in_unit(each, degrees) for each in now.limits))


def _limits(kind: str, attributes: dict[str, Scalar], degrees: str | None) -> tuple[Limit, ...]:
    def number(name: str) -> float | None:
        value = attributes.get(name)
        return value if isinstance(value, int | float) and abs(value) < 2**53 else None

    if kind == "fan" and (step := number("percentage_step")):
        return (Limit(name="speed", step=step, unit="%"),)
    low, high = number("min_temp"), number("max_temp")
    if kind == "climate" and degrees and low is not None and high is not None:
        unit = text(attributes.get("temperature_unit")) or degrees
        step = number("target_temp_step")
        return (Limit(name="temperature", min=low, max=high, step=step, unit=unit),)
    return ()


def _in_unit(limit: Limit, degrees: str | None) -> Limit:
    """A state keeps the household's former unit until its entity next reports."""
    if limit.name != "temperature" or limit.unit == degrees:
        return limit
    if {limit.unit, degrees} != {"°C", "°F"} or limit.min is None or limit.max is None:
        return replace(limit, unit="")
    low, high = (
        round(10 * (end * 1.8 + 32 if degrees == "°F" else (end - 32) / 1.8), 6)
        for end in (limit.min, limit.max)
    )
    return Limit(
        name=limit.name, min=math.ceil(low) / 10, max=math.floor(high) / 10, unit=str(degrees)
    )
