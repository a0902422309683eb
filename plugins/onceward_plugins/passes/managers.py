"""What a credential with the role `pass-manager` may do.

It reaches only the passes that it made, and they reach only the devices that the owner listed.
"""

from collections.abc import Callable, Iterable

from onceward import Grant, GrantSet, Host, Refusal, Transaction
from onceward_plugins.passes.holdings import opens_door
from onceward_plugins.passes.model import Pass
from onceward_plugins.passes.settings import Manager, PassSettings

_PREFIX = "pass-manager:"
_WATCH = "target.watch.v1"


class Managers:
    """Holds each manager to its list. The owner's own orders have no manager, and pass."""

    def __init__(self, host: Host, settings: Callable[[], PassSettings]) -> None:
        self._host = host
        self._settings = settings
        host.add_grant_check(_PREFIX[:-1], lambda _: None)

    def declare(self, tx: Transaction) -> None:
        """Store each list as a grant that nobody calls under, so that its names are pinned."""
        sets = [
            GrantSet(
                id=_PREFIX + name,
                grants=(Grant(who=_PREFIX + name, capability=_WATCH, targets=listed.names),),
                note=f"The devices that api:{name} may put in a pass.",
            )
            for name, listed in self._settings().managers.items()
        ]
        self._host.grants.declare(tx, _PREFIX, sets)

    def check_names(self, tx: Transaction, manager: str, names: Iterable[str]) -> None:
        """Refuse before any target is looked into, so that a refusal tells nothing of the home."""
        if manager:
            listed, devices = self._list(tx, manager)
            for name in names:
                if name not in listed.names and name not in devices.values():
                    raise _denied(f"{name} is not listed for {manager}.")

    def check(self, tx: Transaction, manager: str, each: Pass) -> None:
        """Refuse a pass that reaches beyond the manager's list."""
        if not manager:
            return
        listed, devices = self._list(tx, manager)

        def among(names: tuple[str, ...], identity: str) -> bool:
            return any(devices.get(name) == identity for name in names)

        if not all(among(listed.locks, lock.identity) for lock in each.locks):
            raise _denied(f"This pass has a code for a lock that is not in {manager}'s `locks`.")
        for grant, named in each.holdings():
            capability = self._host.capabilities.get(grant.capability)
            found = self._host.find_target(named.identity)
            # Such values choose what is reached, as a topic or a lock's slot does.
            if capability is None or capability.pinned_fields:
                raise _denied(f"Only the owner can put {grant.capability} in a pass.")
            is_entry = opens_door(capability, found) if found else capability.asks_by_default
            key = "remote_entry" if is_entry else "targets"
            if not among(getattr(listed, key), named.identity):
                raise _denied(f"This pass holds a device that is not in {manager}'s `{key}`.")

    def _list(self, tx: Transaction, manager: str) -> tuple[Manager, dict[str, str]]:
        name = manager.removeprefix("api:")
        listed, stored = self._settings().managers.get(name), None
        if listed is None or not (stored := self._host.grants.get(tx, _PREFIX + name)):
            raise _denied(f"The owner has listed nothing under [plugins.passes.managers.{name}].")
        return listed, stored.devices


def _denied(detail: str) -> Refusal:
    return Refusal("PASS_NOT_ALLOWED", detail)
