"""A script's snapshot, which is what an owner approves, and the diff between two.

It holds every step's meaning, in order, with keyed digests in place of secrets. Aliases, comments,
formatting and the spelling of a target's name are not part of its digest.
"""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from difflib import SequenceMatcher
from functools import partial
from typing import Any, Literal

import msgspec
from msgspec import Struct

from onceward import canonical_json
from onceward_plugins.scripts.calls import Unread
from onceward_plugins.scripts.document import Ineligible, without_codes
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
Outline = Sequence[tuple[SnapshotStep, ScriptStep] | Unread]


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
    return digest_of(approved) != digest_of([_completed(each, approved) for each in current])


def diff(approved: Snapshot, current: Outline, *, sources: bool) -> list[Change]:
    """A secret shows as changed, but never what it is. `sources` is as in `shown`."""
    before = [line for step in approved for line in _lines(step, lambda _: HIDDEN)]
    after: list[tuple[object, str]] = []
    for each in current:
        if isinstance(each, Unread):
            is_final = isinstance(each.problem, Ineligible)
            why = "cannot be approved" if is_final else "cannot be read just now"
            after.append((each.label, f"{each.label} ({why})"))
        else:
            after += _lines(_completed(each[0], approved), partial(shown, each[1], sources=sources))
    matcher = SequenceMatcher(
        None, [key for key, _ in before], [key for key, _ in after], autojunk=False
    )
    changes = []
    for kind, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        same = kind == "equal"
        changes += [Change("-", text) for _, text in before[old_start:old_end] if not same]
        changes += [Change(" " if same else "+", text) for _, text in after[new_start:new_end]]
    return changes


def changed_secrets(approved: Snapshot, current: Snapshot) -> Iterator[tuple[int, str]]:
    """Each secret, by its step and name, that no approved step with the same effect had."""
    for index, step in enumerate(current):
        alike = [
            each.values
            for each in approved
            if (each.capability, each.target) == (step.capability, step.target)
            and all(each.values.get(k) == v for k, v in step.values.items() if not v.secret)
        ]
        for name, value in step.values.items():
            if value.secret and all(each.get(name) != value for each in alike):
                yield index, name


def shown(step: ScriptStep, name: str, *, sources: bool) -> Any:
    """An argument as it may be read. A secret's template may spell it, so that needs `sources`."""
    if name not in step.capability.secret_fields:
        return {**step.fixed, **step.templates}[name]
    return without_codes(step.templates[name]) if sources and name in step.templates else HIDDEN


def _completed(step: SnapshotStep, approved: Snapshot) -> SnapshotStep:
    """Until a name resolves again, take it to mean what it meant when approved."""
    known = {each.target: each.identity for each in approved}
    return msgspec.structs.replace(step, identity=step.identity or known.get(step.target))


def _lines(step: SnapshotStep, show_secret: Callable[[str], str]) -> Iterator[tuple[object, str]]:
    """Each line as it is compared, and as it is shown."""
    yield (step.capability, step.action), f"{step.action} ({step.capability})"
    ids = " ".join(each.partition("/")[2] for each in step.identity or ())
    yield step.identity, f"  target: {step.target} ({ids or 'missing'})"
    for name, value in sorted(step.values.items()):
        content = canonical_json(value.content)
        text = value.content if value.template else content.decode()
        yield (
            (name, value.template, content),
            f"  {name}: {show_secret(name) if value.secret else text}",
        )
