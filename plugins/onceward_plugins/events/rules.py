"""The rules of one device: its model, its routes and the events that are left alone.

The gateway and the firmware check judge an event by the same rules.
"""

import re
import tomllib
from collections.abc import Mapping
from fnmatch import fnmatchcase
from functools import cache
from importlib.resources import files
from typing import Annotated

import msgspec
from msgspec import Meta

from onceward import Refusal, Settings
from onceward_plugins.events.fields import Value
from onceward_plugins.events.routes import Route, Short

PREFIX = "esphome."
_TEMPLATE = re.compile(r"\{[{%]")

EventName = Annotated[
    str,
    Meta(
        pattern=r"\A(?!esphome\.)[A-Za-z0-9_.-]{1,56}\Z",
        description="Write the name without `esphome.`: up to 56 letters, digits, dots, - and _.",
    ),
]
Pattern = Annotated[
    str,
    Meta(
        pattern=r"\A(?!esphome\.)[A-Za-z0-9_.*-]{1,56}\Z",
        description="Write the event's name without `esphome.`. A * matches anything.",
    ),
]


class Rules(Settings, frozen=True, kw_only=True):
    """The shape of a profile, and of the owner's own table."""

    model: Short | None = None
    leave: Annotated[tuple[Pattern, ...], Meta(max_length=64)] = ()
    """Events that are Home Assistant's to handle, unless they have a route."""
    routes: Annotated[dict[EventName, Route], Meta(max_length=256)] = {}

    def leaves(self, event: str) -> bool:
        name = event.removeprefix(PREFIX)
        return name not in self.routes and any(fnmatchcase(name, each) for each in self.leave)

    def check_model(self, model: str) -> None:
        if self.model not in (None, model):
            raise Refusal("EVENT_WRONG_MODEL", f"The device's model is not {self.model}.")

    def read(self, event: str, data: Mapping[str, str | None]) -> tuple[str, dict[str, Value]]:
        """The name of the event's route and the values that it copies, or `Refusal`."""
        name = event.removeprefix(PREFIX)
        if name == event or name not in self.routes:
            raise Refusal("EVENT_UNROUTED", "The event has no route.")
        return name, self.routes[name].read(data)


def screen(data: Mapping[str, str | None], *, templated: bool) -> None:
    """Refuse what no route could allow."""
    if "device_id" in data or "device" in data:
        raise Refusal("EVENT_FORGED", "The event says which device it is from.")
    if templated or any(_TEMPLATE.search(value or "") for value in data.values()):
        raise Refusal("EVENT_TEMPLATE", "The event carries a template.")


@cache
def profiles() -> dict[str, Rules]:
    """The ready-made rules that ship in `profiles/`, by name."""
    return {
        file.name.removesuffix(".toml"): msgspec.convert(
            tomllib.loads(file.read_text("utf-8")), Rules
        )
        for file in files(__package__).joinpath("profiles").iterdir()
        if file.name.endswith(".toml")
    }
