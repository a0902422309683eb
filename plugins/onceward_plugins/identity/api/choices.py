"""The route that lists what the person editor offers, so that nobody has to type an entity id.

A choice allows nothing: the route that takes it checks it like a typed one.
"""

from msgspec import Struct

from onceward import Target
from onceward_plugins.identity.api.routes import ADMIN, Routes
from onceward_plugins.identity.settings import DEFAULT_PERMISSION

_ONLY_REPORTING = ("sensor", "binary_sensor", "device_tracker", "person", "sun", "weather", "zone")


class Choice(Struct, frozen=True):
    """An entity, with the name that the household knows it by."""

    entity_id: str
    title: str


class Choices(Struct, frozen=True):
    """What a person can be given."""

    trackers: list[Choice]
    devices: list[Choice]
    permissions: list[str]


class Choosing(Routes):
    def register(self) -> None:
        self.add("GET", "/choices", self.choices, ADMIN)

    async def choices(self) -> Choices:
        """The trusted trackers that belong to nobody, and the devices and permissions to grant."""
        home, trackers = self.home, self.home.trackers
        free = [each for each in trackers.trusted() if not trackers.owner(home.roster, each.name)]
        devices = [
            Choice(home.rights.written(f"{adapter}/{target.name}"), target.title)
            for adapter, provider in self.host.providers.items()
            for target in provider.targets.values()
            if _can_be_operated(target)
        ]
        return Choices(
            _by_title([Choice(each.name, each.title) for each in free]),
            _by_title(devices),
            sorted({DEFAULT_PERMISSION, *home.settings.permissions}),
        )


def _can_be_operated(target: Target) -> bool:
    traits = target.traits
    return not (target.name.startswith("@") or traits.category or traits.kind in _ONLY_REPORTING)


def _by_title(choices: list[Choice]) -> list[Choice]:
    return sorted(choices, key=lambda choice: choice.title.casefold())
