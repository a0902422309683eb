"""The settings under `[plugins.events]`.

A route that does not fit its capability is refused when the file is loaded.
"""

from collections.abc import Mapping
from typing import Annotated, Any

import msgspec
from msgspec import Meta, inspect

from onceward import AdapterName, Capability, Settings
from onceward_plugins.events.routes import Route, Short
from onceward_plugins.events.rules import EventName, Rules, profiles

_FIELD_TYPES: dict[type, tuple[str, ...]] = {
    inspect.StrType: ("text", "date"),
    inspect.IntType: ("integer",),
    inspect.FloatType: ("integer",),
    inspect.BoolType: ("boolean",),
}


class DeviceSettings(Rules, frozen=True, kw_only=True):
    """One device's table: its own rules, and the profile that they are laid over."""

    profile: Short | None = None
    adapter: AdapterName | None = None
    """The Home Assistant that gets fired events and knows the device's own entities."""
    without: Annotated[tuple[EventName, ...], Meta(max_length=256)] = ()

    def __post_init__(self) -> None:
        if self.profile is not None and self.profile not in profiles():
            raise ValueError(f"there is no such profile. Choose from: {', '.join(profiles())}")
        for name in self.without:
            if name not in self._base().routes:
                raise ValueError(f"without names {name}, which is no route of the profile")
        if self.adapter is None and not all(each.target for each in self.rules().routes.values()):
            raise ValueError('name the Home Assistant adapter, such as adapter = "home"')

    def rules(self) -> Rules:
        """The profile, with the owner's own table laid over it."""
        base = self._base()
        kept = {name: route for name, route in base.routes.items() if name not in self.without}
        return Rules(
            model=self.model or base.model, leave=base.leave + self.leave, routes=kept | self.routes
        )

    def _base(self) -> Rules:
        return profiles()[self.profile] if self.profile else Rules()


class EventsSettings(Settings, frozen=True, kw_only=True):
    devices: Annotated[dict[str, DeviceSettings], Meta(max_length=256)] = {}


def check_fit(
    settings: EventsSettings,
    capabilities: Mapping[str, Capability[Any]],
    adapter_types: Mapping[str, str],
) -> None:
    """Raise ValueError, naming the key, if a route could never make a valid job."""
    for name, device in settings.devices.items():
        key = f"devices.{name}"
        if adapter_types.get(name) != "esphome":
            raise ValueError(f'{key}: there is no [adapters.{name}] with type = "esphome".')
        if device.adapter and adapter_types[device.adapter] != "homeassistant":
            raise ValueError(f'{key}.adapter: it must have type = "homeassistant".')
        for event, route in device.routes.items():
            try:
                _check_route(route, capabilities, adapter_types)
            except ValueError as error:
                raise ValueError(f"{key}.routes.{event}: {error}.") from None


def _check_route(
    route: Route, capabilities: Mapping[str, Capability[Any]], adapter_types: Mapping[str, str]
) -> None:
    if route.capability is None:
        return
    capability = capabilities.get(route.capability)
    if capability is None:
        raise ValueError(
            f"no enabled plugin provides {route.capability}. `onceward plugins` lists what does"
        )
    if route.target and (adapter := route.target.partition("/")[0]) not in adapter_types:
        raise ValueError(f"there is no [adapters.{adapter}]")
    if route.own and route.own.kind not in capability.kinds:
        raise ValueError(f"{capability.id} applies to {', '.join(capability.kinds)}")
    takes = {each.encode_name: each for each in msgspec.structs.fields(capability.arguments)}
    for name in (*route.arguments, *route.copied):
        if name not in takes:
            raise ValueError(
                f"{capability.id} has no argument {name}. It has {', '.join(takes) or 'none'}"
            )
    for name, argument in takes.items():
        _check_argument(route, argument, must_list=name in capability.pinned_fields)


def _check_argument(route: Route, argument: msgspec.structs.FieldInfo, *, must_list: bool) -> None:
    name = argument.encode_name
    field, listed = route.copied.get(name), route.listed_values("").get(name, ())
    if must_list and not listed:
        raise ValueError(f"fix {name} under arguments, or make it a required field with choices")
    if argument.required and not (listed or (field and field.required)):
        raise ValueError(f"give {name} under arguments, or as a required field")
    fitting = _FIELD_TYPES.get(type(inspect.type_info(argument.type)))
    if field and fitting and field.type not in fitting:
        raise ValueError(f'the field for {name} needs type = "{fitting[0]}"')
    for value in listed:
        try:
            msgspec.convert(value, argument.type)
        except msgspec.ValidationError as error:
            # Other messages quote the value, which may be a code.
            reason = f" ({error})" if str(error).startswith("Expected") else ""
            raise ValueError(f"{name} cannot take this value{reason}") from None
