"""Why nobody could ever use a grant, although it is sound.

Only what is certain is said: a device whose provider is away is not judged.
"""

from collections.abc import Iterator
from datetime import tzinfo
from typing import Any

from onceward.authority.targets import Resolved, resolve
from onceward.callbacks import log_fault
from onceward.errors import Refusal
from onceward.hours import WeeklyHours
from onceward.jobs.fit import check_fit
from onceward.jobs.registry import Registry
from onceward.model import limits
from onceward.model.capability import Capability
from onceward.model.grant import Grant, StoredGrantSet
from onceward.model.health import Finding

# Any hours come round within this, even if a change of the clocks skips them once.
_FORTNIGHT_MS = 15 * 86_400_000


def unusable(
    registry: Registry, stored: StoredGrantSet, now_ms: int, zone: tzinfo
) -> Iterator[Finding]:
    """A warning for each part of a set that no job can use. One that has ended gets none."""
    ends_at_ms = stored.ends_at_ms
    if stored.revoked_at_ms is not None or (ends_at_ms is not None and ends_at_ms <= now_ms):
        return
    if _ends_before_its_hours(stored, max(stored.starts_at_ms or 0, now_ms), zone):
        detail = f"Its hours, {'; '.join(stored.hours)}, do not come round before it ends."
        yield Finding("warning", stored.id, detail, "Change its hours or its end.")
    for grant in stored.grants:
        yield from _by_caller(registry, grant)
        if capability := registry.capabilities.get(grant.capability):
            for name in grant.targets:
                yield from _by_device(registry, capability, grant, name, stored.devices.get(name))


def takes_no_such_job(name: str, reason: str) -> Finding:
    """The warning for a granted target that would refuse every job."""
    detail = f"It is granted, but takes no such job: {reason}"
    return Finding("warning", name, detail, "Remove it from its grants.")


def _ends_before_its_hours(stored: StoredGrantSet, since_ms: int, zone: tzinfo) -> bool:
    until_ms = stored.ends_at_ms
    if not stored.hours or until_ms is None or until_ms > since_ms + _FORTNIGHT_MS:
        return False
    try:
        return not WeeklyHours(stored.hours).windows(since_ms, until_ms, zone)
    except (OverflowError, ValueError):  # It lies at the calendar's end.
        return False


def _by_caller(registry: Registry, grant: Grant) -> Iterator[Finding]:
    prefix = grant.who.partition(":")[0]
    if prefix not in registry.sources:
        detail = f"It has a grant, but no running plugin takes jobs from {prefix}: callers."
        yield Finding("warning", grant.who, detail, "Correct `who`, or enable that plugin.")
    elif why_unusable := registry.grant_checks.get(prefix):
        try:
            reason = why_unusable(grant)
        except Exception as error:
            log_fault(f"The source {prefix}", error)
            return
        if reason:
            detail = f"It cannot use its grant of {grant.capability}. {reason}"
            yield Finding("warning", grant.who, detail, "Correct or remove that grant.")


def _by_device(
    registry: Registry, capability: Capability[Any], grant: Grant, name: str, held: str | None
) -> Iterator[Finding]:
    try:
        resolved = resolve(registry.providers, held or name)
    except Refusal:
        return  # The findings on granted names tell of this.
    if not resolved.provider.ready:
        return
    try:
        check_fit(registry, capability, resolved)
        yield from _by_values(capability, grant, name, resolved)
    except Refusal as refusal:
        yield takes_no_such_job(name, resolved.target.excluded or refusal.detail)
    except Exception as error:
        log_fault(capability.id, error)


def _by_values(
    capability: Capability[Any], grant: Grant, name: str, resolved: Resolved
) -> Iterator[Finding]:
    granted = {k: v for k, v in grant.limits.items() if k not in capability.secret_fields}
    taken = resolved.limits_for(capability) if granted else {}
    if any(map(limits.is_empty, limits.narrowed(granted, taken).values())):
        title = resolved.target.title
        detail = (
            f"{grant.who} may only {capability.describe_limits(title, granted)}, but the device's "
            f"own limits allow only this: {capability.describe_limits(title, taken)}."
        )
        yield Finding("warning", name, detail, "Change the grant's values.")
    elif any(map(limits.is_empty, resolved.within(capability, granted).values())):
        may = capability.describe_limits(resolved.target.title, granted)
        detail = f"{grant.who} may only {may}, but the device has no such step."
        yield Finding("warning", name, detail, "Change the grant's values.")
