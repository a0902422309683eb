"""Finds the targets that a pass may hold.

A guest can be given whatever takes on and off, and never a lock.
"""

from collections.abc import Iterator

from onceward import Host, Located, Refusal
from onceward_plugins.passes.model import POWER, NamedTarget


def switches(host: Host) -> Iterator[Located]:
    """Every target that a guest can be given."""
    for provider in host.providers.values():
        for target in provider.targets.values():
            if _objection(host, found := Located(provider, target)) is None:
                yield found


def named_switch(host: Host, written: str) -> NamedTarget:
    """The target that the owner wrote. Refuses one that a guest cannot be given."""
    found = host.find_target(written)
    if found is None:
        raise Refusal(
            "INVALID_PASS",
            f"There is no target {written}, or its adapter is not connected. "
            "`onceward targets` lists them.",
        )
    if objection := _objection(host, found):
        raise Refusal("INVALID_PASS", f"A pass cannot hold {written}. {objection}")
    return NamedTarget(found.name, found.identity)


def _objection(host: Host, found: Located) -> str | None:
    kind, kinds = found.target.traits.kind, host.capabilities[POWER].kinds
    if kind == "lock":
        return "A pass never unlocks a door remotely. Give it a door code instead."
    if kind not in kinds:  # The core would say this in a programmer's words.
        return f"Guests can switch only these kinds: {', '.join(kinds)}."
    try:
        host.check_fit(POWER, found.name)
    except Refusal as refusal:
        return refusal.detail
    return None
