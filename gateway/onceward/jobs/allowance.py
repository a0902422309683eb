"""What one caller may see and send now. Pages, the API and assistants all show this one answer.

It is put together from the caller's own grants alone, so it costs the same in a home of any size,
and holds nothing of a target that is not granted.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, cast

from msgspec import Struct

from onceward.authority import permit
from onceward.authority.permit import Permit
from onceward.authority.targets import Resolved, resolve
from onceward.callbacks import log_fault
from onceward.clock import Clock
from onceward.errors import Refusal
from onceward.jobs.fit import check_fit
from onceward.jobs.registry import Registry
from onceward.model import limits, schema
from onceward.model.capability import Capability
from onceward.model.controls import Input
from onceward.model.limits import Values
from onceward.model.target import Observation
from onceward.store.database import Database


class Allowed(Struct, frozen=True, kw_only=True):
    """One capability that a caller may use on a target."""

    id: str
    sentence: str
    """Such as `set Hall to between 17 and 22 °C`."""
    arguments: dict[str, Any]
    """A JSON Schema, narrowed by the grants and the device. It never has a secret value."""
    inputs: tuple[Input, ...]
    """What a page draws. With none, that is a button, if it `takes_jobs`."""
    takes_jobs: bool
    """False if it only lets the caller see the target."""
    ask: bool
    """Whether some or all of it needs a person's consent."""


class Allowance(Struct, frozen=True, kw_only=True):
    """A target that a caller holds a grant on, with its state and what the caller may send."""

    target: str
    """How to write it in a job."""
    identity: str
    """`adapter/#id`, which outlasts a rename."""
    title: str
    connected: bool
    """Whether its provider is. While that is away, no state or value is given."""
    state: str | None
    """The provider's word, or `unavailable`. None if it is unknown or may be secret."""
    unit: str | None
    observed_at_ms: int | None
    capabilities: tuple[Allowed, ...]


async def allowance(
    registry: Registry, database: Database, clock: Clock, who: str
) -> list[Allowance]:
    """In the order of the targets' names."""
    held = await database.read(lambda tx: permit.held_by(tx, who))
    by_identity: dict[str, list[Permit]] = defaultdict(list)
    by_name: dict[str, set[str | None]] = defaultdict(set)
    for each in held:
        by_identity[each.identity or ""].append(each)
        by_name[each.name].add(each.identity)
    found = []
    for identity, permits in by_identity.items():
        try:
            resolved = resolve(registry.providers, identity)
        except Refusal:
            continue
        in_force = [each for each in permits if each.is_in_force(clock, resolved)]
        seen = resolved.provider.observation(resolved.target) if resolved.provider.ready else None
        if allowed := tuple(_capabilities(registry, resolved, in_force, seen)):
            # A name under which this caller holds another device may be refused as replaced.
            is_clear = by_name.get(resolved.name, set()) <= {identity}
            found.append(_target(resolved, resolved.name if is_clear else identity, seen, allowed))
    return sorted(found, key=lambda each: each.target)


def _target(
    resolved: Resolved, written: str, seen: Observation | None, allowed: tuple[Allowed, ...]
) -> Allowance:
    points = resolved.target.points
    return Allowance(
        target=written,
        identity=resolved.identity,
        title=resolved.target.title,
        connected=resolved.provider.ready,
        state=(seen.state if seen.available else "unavailable") if seen else None,
        unit=points[0].unit if points else None,
        observed_at_ms=seen.observed_at_ms if seen else None,
        capabilities=allowed,
    )


def _capabilities(
    registry: Registry, resolved: Resolved, permits: list[Permit], seen: Observation | None
) -> Iterable[Allowed]:
    for capability_id in sorted({each.capability for each in permits} & {*registry.capabilities}):
        capability = registry.capabilities[capability_id]
        own = [each for each in permits if each.capability == capability_id]
        try:
            check_fit(registry, capability, resolved)
            if choices := permit.choices(capability, resolved, own):
                yield _allowed(
                    capability, resolved, choices, seen, _asks(capability, resolved, own)
                )
        except Refusal:
            continue
        except Exception as error:
            log_fault(capability_id, error)


def _allowed(
    capability: Capability[Any],
    resolved: Resolved,
    choices: list[dict[str, Values]],
    seen: Observation | None,
    ask: bool,
) -> Allowed:
    target, outer = resolved.target, limits.envelope(choices)
    arguments = schema.narrowed(cast(type, capability.arguments), _shown(capability, outer))
    if outer in choices or _only_lists_of_one_argument(choices):
        choices = [outer]
    else:
        arguments["anyOf"] = [
            {"properties": {name: schema.keywords(values) for name, values in shown.items()}}
            for shown in (_shown(capability, choice) for choice in choices)
        ]
    return Allowed(
        id=capability.id,
        sentence=", or ".join(capability.describe_limits(target.title, each) for each in choices),
        arguments=arguments,
        inputs=capability.inputs(outer, target, seen),
        takes_jobs=capability.takes_jobs,
        ask=ask,
    )


def _asks(capability: Capability[Any], resolved: Resolved, permits: list[Permit]) -> bool:
    if not any(each.ask for each in permits):
        return False
    free = permit.choices(capability, resolved, (each for each in permits if not each.ask))
    return any(
        all(limits.narrowed(asked, each) != asked for each in free)
        for asked in permit.choices(capability, resolved, permits)
    )


def _shown(capability: Capability[Any], choice: dict[str, Values]) -> dict[str, Values]:
    return {name: values for name, values in choice.items() if name not in capability.secret_fields}


def _only_lists_of_one_argument(choices: list[dict[str, Values]]) -> bool:
    return len({name for each in choices for name in each}) == 1 and all(
        isinstance(values, tuple) for each in choices for values in each.values()
    )
