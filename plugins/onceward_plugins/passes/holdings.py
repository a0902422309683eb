"""What a pass may hold: which capabilities, on which targets.

A guest never sends a secret, and gets a way in only if its capability was asked for by name.
"""

from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from onceward import Capability, Grant, GrantSet, Host, Located, Refusal
from onceward_plugins.console import GrantedElsewhere
from onceward_plugins.passes.model import POWER, NamedTarget, Pass

MAX_TARGETS = 64
EVERYDAY = ""
"""As a wanted grant's capability: all of its target's everyday ones."""

_ENTRY = "Locks and doors turned on under Settings ([plugins.entry])"
_DOOR = f"A pass never unlocks a door unless you choose that, which needs {_ENTRY}."


def opens_door(capability: Capability[Any], found: Located) -> bool:
    """Whatever acts on a lock counts, whether or not its author marked it."""
    is_lock = found.target.traits.kind == "lock"
    return capability.takes_jobs and (capability.asks_by_default or is_lock)


def is_everyday(capability: Capability[Any], found: Located) -> bool:
    """Whether it comes with its device: it acts, opens no door and needs no list of values."""
    return capability.takes_jobs and not (capability.pinned_fields or opens_door(capability, found))


async def offered(host: Host, found: Located) -> list[Capability[Any]]:
    """Every capability that a pass may hold on a target."""
    kind = found.target.traits.kind
    fitting = (each for each in host.capabilities.values() if each.applies_to(kind))
    return [each for each in fitting if not await _objection(host, each.id, found)]


async def with_grants(host: Host, each: Pass, wanted: Iterable[Grant]) -> Pass:
    """The pass with these grants in place of its own. Refuses what a guest cannot be given.

    What it holds already is not judged again, so a device that is away stays in it.
    """
    grants: list[Grant] = []
    targets: dict[str, NamedTarget] = {}
    for wish in wanted:
        for written in wish.targets:
            named = _named(host, each, written)
            targets[named.name] = named
            for capability in await _capabilities(host, each, wish, named):
                grant = replace(wish, who=each.caller, capability=capability, targets=(named.name,))
                if capability in host.capabilities:  # As stored, so that a repeat is no change.
                    (grant,) = host.grants.as_stored(
                        GrantSet(id=each.caller, grants=(grant,))
                    ).grants
                if grant not in grants:
                    grants.append(grant)
    if len(targets) > MAX_TARGETS:
        raise Refusal("INVALID_PASS", f"A pass holds at most {MAX_TARGETS} devices.")
    return replace(each, grants=tuple(grants), targets=tuple(targets.values()))


def _named(host: Host, each: Pass, written: str) -> NamedTarget:
    """A name that the pass has keeps its device, as in any set of grants."""
    found = host.find_target(written)
    for named in each.targets:
        if written in (named.name, named.identity):
            return named
    if found is None:
        raise Refusal(
            "INVALID_PASS",
            f"There is no target {written}, or its adapter is not connected. "
            "The console's form for a new grant lists them, as does `onceward targets`.",
        )
    is_taken = any(named.name == found.name for named in each.targets)
    new = NamedTarget(found.identity if is_taken else found.name, found.identity)
    return next((named for named in each.targets if named.identity == found.identity), new)


async def _capabilities(host: Host, each: Pass, wish: Grant, named: NamedTarget) -> list[str]:
    if each.holds(wish.capability, named):
        return [wish.capability]
    found = host.find_target(named.identity) or host.find_target(named.name)
    if found is None:
        objection: str | None = "It is not known now, or its adapter is not connected."
    elif wish.capability != EVERYDAY:
        if not (objection := await _objection(host, wish.capability, found)):
            return [wish.capability]
    elif wish.limits or wish.ask:
        objection = "Name the capability that its `arguments` or `ask` are for."
    else:
        possible = await offered(host, found)
        everyday = [one.id for one in possible if is_everyday(one, found)]
        if chosen := everyday or [one.id for one in possible if not one.takes_jobs]:
            return chosen
        objection = found.target.excluded or "No enabled capability fits it."
    raise Refusal("INVALID_PASS", f"A pass cannot hold {named.name}. {objection}")


async def _objection(host: Host, capability_id: str, found: Located) -> str | None:
    capability, kind = host.capabilities.get(capability_id), found.target.traits.kind
    if capability is None:
        advice = f" To unlock or open a door, you need {_ENTRY}." * (kind in ("lock", "cover"))
        return f"No enabled plugin provides {capability_id}.{advice}"
    if capability.secret_fields:
        return f"{capability_id} takes a secret, which a guest's page never sends."
    if capability_id == POWER and not capability.applies_to(kind):
        # The core would say this in a programmer's words.
        kinds = f"Guests can switch only these kinds: {', '.join(capability.kinds)}."
        return _DOOR if kind == "lock" else f"{kinds} Give it under `grants` instead."
    try:
        host.check_fit(capability_id, found.identity if found.target.id else found.name)
    except Refusal as refusal:
        return refusal.detail
    for other in host.contributions(GrantedElsewhere):
        if other.capability == capability_id:
            return await other.why_not_in_pass(found) if other.why_not_in_pass else other.advice
    return None
