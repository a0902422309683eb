"""What would stop a job although a grant allows it, such as a caller with no credential.

These are warnings for people. They refuse nothing: whoever reports one also enforces it.
"""

from onceward.callbacks import log_fault
from onceward.jobs.registry import Registry


async def obstacles(
    registry: Registry, who: str, capability: str, target: str, *, probe: bool
) -> tuple[str, ...]:
    """A sentence for each, from every plugin that knows of one."""
    prefix = who.partition(":")[0]
    found = []
    if prefix not in registry.sources:
        found.append(f"No running plugin takes jobs from {prefix}: callers.")
    for check in registry.obstacle_checks:
        try:
            found += await check(who, capability, target, probe)
        except Exception as error:
            log_fault("A check for obstacles", error)
            found.append("A plugin failed to say whether it would stop this. The log says where.")
    return tuple(dict.fromkeys(found))
