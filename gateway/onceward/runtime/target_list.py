"""What can be granted, and where a granted name no longer means what it did."""

from typing import TYPE_CHECKING, Any

from msgspec import Struct

from onceward.authority import pins
from onceward.authority.targets import Resolved, resolve
from onceward.callbacks import log_fault
from onceward.errors import Refusal
from onceward.jobs.registry import Registry
from onceward.model.capability import Capability
from onceward.model.health import Finding
from onceward.store.transaction import Transaction

if TYPE_CHECKING:
    from onceward.runtime.gateway import Gateway

# A grant that has ended needs nobody's attention.
_PINS_IN_USE = """
    SELECT name, identity, members FROM pins WHERE EXISTS (
        SELECT 1 FROM grants g JOIN grant_sets s ON s.id = g.set_id
        WHERE g.target = pins.name AND (s.ends_at_ms IS NULL OR s.ends_at_ms > ?)
    )
"""
_FILE_CAPABILITIES = """
    SELECT DISTINCT capability FROM grants WHERE target = ? AND set_id LIKE 'file:%'
"""


class Listed(Struct, frozen=True):
    target: str
    id: str
    title: str
    state: str | None
    capabilities: list[str]
    granted: bool
    caution: str | None


async def grantable(gateway: "Gateway") -> list[Listed]:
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
                and not _misfit(registry, capability, resolved)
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


async def pin_findings(gateway: "Gateway") -> list[Finding]:
    registry, providers = gateway.registry, gateway.registry.providers

    def check(tx: Transaction) -> list[Finding]:
        found = []
        for name, identity, members in tx.rows(_PINS_IN_USE, tx.now_ms):
            provider = providers.get(name.partition("/")[0])
            if not (provider and provider.ready):
                continue
            try:
                resolved = resolve(providers, name)
                pins.check_name(tx, name, resolved)
                pins.check_members(name, members if identity else resolved.member_ids, resolved)
            except Refusal as refusal:
                renamed = identity and provider.find(identity.partition("/")[2])
                detail = refusal.detail
                if renamed and refusal.code == "TARGET_NOT_FOUND":
                    detail = f"It is now named {renamed.name}, and its grants have followed it."
                found.append(Finding("warning", name, detail, "Update the grants that name it."))
            else:
                reasons = [resolved.target.excluded] + [
                    _misfit(registry, registry.capabilities[granted], resolved)
                    for (granted,) in tx.rows(_FILE_CAPABILITIES, name)
                    if granted in registry.capabilities
                ]
                if reason := next(filter(None, reasons), None):
                    detail = f"It is granted, but takes no such job: {reason}"
                    found.append(Finding("warning", name, detail, "Remove it from its grants."))
                elif caution := resolved.target.caution:
                    advice = "Keep the grant only if that is what you want."
                    found.append(Finding("warning", name, caution, advice))
        return found

    return await gateway.database.read(check)


def _misfit(registry: Registry, capability: Capability[Any], resolved: Resolved) -> str | None:
    """Why every job of this capability on this target would be refused, whatever its arguments."""
    try:
        resolved.check_fit(capability)
    except Refusal as refusal:
        return refusal.detail
    except Exception as error:
        log_fault(capability.id, error)
        return f"{capability.id} failed. The log says where."
    if (capability.id, resolved.provider.type) not in registry.bindings:
        return f"{capability.id} has no binding for {resolved.provider.type}."
    return None
