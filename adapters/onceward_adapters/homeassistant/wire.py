"""What is read of Home Assistant's messages. A field that is not named here is never decoded.

That is how identity keys stay out of the process: they are in `unique_id` and `identifiers`.
Integrations fill some fields freely, so those are `Any`: one odd row must not hide a whole home.
"""

from datetime import datetime
from typing import Any

from msgspec import Raw, Struct, field

ENTITY_ID = r"[a-z0-9_]{1,64}\.[a-z0-9_]{1,255}"


class Error(Struct, frozen=True):
    """Why a command failed."""

    code: Any = ""
    message: Any = ""


class Event(Struct, frozen=True):
    """An event, with its data still undecoded."""

    event_type: str = ""
    data: Raw = Raw(b"{}")


class Message(Struct, frozen=True):
    """Any message on the WebSocket."""

    type: str
    id: int | None = None
    success: bool | None = None
    result: Raw = Raw(b"null")
    error: Error = field(default_factory=Error)
    event: Event | None = None


class Units(Struct, frozen=True):
    """The household's units."""

    temperature: str | None = None


class Config(Struct, frozen=True):
    """The answer to `get_config`."""

    state: str = "RUNNING"
    version: str = ""
    unit_system: Units = field(default_factory=Units)


class User(Struct, frozen=True):
    """The token's user."""

    is_admin: bool = False


class State(Struct, frozen=True):
    """One entity's state."""

    entity_id: str
    state: str
    attributes: dict[str, Any] = {}
    last_changed: datetime | None = None
    last_updated: datetime | None = None


class StateChange(Struct, frozen=True):
    """The data of `state_changed`."""

    entity_id: str
    new_state: State | None = None


class Wrapped(Struct, frozen=True):
    """The switch that an entity shows as another type."""

    entity_id: Any = None


class EntityOptions(Struct, frozen=True):
    """An entity's options in the registry."""

    switch_as_x: Wrapped | None = None


class EntityRow(Struct, frozen=True):
    """A row of the entity registry."""

    id: str
    entity_id: str
    platform: str = ""
    device_id: str | None = None
    area_id: str | None = None
    disabled_by: str | None = None
    entity_category: str | None = None
    translation_key: Any = None
    name: Any = None
    original_name: Any = None
    options: EntityOptions | None = None


class DeviceRow(Struct, frozen=True):
    """A row of the device registry."""

    id: str
    area_id: str | None = None
    name: Any = None
    name_by_user: Any = None
    manufacturer: Any = None
    model: Any = None
    sw_version: Any = None
    hw_version: Any = None
    connections: list[list[Any]] = []
    parent_device_id: str | None = None


class AreaRow(Struct, frozen=True):
    """A row of the area registry."""

    area_id: str
    name: Any = None


class EntityChange(Struct, frozen=True):
    """The data of `entity_registry_updated`."""

    entity_id: str
    action: str = ""
    old_entity_id: str | None = None
    changes: dict[str, Raw] = {}


class Field(Struct, frozen=True):
    """One field of an action, or a section of them."""

    selector: dict[str, Raw] | None = None
    fields: "dict[str, Field | None]" = {}


class Description(Struct, frozen=True):
    """How Home Assistant describes an action."""

    target: dict[str, Any] | None = None
    fields: dict[str, Field | None] = {}


class Notification(Struct, frozen=True):
    """A Z-Wave notification. An entry control's `event_data`, which is a code, is left out."""

    device_id: Any = None
    command_class: Any = None
    type: Any = None
    event: Any = None
    event_label: Any = None
    parameters: Any = None


class Responses(Struct, frozen=True):
    """What an action that was asked for a response answers, by entity id."""

    response: dict[str, Raw]


class Script(Struct, frozen=True):
    """The answer to `script/config`."""

    config: dict[str, Any]
