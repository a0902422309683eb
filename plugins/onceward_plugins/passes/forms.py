"""The form for a new or changed pass: what it offers, and what a posted one asks for.

Saving it drops nothing unseen: a grant that its fields cannot say is a line of its own to keep.
"""

from typing import Annotated, Any

from msgspec import Meta, Struct

from onceward import Capability, Grant, Host, Input, Located, Refusal
from onceward_plugins.http import Call, read_value
from onceward_plugins.passes import orders
from onceward_plugins.passes.holdings import is_everyday, offered, opens_door
from onceward_plugins.passes.model import Pass
from onceward_plugins.passes.orders import PassGrant
from onceward_plugins.passes.views import grant_view
from onceward_plugins.sight import shows_a_state

Keys = Annotated[list[Annotated[str, Meta(max_length=700)]], Meta(max_length=1000)]


class PassForm(Struct, frozen=True, kw_only=True):
    """The fields with fixed names. The others start with the `key` of a `Use`."""

    name: orders.Name
    ends_at: orders.Time
    starts_at: orders.Time | None = None
    targets: orders.Targets = []
    devices: orders.Targets = []
    uses: Keys = []
    """They count only for a ticked device. With none, the guest only sees it."""
    doors: Keys = []
    kept: Keys = []
    locks: orders.LockNames = []
    hours: Annotated[str, Meta(max_length=5000)] = ""
    note: orders.Note = ""
    request_id: orders.RequestId | None = None
    shown_times: Annotated[list[orders.Time], Meta(max_length=2)] = []
    """The start and end that the form came with. One that was not edited is not saved."""
    seen: Annotated[str, Meta(max_length=64)] | None = None
    """The version of the rest that the form came with."""


class Number(Struct, frozen=True):
    """An argument that can be given a range, in the household's unit."""

    input: Input
    unit: str
    ends: dict[str, Any]


class Use(Struct, frozen=True, kw_only=True):
    """One capability on one target."""

    key: str
    words: str
    ticked: bool
    ask: bool
    numbers: list[Number]
    pinned: list[Input]
    """The arguments whose values must be listed."""


class Device(Struct, frozen=True, kw_only=True):
    area: str
    title: str
    name: str
    identity: str
    caution: str
    ticked: bool
    uses: list[Use]


class Offer(Struct, frozen=True):
    """All that the form lists."""

    devices: list[Device] = []
    doors: list[Use] = []
    kept: dict[str, str] = {}


async def offer(host: Host, each: Pass | None) -> Offer:
    """With a pass, what it holds is ticked and filled in."""
    made = Offer()
    left: dict[str, list[Grant]] = {}
    for grant, named in each.holdings() if each else ():
        left.setdefault(_key(grant.capability, named.identity), []).append(grant)
    for provider in host.providers.values():
        for target in list(provider.targets.values()):
            await _add(host, made, Located(provider, target), left)
    for grant, named in each.holdings() if each else ():
        if (key := _key(grant.capability, named.identity)) in left:
            said = grant_view(host, grant, named).sentence
            made.kept[key] = f"{made.kept[key]}, or {said}" if key in made.kept else said
    made.devices.sort(key=lambda d: (not d.ticked, not d.uses, not d.area, d.area, d.title))
    return made


async def _add(host: Host, made: Offer, found: Located, left: dict[str, list[Grant]]) -> None:
    """List one target, and take from `left` the grants that its fields can say."""
    possible = {_key(one.id, found.identity): one for one in await _choices(host, found)}
    held = {
        key: left.pop(key)[0]
        for key in possible
        if len(left.get(key, ())) == 1 and not left[key][0].arguments
    }
    is_ticked = any(not opens_door(possible[key], found) for key in held)
    uses = []
    for key, capability in possible.items():
        if opens_door(capability, found):
            if not capability.pinned_fields:
                made.doors.append(_use(capability, found, held.get(key), ticked=key in held))
        elif capability.takes_jobs and key not in left:
            by_default = is_everyday(capability, found) and not is_ticked
            uses.append(_use(capability, found, held.get(key), ticked=key in held or by_default))
    if uses or any(not one.takes_jobs for one in possible.values()):
        target = found.target
        made.devices.append(
            Device(
                area=target.area.title if target.area else "",
                title=target.title,
                name=found.name,
                identity=found.identity,
                caution=target.caution or "",
                ticked=is_ticked,
                uses=uses,
            )
        )


