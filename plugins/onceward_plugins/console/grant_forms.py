"""From what the owner typed to a grant or a dry run. A field half filled in is never dropped."""

import secrets
from datetime import tzinfo
from typing import Annotated, Any, NamedTuple

import msgspec
import msgspec.inspect
from msgspec import Meta, Struct

from onceward import Capability, Grant, GrantSet, Host, Rate, Refusal, parse_time_ms
from onceward_plugins.console.contributions import GrantedElsewhere
from onceward_plugins.http import Call, read_value

PREFIX = "console:"
_MAX_VALUES = 200

Name = Annotated[str, Meta(max_length=320)]


class NewGrant(Struct, frozen=True, kw_only=True):
    """The form for a new grant, without the capability's own arguments."""

    who: Name
    capability: Name
    targets: Annotated[list[Name], Meta(max_length=500)] = []
    starts: str | None = None
    ends: str | None = None
    max_uses: Annotated[int, Meta(ge=1, le=10**9)] | None = None
    per_minute: Annotated[int, Meta(ge=1, le=100_000)] | None = None
    note: Annotated[str, Meta(max_length=500)] = ""


class Trial(Struct, frozen=True, kw_only=True):
    """The caller, capability and target that a form has chosen so far."""

    who: Name = ""
    capability: Name = "device.power.set.v1"
    target: Name = ""


class Field(NamedTuple):
    """One of a capability's arguments, as a form asks for it."""

    name: str
    is_switch: bool
    is_secret: bool
    is_pinned: bool


def fields_of(capability: Capability[Any]) -> list[Field]:
    """The arguments that a form must ask for."""
    return [
        Field(
            each.encode_name,
            isinstance(msgspec.inspect.type_info(each.type), msgspec.inspect.BoolType),
            each.encode_name in capability.secret_fields,
            each.encode_name in capability.pinned_fields,
        )
        for each in msgspec.structs.fields(capability.arguments)
    ]


def capability_named(host: Host, capability_id: str) -> Capability[Any]:
    """A loaded capability, or a refusal."""
    if capability := host.capabilities.get(capability_id):
        return capability
    raise Refusal("CAPABILITY_UNKNOWN", "No loaded plugin provides this capability.")


def typed_values(host: Host, call: Call, capability_id: str) -> dict[str, tuple[Any, ...]]:
    """The values given for each argument, one a line."""
    capability, found = capability_named(host, capability_id), {}
    for field in fields_of(capability):
        typed = "\n".join(map(str, call.form.getlist(f"argument.{field.name}")))
        lines = [line.strip() for line in typed.split("\n") if line.strip()]
        if len(lines) > _MAX_VALUES:
            raise Refusal("INVALID_GRANT", f"List at most {_MAX_VALUES} values of `{field.name}`.")
        if lines:
            found[field.name] = tuple(read_value(capability, field.name, line) for line in lines)
    return found


def granted_elsewhere(host: Host) -> dict[str, str]:
    """The advice for each capability whose grant would look valid here, and do nothing."""
    return {each.capability: each.advice for each in host.contributions(GrantedElsewhere)}


def check_grantable(host: Host, capability_id: str) -> None:
    """Refuse a capability that only its own plugin can grant."""
    if advice := granted_elsewhere(host).get(capability_id):
        raise Refusal("INVALID_GRANT", advice)


def grant_set(host: Host, call: Call, form: NewGrant) -> GrantSet:
    """The grant that a form describes. Raises `Refusal` if it makes no sense."""
    check_grantable(host, form.capability)
    if not form.targets:
        raise Refusal("INVALID_GRANT", "Choose at least one target.")
    ends_at_ms = _time_ms("The end", form.ends, host.time_zone)
    if ends_at_ms is not None and ends_at_ms <= host.clock.now_ms():
        raise Refusal("INVALID_GRANT", "The end is in the past.")
    grant = Grant(
        who=form.who,
        capability=form.capability,
        targets=tuple(dict.fromkeys(form.targets)),
        arguments=typed_values(host, call, form.capability),
    )
    return GrantSet(
        id=PREFIX + secrets.token_hex(6),
        grants=(grant,),
        starts_at_ms=_time_ms("The start", form.starts, host.time_zone),
        ends_at_ms=ends_at_ms,
        max_uses=form.max_uses,
        rate=Rate(form.per_minute, 60) if form.per_minute else None,
        note=form.note,
    )


def _time_ms(which: str, written: str | None, zone: tzinfo) -> int | None:
    try:
        return None if written is None else parse_time_ms(written, zone)
    except ValueError as error:
        raise Refusal("INVALID_GRANT", f"{which}: {error}.") from None
