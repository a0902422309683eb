"""The list of what can be granted. It offers no capability that every job would refuse."""

from typing import Any

from msgspec import Struct

from onceward.authority.targets import Resolved, resolve
from onceward.errors import Refusal
from onceward.jobs.fit import check_fit
from onceward.jobs.registry import Registry
from onceward.model.capability import Capability
from onceward.runtime.gateway import Gateway


class Listed(Struct, frozen=True):
    target: str
    id: str
    title: str
    state: str | None
    capabilities: list[str]
    granted: bool
    caution: str | None


async def grantable(gateway: Gateway) -> list[Listed]:
    registry = gateway.registry
    granted = await gateway.database.read(lambda tx: gateway.grants.targets(tx, ""))
    listed = []
    for provider in registry.providers.values():
        for name, target in sorted(provider.targets.items()):
            try:
                resolved = resolve(registry.providers, f"{provider.name}/{name}")
            except Refusal:
                continue
            fitting = [
                capability.id
                for capability in registry.capabilities.values()
                if target.traits.kind in capability.kinds
                and not misfit(registry, capability, resolved)
            ]
            if fitting and target.id:
                seen = provider.observation(target)
                listed.append(
                    Listed(
                        target=resolved.name,
                        id=target.id,
                        title=target.title,
                        state=(seen.state if seen.available else "unavailable") if seen else None,
                        capabilities=fitting,
                        granted=resolved.identity in granted,
                        caution=target.caution,
                    )
                )
    return listed


def misfit(registry: Registry, capability: Capability[Any], resolved: Resolved) -> str | None:
    """Why every job of this capability on this target would be refused, whatever its arguments."""
    try:
        check_fit(registry, capability, resolved)
    except Refusal as refusal:
        return refusal.detail
    return None
