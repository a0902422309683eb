"""Checks a script, as it is at this moment, against the adapter's targets.

A script that cannot run still gives a reading, which carries the reason.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from onceward import Capability, Located, Provider, Refusal, Target, Traits
from onceward_plugins.scripts import snapshot as snapshots
from onceward_plugins.scripts.calls import Unread
from onceward_plugins.scripts.document import Document, Ineligible, quoted, without_codes
from onceward_plugins.scripts.snapshot import Conceal, Outline, Snapshot, SnapshotStep
from onceward_plugins.scripts.sources import is_entity
from onceward_plugins.scripts.steps import ScriptStep, steps_of

_PASTED = {
    r"\A[\u2018-\u201f].*[\u2018-\u201f]\Z": "YAML takes curly quotes for part of the text.",
    r"\w\([\u2018-\u201f][^(]*\}\}": "A template takes only straight quotes.",
    r"\A\xa0|\xa0\Z": "YAML takes a no-break space for part of the text.",
}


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
    outline: Outline = ()
    """Every step, those that could not be read included."""
    doubt: Refusal | None = None
    """A likely slip in pasting. It stops a new approval, but not one that stands."""

    @property
    def missing(self) -> bool:
        return is_gone(self.problem)

    def departs_from(self, approved: Snapshot) -> bool:
        """An outage is no change. Nor is a missing entity: each is, while scripts reload."""
        if self.snapshot:
            return snapshots.differs(approved, self.snapshot)
        return isinstance(self.problem, Ineligible) or (self.missing and not is_entity(self.name))


def is_gone(problem: Refusal | None) -> bool:
    return problem is not None and problem.code == "SCRIPT_NOT_FOUND"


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
        parts = steps_of(document, capabilities, lambda target: _traits(provider, target))
    except Ineligible as error:
        return Reading(name, title, problem=error)
    unread = [each.problem for each in parts if isinstance(each, Unread)]
    problems: list[Refusal] = []
    outline: list[tuple[SnapshotStep, ScriptStep] | Unread] = []
    for step in parts:
        if isinstance(step, Unread):
            outline.append(step)
            continue
        identity = None
        try:
            targets = reached(provider, step)
            ids = [Located(provider, target).identity for target in targets]
            identity = (ids[0], *sorted(ids[1:]))
            check_fit(step, targets, {})
        except Refusal as refusal:
            problems.append(document.located(refusal))
        outline.append((snapshots.take(step, provider.name, identity, conceal), step))
    if unread:
        # A step that is ineligible is a change, even while another's target is out of reach.
        problem = min(unread, key=lambda each: not isinstance(each, Ineligible))
        return Reading(name, title, problem=problem, outline=outline)
    snapshot, steps = zip(*(each for each in outline if not isinstance(each, Unread)), strict=True)
    doubt = next(map(document.located, _doubts(steps)), None)
    return Reading(name, title, steps, snapshot, next(iter(problems), None), outline, doubt)


def _doubts(steps: Iterable[ScriptStep]) -> Iterator[Ineligible]:
    for value, path in (each for step in steps for each in step.call.data.values()):
        for shape, reason in _PASTED.items():
            if isinstance(value, str) and re.search(shape, value, re.DOTALL):
                yield Ineligible(path, reason)


def reached(provider: Provider, step: ScriptStep) -> list[Target]:
    """The step's target and then, if that is a group, everything inside it."""
    names, targets = [step.target], []
    for name in names:
        target = _found(provider, name, f"{step.call.path}: ")
        if not target.id:
            raise Ineligible(
                step.call.entity.path, f"{name} has no stable id. Give it a unique id."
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


def check_fit(step: ScriptStep, targets: Sequence[Target], rendered: Mapping[str, Any]) -> None:
    """Tell the approver now what every job of this step would be refused for."""
    capability, call = step.capability, step.call
    if len(targets) > 1 and not capability.allows_groups:
        raise Ineligible(call.entity.path, f"{capability.id} does not apply to a group.")
    for target in targets:
        if target.excluded:
            raise Ineligible(call.entity.path, f"{target.name} is excluded: {target.excluded}")
        try:
            capability.check_fit(target.traits)
        except Refusal as refusal:
            raise Ineligible(call.entity.path, without_codes(refusal.detail)) from None
    try:
        arguments = msgspec.convert({**step.fixed, **rendered}, capability.arguments)
    except msgspec.ValidationError:
        if step.templates.keys() - rendered.keys():
            return  # It is judged on approval, with each listed value.
        reason = f"{capability.id} does not take these values."
        raise Ineligible(f"{call.path}.data", reason) from None
    try:
        for target in targets:
            capability.check_fit(target.traits, arguments)
            capability.check_limits(target.title, msgspec.to_builtins(arguments), target.traits)
    except Refusal as refusal:
        # The key that the refusal names, or else the only one.
        keys = [key for key in call.data if key in refusal.detail] or list(call.data)
        path = call.data[keys[0]].path if len(keys) == 1 else call.path
        # A capability's own words may quote the value that it turned down.
        raise Ineligible(path, without_codes(refusal.detail)) from None
