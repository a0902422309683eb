"""A route: the setting that says which job an event becomes.

A route fixes one event's capability and target. The event supplies only its declared fields.
"""

from collections.abc import Mapping
from typing import Annotated, Any

from msgspec import Meta

from onceward import Rate, Refusal, Settings
from onceward_plugins.events.fields import Field, FieldName, Key, Value

FIRE = "event.fire.v1"
_ADDRESSES = ("device", "device_id", "entity_id", "area_id", "floor_id", "label_id")

Short = Annotated[str, Meta(min_length=1, max_length=255)]
Fired = Annotated[
    str,
    Meta(
        pattern=r"\Aonceward_[a-z0-9_]{1,55}\Z",
        description="Start it with onceward_, then up to 55 lower-case letters, digits and _.",
    ),
]
Written = Annotated[
    str,
    Meta(
        pattern=r"\A[A-Za-z0-9][\w.-]{0,63}/[^\s*,]{1,255}\Z",
        description="Name one target, like home/light.lamp. `onceward targets` lists them.",
    ),
]


class OwnEntity(Settings, frozen=True, kw_only=True):
    """Picks one of the entities that Home Assistant files under the device's MAC."""

    kind: Short
    offers: Short | None = None

    def __str__(self) -> str:
        return self.kind + (f" that offers {self.offers}" if self.offers else "")


class Route(Settings, frozen=True, kw_only=True):
    """One event's outcome: an event fired in Home Assistant, or a capability on a target."""

    fire: Fired | None = None
    capability: Short | None = None
    target: Written | None = None
    own: OwnEntity | None = None
    arguments: dict[FieldName, Any] = {}
    fields: Annotated[dict[Key, Field], Meta(max_length=16)] = {}
    rate: Rate = Rate(30, 60)
    ask: bool = False
    replaces: Annotated[tuple[Short, ...], Meta(max_length=16)] = ()
    """The action calls, or their entities, for which `events check` suggests this event."""

    def __post_init__(self) -> None:
        given = {key for key in ("fire", "capability", "target", "own") if getattr(self, key)}
        if given not in ({"fire"}, {"capability", "target"}, {"capability", "own"}):
            raise ValueError("give fire alone, or capability with either target or own")
        if self.capability == FIRE:
            raise ValueError(f'write fire = "onceward_NAME" in place of {FIRE} and its target')
        if self.fire and self.arguments:
            raise ValueError("fire takes fields, but no arguments")
        names = [*self.arguments, *(each.name_in_job(key) for key, each in self.fields.items())]
        for key, each in self.fields.items():
            if not each.name_in_job(key)[0].isalpha():
                raise ValueError(
                    f"the field {key} needs argument, a name that starts with a letter"
                )
        for name in (*names, *self.fields):
            if name in _ADDRESSES:
                raise ValueError(f"{name} can never come from an event")
            if names.count(name) > 1:
                raise ValueError(f"the argument {name} is given twice")

    @property
    def capability_id(self) -> str:
        return self.capability or FIRE

    @property
    def copied(self) -> dict[str, Field]:
        """The fields, by what the job calls them."""
        return {each.name_in_job(key): each for key, each in self.fields.items()}

    def listed_values(self, device: str) -> dict[str, tuple[Any, ...]]:
        """The values that the route's grant lists."""
        if self.fire:
            return {"event": (self.fire,), "device": (device,)}
        return {name: (value,) for name, value in self.arguments.items()} | {
            name: each.choices
            for name, each in self.copied.items()
            if each.choices and each.required
        }

    def read(self, data: Mapping[str, str | None]) -> dict[str, Value]:
        """Copy an event's data, or raise `Refusal`. None is a value that is not known yet."""
        if data.keys() - self.fields.keys():
            takes = f"only {', '.join(self.fields)}" if self.fields else "no data"
            raise Refusal("EVENT_INVALID", f"Its route takes {takes}.")
        values = {}
        for name, field in self.fields.items():
            text = data.get(name, "")
            if text is None:
                continue
            try:
                if text.strip():
                    values[field.name_in_job(name)] = field.read(text)
                elif field.required:
                    raise ValueError("is missing or empty")
            except ValueError as error:
                raise Refusal("EVENT_INVALID", f"The field {name} {error}.") from None
        return values

    def job_arguments(self, device: str, values: Mapping[str, Value]) -> dict[str, Any]:
        if self.fire:
            return {"event": self.fire, "device": device, "data": dict(values)}
        return {**values, **self.arguments}
