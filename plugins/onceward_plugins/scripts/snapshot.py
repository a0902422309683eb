"""A script's snapshot, which is what an owner approves, and the diff between two.

It holds every step's meaning, in order, with keyed digests in place of secrets. Aliases, comments,
formatting and the spelling of a target's name are not part of its digest.
"""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from difflib import SequenceMatcher
from typing import Any, Literal

import msgspec
from msgspec import Struct

from onceward import canonical_json
from onceward_plugins.scripts.document import without_codes
from onceward_plugins.scripts.steps import ScriptStep

Conceal = Callable[[Any], str]
"""The keyed digest of a JSON value."""

HIDDEN = "(secret)"


class Value(Struct, frozen=True):
    """One argument of a step in a snapshot."""

    content: Any
    """The literal or the template's source or, if it is secret, the keyed digest of that."""
    template: bool
    secret: bool


class SnapshotStep(Struct, frozen=True, kw_only=True):
    """One step as it is approved and stored. It holds no secret in clear."""

    action: str
    capability: str
    target: str
    """As written: `adapter/name`."""
    identity: tuple[str, ...] | None
    """Its `adapter/#id`, then those of its members. None while the name does not resolve."""
    values: dict[str, Value]


Snapshot = Sequence[SnapshotStep]


class Change(Struct, frozen=True):
    """One line of a diff."""

    mark: Literal[" ", "-", "+"]
    text: str


def take(
    step: ScriptStep, adapter: str, identity: tuple[str, ...] | None, conceal: Conceal
) -> SnapshotStep:
    """The snapshot of one step."""
    values = {}
    for name, content in {**step.fixed, **step.templates}.items():
        # A template's source can spell out a code, just as a literal can.
        secret = name in step.capability.secret_fields
        values[name] = Value(
            conceal(content) if secret else content, name in step.templates, secret
        )
    return SnapshotStep(
        action=step.spelling.action,
        capability=step.capability.id,
        target=f"{adapter}/{step.target}",
        identity=identity,
        values=values,
    )


def digest_of(snapshot: Snapshot) -> str:
    """The `snapshot_digest` that an approval quotes."""
    meaning = [(step.capability, step.identity, step.values) for step in snapshot]
    return "sha256:" + hashlib.sha256(canonical_json(msgspec.to_builtins(meaning))).hexdigest()


def differs(approved: Snapshot, current: Snapshot) -> bool:
    """Whether it has provably changed. A target that is only out of reach has not."""
    return digest_of(approved) != digest_of(_completed(current, approved))


def diff(approved: Snapshot, current: Snapshot, steps: Sequence[ScriptStep]) -> list[Change]:
    """`steps` are those of `current`. A secret shows as changed, but never what it is."""
    before = list(_lines(approved, ()))
    after = list(_lines(_completed(current, approved), steps))
    matcher = SequenceMatcher(
        None, [key for key, _ in before], [key for key, _ in after], autojunk=False
    )
    changes = []
    for kind, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        same = kind == "equal"
        changes += [Change("-", text) for _, text in before[old_start:old_end] if not same]
        changes += [Change(" " if same else "+", text) for _, text in after[new_start:new_end]]
    return changes


def shown(step: ScriptStep, name: str) -> Any:
    """An argument as the approver may read it."""
    secret = name in step.capability.secret_fields
    if name in step.templates:
        return without_codes(step.templates[name]) if secret else step.templates[name]
    return HIDDEN if secret else step.fixed[name]


def _completed(current: Snapshot, approved: Snapshot) -> Snapshot:
    """Until a name resolves again, take it to mean what it meant when approved."""
    known = {step.target: step.identity for step in approved}
    return [
        msgspec.structs.replace(step, identity=step.identity or known.get(step.target))
        for step in current
    ]


def _lines(snapshot: Snapshot, steps: Sequence[ScriptStep]) -> Iterator[tuple[object, str]]:
    """Each line as it is compared, and as it is shown."""
    for index, step in enumerate(snapshot):
        yield (step.capability, step.action), f"{step.action} ({step.capability})"
        ids = " ".join(each.partition("/")[2] for each in step.identity or ())
        yield step.identity, f"  target: {step.target} ({ids or 'missing'})"
        for name, value in sorted(step.values.items()):
            if not value.secret:
                text = value.content if value.template else canonical_json(value.content).decode()
            else:
                text = shown(steps[index], name) if steps else HIDDEN
            yield (name, value.template, canonical_json(value.content)), f"  {name}: {text}"
