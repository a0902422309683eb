"""From what the owner typed to a grant or a dry run. A field half filled in is never dropped."""

import secrets
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any

from msgspec import Meta, Struct
from msgspec.structs import replace

from onceward import Capability, Host, Input, Range, Rate, Refusal, Scale
from onceward_plugins.console.owner_grants import (
    Name,
    NewGrant,
    Note,
    Targets,
    Uses,
    capability_named,
)
from onceward_plugins.console.words import PageWords
from onceward_plugins.http import Call, read_value

DAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_MAX_ROWS = 50


class GrantForm(Struct, frozen=True, kw_only=True):
    """The form for a new grant, without its hours and the capability's own arguments."""

    who: Name
    capability: Name
    targets: Targets = []
    starts: str | None = None
    ends: str | None = None
    max_uses: Uses | None = None
    per_minute: Annotated[int, Meta(ge=1, le=100_000)] | None = None
    ask: bool = False
    note: Note = ""


class Trial(Struct, frozen=True, kw_only=True):
    """The caller, capability and target that a form has chosen so far."""

    who: Name = ""
    capability: Name = ""
    target: Name = ""


class Typed(Struct, frozen=True):
    """What was typed for one argument: its values, or the `min` and `max` of its range."""

    values: list[str] = []
    ends: dict[str, str] = {}


def typed_limits(
    capability: Capability[Any], typed: Mapping[str, Typed], scales: Mapping[str, Scale] = {}
) -> dict[str, Any]:
    """A grant's `arguments`, each in the capability's own type and unit."""

    def read(name: str, text: str) -> Any:
        value = read_value(capability, name, text)
        return scales[name].sent(value) if name in scales and type(value) in (int, float) else value

    found: dict[str, Any] = {}
    for name, each in typed.items():
        if each.values and each.ends:
            raise Refusal("INVALID_GRANT", f"{name}: give a range or a list of values, not both.")
        if each.values:
            found[name] = [read(name, text) for text in each.values]
        elif each.ends:
            found[name] = {end: read(name, text) for end, text in each.ends.items()}
    return found


def inputs_for(host: Host, capability: Capability[Any], targets: Iterable[str]) -> list[Input]:
    """What a form asks for. A number is in the household's unit if all the targets share one."""
    found = filter(None, map(host.find_target, targets))
    on_each = [capability.inputs(target=each.target) for each in found]
    inputs = []
    for index, own in enumerate(capability.inputs()):
        scales = {each[index].scale for each in on_each}
        inputs.append(replace(own, scale=scales.pop()) if len(scales) == 1 else own)
    return inputs


def allowed_values(
    inputs: Iterable[Input], limits: Mapping[str, Sequence[Any] | Range], words: PageWords
) -> dict[str, str]:
    """A dry run's fields, filled in with values that a grant's limits allow."""
    fields = {}
    for each in inputs:
        limit = limits.get(each.argument)
        values = (limit.min, limit.max) if isinstance(limit, Range) else limit or ()
        value = next((value for value in values if value is not None), None)
        if value is not None and not each.secret:
            shown = each.scale.shown(value) if each.scale else value
            fields[f"argument.{each.argument}"] = words.value(shown)
    return fields


def posted_limits(
    host: Host, call: Call, capability_id: str, targets: Sequence[str]
) -> dict[str, Any]:
    """The arguments in a posted form. Values come one a line, or one a field."""
    capability, typed, scales = capability_named(host, capability_id), {}, {}
    for each in inputs_for(host, capability, targets):
        name = each.argument
        ends = {end: text for end in ("min", "max") for text in _lines(call, f"{end}.{name}")}
        typed[name] = Typed(_lines(call, f"argument.{name}"), ends)
        unit = call.form.get(f"unit.{name}")
        if unit and unit != each.unit and typed[name] != Typed():
            if each.scale is None or each.scale.unit != unit:
                raise Refusal("INVALID_GRANT", "Choose targets that report in the form's unit.")
            scales[name] = each.scale
    return typed_limits(capability, typed, scales)


def new_grant(host: Host, call: Call, form: GrantForm) -> NewGrant:
    """The grant that a form describes."""
    return NewGrant(
        who=form.who,
        capability=form.capability,
        targets=form.targets,
        arguments=posted_limits(host, call, form.capability, form.targets),
        starts_at=form.starts,
        ends_at=form.ends,
        hours=_hours(call) or None,
        max_uses=form.max_uses,
        rate=Rate(form.per_minute, 60) if form.per_minute else None,
        ask=form.ask,
        note=form.note,
        # Each press of the button is a grant of its own, even if it says the same as another.
        name=secrets.token_hex(6),
    )


def _hours(call: Call) -> list[str]:
    """A line for each row of `days.ROW`, `from.ROW` and `to.ROW` that is filled in."""
    fields = (key.partition(":")[0].partition(".") for key in call.form)
    rows = dict.fromkeys(row for kind, _, row in fields if kind in ("days", "from", "to"))
    if len(rows) > _MAX_ROWS:
        raise Refusal("INVALID_GRANT", f"Give at most {_MAX_ROWS} rows of hours.")
    lines = []
    for row in rows:
        days, starts, ends = (_lines(call, f"{kind}.{row}") for kind in ("days", "from", "to"))
        if len(starts) != len(ends):
            raise Refusal("INVALID_GRANT", "Give the hours both a start and an end, or neither.")
        if starts and not days:
            raise Refusal("INVALID_GRANT", "Tick the days on which those hours hold.")
        if days:
            lines.append(f"{', '.join(days)} {'-'.join((*starts, *ends))}")
    return lines


def _lines(call: Call, field: str) -> list[str]:
    """What a field holds. Each checkbox of a group is a field of its own, `FIELD:WHICH`."""
    items = call.form.multi_items()
    typed = "\n".join(str(text) for key, text in items if key.partition(":")[0] == field)
    return [line.strip() for line in typed.split("\n") if line.strip()]
