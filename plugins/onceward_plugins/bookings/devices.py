"""What a calendar's guests may do with each of its targets.

What acts on a lock, or asks by default as a door's capability does, goes only to `remote_entry`.
A target whose range cannot be applied is left out, and never given without it.
"""

from typing import Any

from onceward import Capability, Grant, Host, Input, Range, Refusal
from onceward_plugins.bookings.settings import Calendar

_NUMBERS = ("slider", "stepper")


def capabilities_for(host: Host, target: str, *, entry: bool = False) -> list[Capability[Any]]:
    """All that fit the target and need no list of values, or else the one to watch it."""
    found = host.find_target(target)
    is_lock = found is not None and found.target.traits.kind == "lock"
    fitting = [
        each
        for each in host.capabilities.values()
        if (each.asks_by_default or (is_lock and each.takes_jobs)) == entry
        and not (each.secret_fields or each.pinned_fields)
        and _fits(host, each.id, target)
    ]
    return [each for each in fitting if each.takes_jobs] or fitting


def numbers_of(capability: Capability[Any]) -> dict[str, Input]:
    """The arguments that can be given a range."""
    return {each.argument: each for each in capability.inputs() if each.kind in _NUMBERS}


def grants_of(host: Host, calendar: Calendar) -> tuple[list[Grant], dict[str, str]]:
    """One grant for each target and capability, and by target why any is left out."""
    grants, left_out = [], {}
    wanted = [(each, False) for each in calendar.targets]
    for target, entry in dict.fromkeys(
        [*wanted, *((each, True) for each in calendar.remote_entry)]
    ):
        capabilities = capabilities_for(host, target, entry=entry)
        bounds = {} if entry else calendar.ranges.get(target, {})
        if host.find_target(target) is None:
            left_out[target] = "There is no such target."
        elif not capabilities:
            hint = " Is Locks and doors on, under Settings?" * entry
            left_out[target] = f"No enabled capability fits it.{hint}"
        elif stray := bounds.keys() - {name for each in capabilities for name in numbers_of(each)}:
            left_out[target] = f"It has no {min(stray)} to keep within a range."
        else:
            for each in capabilities:
                names = bounds.keys() & numbers_of(each)
                ranges = {name: Range(min=bounds[name].min, max=bounds[name].max) for name in names}
                grants.append(Grant(who="", capability=each.id, targets=(target,), ranges=ranges))
    return grants, left_out


def _fits(host: Host, capability: str, target: str) -> bool:
    try:
        host.check_fit(capability, target)
    except Refusal:
        return False
    return True
