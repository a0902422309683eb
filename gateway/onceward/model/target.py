"""What an adapter reports about its provider, in terms that name no provider."""

from typing import Literal

from msgspec import Struct

from onceward.model.limits import Range


class Limit(Range, frozen=True, kw_only=True):
    """The range that a device takes of one quantity, such as a thermostat's `temperature`."""

    name: str
    unit: str = ""


class Traits(Struct, frozen=True, kw_only=True):
    """All that capabilities and bindings see of a target. It holds no address."""

    kind: str
    """Such as `light`, `lock` or, for a service target, `mqtt`."""
    origin: str = ""
    """What implements it inside the provider, such as a Home Assistant platform."""
    category: str | None = None
    """`config` or `diagnostic` for a control of the device itself."""
    device_class: str | None = None
    features: int = 0
    options: tuple[str, ...] = ()
    """The choices that it offers, if it is a selector."""
    secret_options: bool = False
    """Whether those may be codes, and so are never shown."""
    modes: tuple[str, ...] = ()
    """The ways in which it can work, such as a light's `onoff` or `brightness`."""
    limits: tuple[Limit, ...] = ()

    def limit(self, name: str) -> Limit | None:
        """The one of its `limits` that has this name."""
        return next((each for each in self.limits if each.name == name), None)


class Area(Struct, frozen=True, kw_only=True):
    """A place in the home, such as a room. `id` survives a rename."""

    id: str
    title: str


class Device(Struct, frozen=True, kw_only=True):
    """The piece of hardware that a target belongs to. It may have several targets."""

    id: str
    title: str
    area: Area | None = None
    manufacturer: str | None = None
    model: str | None = None
    software_version: str | None = None
    hardware_version: str | None = None
    macs: tuple[str, ...] = ()
    """Network addresses, in lower case with colons."""


class Point(Struct, frozen=True, kw_only=True):
    """One value that can be observed on a target."""

    key: str
    type: Literal["boolean", "uint64", "float64", "string"]
    kind: Literal["status", "telemetry", "event"] = "status"
    unit: str | None = None


class Target(Struct, frozen=True, kw_only=True):
    """One thing in an adapter's topology. People write it `adapter/name`."""

    id: str | None
    """Survives a rename. Without one it can be observed, but takes no job."""
    name: str
    """A name that starts with `@` is a service target: operations that have no entity."""
    title: str
    traits: Traits
    points: tuple[Point, ...] = ()
    members: tuple[str, ...] = ()
    """The names of the targets that an operation on this one reaches, if it is a group."""
    device: Device | None = None
    area: Area | None = None
    excluded: str | None = None
    """Why it never takes a job, whatever is granted."""
    caution: str | None = None
    """What the owner should know when granting it."""


class Observation(Struct, frozen=True, kw_only=True):
    """What the provider last said about a target. It is never part of a receipt."""

    available: bool
    observed_at_ms: int
    state: str | None = None
    """The provider's own word, such as `on` or `home`. None if unknown or possibly secret."""
    values: dict[str, bool | int | float | str] = {}
    """By point key. A point whose value is unknown is left out."""
    absence: str = ""
    """How the adapter knows that it is not available, if that helps the owner. Never a secret."""


def target_identity(adapter: str, stable_id: str) -> str:
    """How a request or a grant writes a target by its stable id: `adapter/#id`."""
    return f"{adapter}/#{stable_id}"
