"""Every target, as one that can be operated or as one that is left out, with the reason.

It offers no capability that every job would refuse.
"""

from msgspec import Struct

from onceward.authority.targets import resolve
from onceward.errors import Refusal
from onceward.jobs.fit import check_fit
from onceward.jobs.registry import Registry
from onceward.model.provider import Located
from onceward.runtime.gateway import Gateway


class Listed(Struct, frozen=True):
    target: str
    id: str
    title: str
    state: str | None
    capabilities: list[str]
    granted: bool
    caution: str | None


class LeftOut(Struct, frozen=True):
    """A target that no job can operate."""

    target: str
    title: str
    state: str | None
    capabilities: list[str]
    """What can still be granted on it, such as sight of its state."""
    reason: str


async def survey(gateway: Gateway) -> tuple[list[Listed], list[LeftOut]]:
    """Each in the order of the adapters, and then of the names."""
    registry = gateway.registry
    granted = await gateway.database.read(lambda tx: gateway.grants.targets(tx, ""))
    listed, left_out = [], []
    for provider in registry.providers.values():
        for _, target in sorted(provider.targets.items()):
            found, state = Located(provider, target), None
            if seen := provider.observation(target):
                state = seen.state if seen.available else "unavailable"
            fitting, reason = _fit(registry, found)
            acting = [each for each in fitting if registry.capabilities[each].takes_jobs]
            if acting and target.id:
                is_granted = found.identity in granted
                listed.append(
                    Listed(
                        found.name,
                        target.id,
                        target.title,
                        state,
                        acting,
                        is_granted,
                        target.caution,
                    )
                )
            else:
                left_out.append(LeftOut(found.name, target.title, state, fitting, reason))
    return listed, left_out


def _fit(registry: Registry, found: Located) -> tuple[list[str], str]:
    """The capabilities that fit a target, and why the others do not."""
    try:
        resolved = resolve(registry.providers, found.name)
    except Refusal as refusal:
        return [], refusal.detail
    kind = found.target.traits.kind
    fitting, reasons = [], []
    for capability in registry.capabilities.values():
        if capability.applies_to(kind):
            try:
                check_fit(registry, capability, resolved)
            except Refusal as refusal:
                reasons.append(refusal.detail)
            else:
                fitting.append(capability.id)
    return fitting, " ".join(dict.fromkeys(reasons)) or f"No capability operates the kind {kind}."
