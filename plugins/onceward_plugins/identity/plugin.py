"""The `identity` plugin's entry point.

It answers questions and keeps records. Only a person's own credential can send a job.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from onceward import Capability, Finding, Host, Service, Transaction, hookimpl
from onceward_plugins.http import Web
from onceward_plugins.identity import feeds, pages, people, schema
from onceward_plugins.identity.api import (
    access,
    choices,
    chores,
    dashboard,
    history,
    pruning,
    records,
    registering,
)
from onceward_plugins.identity.household import Household
from onceward_plugins.identity.settings import IdentitySettings
from onceward_plugins.identity.wording import PeopleWording

onceward_api = 1

_FIXED = ("adapter", "mqtt_adapter", "frigate_events_topic", "weather_topic")
_ROUTES = (
    registering.Registering,
    dashboard.Dashboard,
    records.People,
    pruning.Pruning,
    history.History,
    access.Access,
    chores.Chores,
    choices.Choosing,
)


class Identity(Service[IdentitySettings]):
    """Connects the household to its adapters, and registers the routes and pages."""

    settings_type = IdentitySettings
    migrations = schema.MIGRATIONS
    reloadable = tuple(name for name in IdentitySettings.__struct_fields__ if name not in _FIXED)
    needs = ("http",)

    @classmethod
    def check_settings(
        cls,
        settings: IdentitySettings,
        capabilities: Mapping[str, Capability[Any]],
        adapter_types: Mapping[str, str],
    ) -> None:
        for key, wanted in (("adapter", "homeassistant"), ("mqtt_adapter", "mqtt")):
            if (name := getattr(settings, key)) and adapter_types[name] != wanted:
                raise ValueError(f'{key}: name an adapter with type = "{wanted}".')
        for permission, listed in settings.permissions.items():
            for name in listed:
                if name not in capabilities:
                    raise ValueError(
                        f"permissions.{permission}: no plugin provides {name}. "
                        "`onceward plugins` lists the capabilities."
                    )
                if capabilities[name].pinned_fields:
                    raise ValueError(
                        f"permissions.{permission}: a grant of {name} must list exact values, "
                        "which a person's right cannot. Use [[grants]] for it."
                    )

    def __init__(self, host: Host, settings: IdentitySettings) -> None:
        super().__init__(host, settings)
        self._home = home = Household(host, settings)
        home.provider.watch(
            status=home.sample, topology=home.on_topology, observation=home.on_observation
        )
        if home.broker:
            home.broker.watch(status=home.on_broker_status)
        for topic, listener in (
            (settings.frigate_events_topic, home.on_frigate_event),
            (settings.weather_topic, home.on_weather),
        ):
            if home.broker and topic:
                home.broker.subscribe(f"topic:{topic}", feeds.Message, listener)
        web = host.need(Web)
        # Handed over and not kept: only a request under a person's own credential can use it.
        web.add_callers(people.SOURCE, host.add_source(people.SOURCE))
        for routes in _ROUTES:
            routes(web, home).register()
        pages.register(web)
        host.add_control("identity.names", self._names)
        host.contribute(PeopleWording())

    async def start(self) -> None:
        await self._home.load()

    async def run(self) -> None:
        await self._home.watch()

    async def stop(self) -> None:
        await self._home.stop_watching()

    async def reloaded(self) -> None:
        await self._home.configure(self.settings)

    def restored(self, tx: Transaction) -> None:
        # Rights and credentials are suspended by their own stores.
        schema.skip_forgotten_ids(tx)

    def gauges(self) -> Mapping[str, float]:
        """Who is home is left out: metrics travel further than the household."""
        return {"people": len(self._home.roster), "unsaved_visits": len(self._home.visits.unsaved)}

    async def findings(self, *, probe: bool) -> Iterable[Finding]:
        return list(self._tracker_findings()) if self._home.provider.ready else ()

    def _tracker_findings(self) -> Iterator[Finding]:
        trackers = self._home.trackers
        if not trackers.trusted():
            yield Finding(
                "warning",
                "identity",
                "No entity is a trusted tracker, so nobody can register a device.",
                "Rename your trackers in Home Assistant, or change `trusted_entity_prefixes` and "
                "`trusted_platforms`.",
            )
        for person in self._home.roster.values():
            if not all(map(trackers.find, person.identifiers)):
                yield Finding(
                    "warning",
                    person.caller,
                    "One of this person's trackers is missing, replaced or no longer trusted, so "
                    "it cannot say where they are.",
                    "Remove it on the People page, and register the device again.",
                )

    async def _names(self, ids: list[str] | None = None) -> dict[str, str]:
        """Current names by caller. Someone who was deleted is left out."""
        everyone = {person.caller: person.name for person in self._home.roster.values()}
        return {who: name for who, name in everyone.items() if ids is None or who in ids}


@hookimpl
def register_service() -> type[Identity]:
    return Identity
