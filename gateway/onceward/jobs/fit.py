"""Whether a capability fits a target at all. What fails here fails as a job, whoever asks."""

from typing import Any

from onceward.authority.targets import Resolved
from onceward.callbacks import log_fault
from onceward.errors import Refusal
from onceward.jobs.registry import Registry
from onceward.model.capability import Capability


def check_fit(registry: Registry, capability: Capability[Any], resolved: Resolved) -> None:
    """Raise the `Refusal` that every such job would get, whatever its arguments and grants."""
    try:
        resolved.check_fit(capability)
    except Refusal:
        raise
    except Exception as error:
        log_fault(capability.id, error)
        raise Refusal("PLUGIN_FAILED", f"{capability.id} failed. The log says where.") from None
    adapter_type = resolved.provider.type
    if capability.takes_jobs and (capability.id, adapter_type) not in registry.bindings:
        detail = f"{capability.id} has no binding for {adapter_type}."
        raise Refusal("CAPABILITY_UNSUPPORTED", detail)