async def _choices(host: Host, found: Located) -> list[Capability[Any]]:
    """What a pass may hold, less what means nothing to a guest, such as an event to fire."""
    is_service = found.target.name.startswith("@")
    return [
        each
        for each in await offered(host, found)
        if (each.takes_jobs or shows_a_state(found)) and not (is_service and each.pinned_fields)
    ]


def _use(capability: Capability[Any], found: Located, held: Grant | None, *, ticked: bool) -> Use:
    target, numbers = found.target, []
    inputs = capability.inputs(target=target)
    pinned = [one for one in inputs if one.argument in capability.pinned_fields]
    for one in inputs:
        bounds = held.ranges.get(one.argument) if held else None
        if bounds or (one.kind in ("slider", "stepper") and one not in pinned):
            ends = {end: getattr(bounds, end, None) for end in ("min", "max")}
            if one.scale:
                ends = {end: v if v is None else one.scale.shown(v) for end, v in ends.items()}
            numbers.append(Number(one, one.scale.unit if one.scale else one.unit, ends))
    return Use(
        key=_key(capability.id, found.identity),
        words=capability.describe_on(target, target.title, {}),
        ticked=ticked,
        ask=held.ask if held else opens_door(capability, found),
        numbers=numbers,
        pinned=pinned,
    )


async def posted_grants(host: Host, call: Call, form: PassForm) -> list[PassGrant]:
    """What is ticked, with the ranges that are typed beside it."""
    keys = [key for key in form.uses if key.partition(" ")[2] in form.devices]
    grants = [_posted(host, call, key, is_door=False) for key in keys]
    grants += [_posted(host, call, key, is_door=True) for key in form.doors]
    for identity in form.devices:
        if not any(key.endswith(f" {identity}") for key in keys):
            found = _found(host, identity)
            sight = [one.id for one in await _choices(host, found) if not one.takes_jobs]
            if not sight:
                raise Refusal("INVALID_PASS", f"Tick something under {found.target.title}.")
            grants.append(PassGrant(targets=[identity], capability=sight[0]))
    return grants


def kept_grants(each: Pass, form: PassForm) -> list[Grant]:
    """The pass's own grants that the form could only keep or drop."""
    return [g for g, named in each.holdings() if _key(g.capability, named.identity) in form.kept]


def _posted(host: Host, call: Call, key: str, *, is_door: bool) -> PassGrant:
    capability_id, _, identity = key.partition(" ")
    capability, found = host.capabilities.get(capability_id), _found(host, identity)
    if capability is None or opens_door(capability, found) != is_door:
        raise Refusal("INVALID_PASS", "This form is out of date. Reload it.")

    def typed(field: str) -> list[str]:
        lines = str(call.form.get(f"{key} {field}", "")).splitlines()
        return [line.strip() for line in lines if line.strip()]

    arguments: dict[str, Any] = {}
    for one in capability.inputs(target=found.target):
        name = one.argument
        if values := typed(f"values {name}"):
            arguments[name] = [read_value(capability, name, text) for text in values]
        elif ends := {end: text for end in ("min", "max") for text in typed(f"{end} {name}")}:
            arguments[name] = {end: _number(capability, one, text) for end, text in ends.items()}
    return PassGrant(
        targets=[identity], capability=capability_id, arguments=arguments, ask=bool(typed("ask"))
    )


def _number(capability: Capability[Any], one: Input, text: str) -> Any:
    value = read_value(capability, one.argument, text)
    return one.scale.sent(value) if one.scale and type(value) in (int, float) else value


def _found(host: Host, identity: str) -> Located:
    if found := host.find_target(identity):
        return found
    raise Refusal("INVALID_PASS", "One of these devices has just gone. Reload the form.")


def _key(capability: str, identity: str) -> str:
    return f"{capability} {identity}"
