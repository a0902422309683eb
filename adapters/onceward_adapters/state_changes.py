"""A filter for adapters whose devices repeat their state.

Only a change is reported, so an idle home wakes nobody.
"""

from onceward import AdapterHost, Observation


def observe_if_changed(host: AdapterHost, name: str, seen: Observation) -> None:
    """Report an observation unless it repeats the last one."""
    target = host.provider.find(name)
    last = host.provider.observation(target) if target else None
    if not last or (last.available, last.values) != (seen.available, seen.values):
        host.observe(name, seen)
