"""Finds the targets that a pass may hold.

A guest can be given whatever takes on and off, and never a lock.
"""

from collections.abc import Iterator

from onceward import Host, Provider, Refusal, Target
from onceward_plugins.passes.locks import identity_of, look_up
from onceward_plugins.passes.model import POWER, NamedTarget


def switches(host: Host) -> Iterator[tuple[Provider, Target]]:
    for provider in host.providers.values():
        for target in provider.targets.values():
            if _objection(host, provider, target) is None:
                yield provider, target


def named_switch(host: Host, written: str) -> NamedTarget:
    """The target that the owner wrote. Refuses one that a guest cannot be given."""
    found = look_up(host, written)
    if found is None:
        raise Refusal(
            "INVALID_PASS",
            f"There is no target {written}, or its adapter is not connected. "
            "`onceward targets` lists them.",
        )
    provider, target = found
    if objection := _objection(host, provider, target):
        raise Refusal("INVALID_PASS", f"A pass cannot hold {written}. {objection}")
    return NamedTarget(f"{provider.name}/{target.name}", identity_of(provider, target))


def _objection(host: Host, provider: Provider, target: Target) -> str | None:
    power = host.capabilities[POWER]
    for each in (target, *filter(None, map(provider.find, target.members))):
        if each.traits.kind == "lock":
            return "A pass never unlocks a door remotely. Give it a door code instead."
        if each.traits.kind not in power.kinds:
            return f"Guests can switch only these kinds: {', '.join(power.kinds)}."
        if each.excluded or not each.id:
            return each.excluded or "It has no stable id."
        try:
            power.check_fit(each.traits)
        except Refusal as refusal:
            return refusal.detail
    return None
