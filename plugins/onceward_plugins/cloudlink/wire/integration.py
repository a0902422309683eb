"""The messages that carry a topology and its observations.

One bad item would block its stream, so both ends check them all.
"""

from collections.abc import Sequence
from typing import Annotated, Literal

from msgspec import UNSET, Meta, UnsetType

from onceward import Refusal
from onceward_plugins.cloudlink.wire.fields import (
    Closed,
    DisplayText,
    Identifier,
    Int64,
    LongText,
    ShortText,
    Uint64,
    plain_text,
    text,
)

EXTENSION = "aether.cloudlink.integration.v1alpha1"
TOPOLOGY_SCHEMA = "aether.integration.topology-snapshot.v1alpha1"
OBSERVATIONS_SCHEMA = "aether.integration.observation-batch.v1alpha1"
MAX_STRING = 4096
MAX_POINTS = 64

_DECIMAL = r"0|-?[1-9][0-9]*|-?(?:0|[1-9][0-9]*)\.[0-9]*[1-9]"
_BASE64URL = r"(?:[\w-]{4})*(?:[\w-][AQgw]|[\w-]{2}[AEIMQUYcgkosw048])?"


class _Value(Closed, tag_field="type", frozen=True):
    @property
    def type(self) -> str:
        return str(self.__struct_config__.tag)


class BooleanValue(_Value, tag="boolean", frozen=True):
    value: bool


class Int64Value(_Value, tag="int64", frozen=True):
    value: Int64


class Uint64Value(_Value, tag="uint64", frozen=True):
    value: Uint64


class Float64Value(_Value, tag="float64", frozen=True):
    value: float


class DecimalValue(_Value, tag="decimal", frozen=True):
    value: Annotated[str, text(_DECIMAL, 96, "VALUE_ENCODING_INVALID")]


class StringValue(_Value, tag="string", frozen=True):
    value: Annotated[str, Meta(max_length=MAX_STRING)]


class BytesValue(_Value, tag="bytes", frozen=True):
    encoding: Literal["base64url"]
    value: Annotated[str, text(f"(?a:{_BASE64URL})", 16_384, "VALUE_ENCODING_INVALID")]


Value = (
    BooleanValue | Int64Value | Uint64Value | Float64Value | DecimalValue | StringValue | BytesValue
)


class Area(Closed, frozen=True):
    area_id: Identifier
    name: DisplayText


class Device(Closed, frozen=True):
    device_id: Identifier
    name: DisplayText
    area_id: Identifier | UnsetType = UNSET
    manufacturer: DisplayText | UnsetType = UNSET
    model: DisplayText | UnsetType = UNSET
    software_version: ShortText | UnsetType = UNSET
    hardware_version: ShortText | UnsetType = UNSET


class Point(Closed, frozen=True):
    """One value that an entity reports, such as `is_on`."""

    point_key: Identifier
    title: DisplayText
    kind: Literal["telemetry", "status", "event"]
    value_type: Literal["boolean", "int64", "uint64", "float64", "decimal", "string", "bytes"]
    unit: Annotated[str, Meta(min_length=1, max_length=32)] | UnsetType = UNSET


class Entity(Closed, frozen=True):
    entity_id: Identifier
    source_address: Identifier
    name: DisplayText
    entity_kind: Identifier
    points: Annotated[tuple[Point, ...], Meta(min_length=1, max_length=MAX_POINTS)]
    device_id: Identifier | UnsetType = UNSET
    area_id: Identifier | UnsetType = UNSET

    @property
    def name_at_home(self) -> str:
        """The target's name at the gateway, such as `light.lamp`."""
        return plain_text(self.source_address)

    def point(self, key: str) -> Point:
        for point in self.points:
            if point.point_key == key:
                return point
        raise Refusal("REFERENCE_NOT_FOUND", f"{self.source_address} has no point {key}.")


class Topology(Closed, frozen=True):
    """One generation of an integration's areas, devices and entities."""

    schema: Literal["aether.integration.topology-snapshot.v1alpha1"]
    integration_id: Identifier
    integration_kind: Identifier
    snapshot_generation: Uint64
    observed_at_ms: Uint64
    areas: Annotated[tuple[Area, ...], Meta(max_length=4096)]
    devices: Annotated[tuple[Device, ...], Meta(max_length=16_384)]
    entities: Annotated[tuple[Entity, ...], Meta(max_length=65_536)]


class Observation(Closed, frozen=True):
    """One point's value at one time."""

    entity_id: Identifier
    point_key: Identifier
    observed_at_ms: Uint64
    quality: Literal["good", "uncertain", "bad", "unavailable"]
    value: Value | UnsetType = UNSET
    diagnostic: LongText | UnsetType = UNSET


class Observations(Closed, frozen=True):
    """A batch of observations, for one generation of a topology."""

    schema: Literal["aether.integration.observation-batch.v1alpha1"]
    integration_id: Identifier
    snapshot_generation: Uint64
    batch_id: Identifier
    observed_at_ms: Uint64
    observations: Annotated[tuple[Observation, ...], Meta(min_length=1, max_length=65_536)]


class Snapshot:
    """A topology whose identities are unique and whose references all resolve."""

    def __init__(self, topology: Topology) -> None:
        self.topology = topology
        self.generation = int(topology.snapshot_generation)
        self.entities = {entity.entity_id: entity for entity in topology.entities}
        areas = _unique([area.area_id for area in topology.areas])
        devices = _unique([device.device_id for device in topology.devices])
        _unique([entity.entity_id for entity in topology.entities])
        _unique([entity.source_address for entity in topology.entities])
        for device in topology.devices:
            _resolve(device.area_id, areas)
        for entity in topology.entities:
            _unique([point.point_key for point in entity.points])
            _resolve(entity.area_id, areas)
            _resolve(entity.device_id, devices)

    def check_generation(self, integration_id: str, generation: int) -> None:
        """Refuse any integration and generation but its own."""
        if integration_id != self.topology.integration_id or generation > self.generation:
            raise Refusal("REFERENCE_NOT_FOUND", "No such topology has been published.")
        if generation < self.generation:
            raise Refusal("TOPOLOGY_GENERATION_STALE", "The topology has changed since.")

    def entity(self, entity_id: str) -> Entity:
        """The entity with this id, or `Refusal`."""
        if entity := self.entities.get(entity_id):
            return entity
        raise Refusal("REFERENCE_NOT_FOUND", "No exposed entity has this id.")

    def check_observations(self, batch: Observations) -> None:
        """Refuse a batch unless every item fits a point of this topology."""
        self.check_generation(batch.integration_id, batch.snapshot_generation)
        for seen in batch.observations:
            point = self.entity(seen.entity_id).point(seen.point_key)
            if (seen.value is not UNSET) != (seen.quality in ("good", "uncertain")):
                raise Refusal("OBSERVATION_VALUE_INVALID", "A value does not suit its quality.")
            if seen.value is not UNSET and seen.value.type != point.value_type:
                raise Refusal("VALUE_TYPE_MISMATCH", "A value is not of its point's type.")


def _unique(identities: Sequence[str]) -> set[str]:
    found = set(identities)
    if len(found) != len(identities):
        raise Refusal("IDENTITY_CONFLICT", "The topology uses one identity twice.")
    return found


def _resolve(reference: str | UnsetType, known: set[str]) -> None:
    if reference is not UNSET and reference not in known:
        raise Refusal("REFERENCE_NOT_FOUND", "The topology names an area or device that it lacks.")
