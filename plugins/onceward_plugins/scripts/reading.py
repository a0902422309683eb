"""Checks a script, as it is at this moment, against the adapter's targets.

A script that cannot run still gives a reading, which carries the reason.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from onceward import Capability, Located, Provider, Refusal, Target, Traits
from onceward_plugins.scripts import snapshot as snapshots
from onceward_plugins.scripts.document import Document, Ineligible, quoted, without_codes
from onceward_plugins.scripts.snapshot import Conceal, Snapshot, SnapshotStep
from onceward_plugins.scripts.sources import is_entity
from onceward_plugins.scripts.steps import ScriptStep, located, steps_of


@dataclass(frozen=True, repr=False)
class Reading:
    """What one look at a script found: its steps, its snapshot and its first problem."""

    name: str
    title: str = ""
    steps: Sequence[ScriptStep] = ()
    snapshot: Snapshot = ()
    """Empty if the steps could not be read."""
    problem: Refusal | None = None
    """Why it can be neither approved nor run now."""

    @property
    def missing(self) -> bool:
        return self.problem is not None and self.problem.code == "SCRIPT_NOT_FOUND"

    def departs_from(self, approved: Snapshot) -> bool:
        """An outage is no change. Nor is a missing entity: each is, while scripts reload."""
        if self.snapshot:
            return snapshots.differs(approved, self.snapshot)
        return isinstance(self.problem, Ineligible) or (self.missing and not is_entity(self.name))


def read(
    name: str,
    document: Document,
    capabilities: Iterable[Capability[Any]],
    provider: Provider,
    conceal: Conceal,
) -> Reading:
    """Resolve each step's target and take the snapshot. A refusal becomes the `problem`."""
    alias = document.content.get("alias") if isinstance(document.content, dict) else None
    title = quoted(alias) if isinstance(alias, str) else ""
    try:
        steps = steps_of(document, capabilities, lambda target: _traits(provider, target))
    except Refusal as error:
        return Reading(name, title, problem=error)
    snapshot: list[SnapshotStep] = []
    problems: list[Refusal] = []
    for index, step in enumerate(steps):
        identity = None
        try:
            targets = reached(provider, step, index)
            ids = [Located(provider, target).identity for target in targets]
            identity = (ids[0], *sorted(ids[1:]))
            check_fit(step, index, targets, {})
        except Ineligible as error:
            problems.append(located(error, document))
        except Refusal as refusal:
            problems.append(refusal)
        snapshot.append(snapshots.take(step, provider.name, identity, conceal))
    return Reading(name, title, steps, snapshot, next(iter(problems), None))


def reached(provider: Provider, step: ScriptStep, index: int) -> list[Target]:
    """The step's target and then, if that is a group, everything inside it."""
    names, targets = [step.target], []
    for name in names:
        target = _found(provider, name, f"sequence[{index}]: ")
        if not target.id:
            raise Ineligible(
                f"sequence[{index}].target", f"{name} has no stable id. Give it a unique id."
            )
        targets.append(target)
        names += [member for member in target.members if member not in names]
    return targets


def _traits(provider: Provider, name: str) -> Traits:
    """An absent entity may report no class or unit, which must not pass for a changed script."""
    target = _found(provider, name)
    if (seen := provider.observation(target)) and not seen.available:
        raise Refusal("TARGET_UNAVAILABLE", f"{provider.name}/{name} is unavailable.")
    return target.traits


def _found(provider: Provider, name: str, place: str = "") -> Target:
    target = provider.find(name)
    if target is None and not provider.ready:
        raise Refusal("PROVIDER_UNAVAILABLE", f"The adapter {provider.name} is not connected.")
    if target is None:
        raise Refusal("TARGET_NOT_FOUND", f"{place}{provider.name} has no {name}.")
    return target


def check_fit(
    step: ScriptStep, index: int, targets: Sequence[Target], rendered: Mapping[str, Any]
) -> None:
    """Tell the approver now what every job of this step would be refused for."""
    capability, path = step.capability, f"sequence[{index}]"
    if len(targets) > 1 and not capability.allows_groups:
        raise Ineligible(f"{path}.target", f"{capability.id} does not apply to a group.")
    for target in targets:
        if target.excluded:
            raise Ineligible(f"{path}.target", f"{target.name} is excluded: {target.excluded}")
    try:
        arguments = msgspec.convert({**step.fixed, **rendered}, capability.arguments)
    except msgspec.ValidationError:
        if step.templates.keys() - rendered.keys():
            return  # It is judged on approval, with each listed value.
        raise Ineligible(f"{path}.data", f"{capability.id} does not take these values.") from None
    try:
        for target in targets:
            capability.check_fit(target.traits, arguments)
            capability.check_limits(target.title, msgspec.to_builtins(arguments), target.traits)
    except Refusal as refusal:
        # A capability's own words may quote the value that it turned down.
        raise Ineligible(path, without_codes(refusal.detail)) from None
