"""Turns the configured routes into grants.

Each route is one grant. A device's own entities are found by its MAC and held by stable id.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from msgspec import Struct

from onceward import Grant, GrantSet, Host, Located, Provider, Transaction, target_identity
from onceward_plugins.events.routes import OwnEntity, Route
from onceward_plugins.events.settings import DeviceSettings

_PREFIX = "route:"


class Sender(Struct, frozen=True):
    """What the adapter learned on its own connection. An event has no say in it."""

    mac: str
    model: str


class RouteGrants:
    """Keeps the stored grants in step with the settings, the devices and the registry."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._targets: dict[str, tuple[str, ...]] = {}
        self._wanted: list[GrantSet] = []
        self._declared: list[GrantSet] | None = None

    @property
    def stored(self) -> bool:
        """False until the last update is committed, and so also if its commit failed."""
        return self._declared is self._wanted

    def load(self, tx: Transaction) -> None:
        for stored in self._host.grants.all(tx, _PREFIX):
            self._targets[stored.id] = stored.grants[0].targets

    def target(self, device: str, event: str) -> str | None:
        return next(iter(self._targets.get(_set_id(device, event), ())), None)

    def update(self, devices: Mapping[str, DeviceSettings], senders: Mapping[str, Sender]) -> None:
        """Commits keep their order, so a job that is submitted after this finds its grant."""
        routes = [
            (name, event, route)
            for name, device in devices.items()
            for event, route in device.rules().routes.items()
        ]
        holders = self._holders((name, event) for name, event, route in routes if route.own)
        sets = []
        for name, event, route in routes:
            adapter = str(devices[name].adapter)
            targets: tuple[str, ...] = (route.target or f"{adapter}/@events",)
            if route.own:
                sender = senders.get(name)
                # A MAC is only what a device says, so the first to use one keeps its entities.
                usurps = sender is not None and name not in holders.get(sender.mac, {name})
                held = self._targets.get(_set_id(name, event), ())
                home = self._host.providers[adapter]
                targets = () if usurps else _choose(home, sender, route.own, held)
            sets.append(_grant_set(name, event, route, targets))
        self._targets = {each.id: each.grants[0].targets for each in sets}
        if self.stored and sets == self._wanted:
            return
        self._wanted = sets

        def declare(tx: Transaction) -> None:
            self._host.grants.declare(tx, _PREFIX, sets)
            tx.after_commit(lambda: setattr(self, "_declared", sets))

        self._host.write(declare)

    def _holders(self, own_routes: Iterable[tuple[str, str]]) -> dict[str, set[str]]:
        """For each MAC, the devices that hold an entity filed under it."""
        holders = defaultdict(set)
        for device, event in own_routes:
            found = self._host.find_target(self.target(device, event) or "")
            for mac in found.target.device.macs if found and found.target.device else ():
                holders[mac].add(device)
        return holders


def _grant_set(device: str, event: str, route: Route, targets: tuple[str, ...]) -> GrantSet:
    """A route with no target still has its set, so that a revocation outlasts the gap."""
    grant = Grant(
        who=f"device:{device}",
        capability=route.capability_id,
        targets=targets,
        arguments=route.listed_values(device),
        ask=route.ask,
    )
    return GrantSet(
        id=_set_id(device, event), grants=(grant,), rate=route.rate, note=f"esphome.{event}"
    )


def _choose(
    home: Provider, sender: Sender | None, own: OwnEntity, held: tuple[str, ...]
) -> tuple[str, ...]:
    if not (sender and home.loaded):
        return tuple(each for each in held if each.startswith(target_identity(home.name, "")))
    found = _fitting(home, sender.mac, own)
    # Keep the first choice, or a rename could move the route to a sibling.
    return tuple(sorted(found, key=lambda each: each not in held)[:1])


def _fitting(home: Provider, mac: str, own: OwnEntity) -> list[str]:
    """The stable identities that fit, in the order of their names."""
    fitting = [
        (name, Located(home, target).identity)
        for name, target in home.targets.items()
        if target.traits.kind == own.kind
        and target.id
        and not target.excluded
        and target.device
        and mac in target.device.macs
        and own.offers in (None, *target.traits.options)
    ]
    return [identity for _, identity in sorted(fitting)]


def _set_id(device: str, event: str) -> str:
    return f"{_PREFIX}{device}:{event}"
