"""Stored grants as the page, the API and the command show them. No secret value is among it."""

from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from onceward import Grant, Host, Located, Range, Rate, StoredGrantSet, WeeklyHours
from onceward_plugins.console.words import PageWords

State = Literal[
    "in-force",
    "held-up",
    "outside-hours",
    "not-started",
    "suspended",
    "dormant",
    "used-up",
    "ended",
    "revoked",
]
OVER: tuple[State, ...] = ("used-up", "ended", "revoked")
"""The states from which a set never allows a job again."""

SECRET = "(secret)"


class HeldTarget(Struct, frozen=True, kw_only=True):
    """One of a grant's targets, and the device that the grant holds for it."""

    target: str
    """As the grant writes it."""
    identity: str | None
    """The `adapter/#id` that it holds. None until the name has meant a device."""
    name: str | None
    """What that device is named now. None if it is gone, or its adapter has not connected."""
    title: str


class GrantView(Struct, frozen=True, kw_only=True):
    """What one caller may do."""

    who: str
    capability: str
    sentence: str
    targets: list[HeldTarget]
    arguments: dict[str, tuple[Any, ...] | Range]
    """For each, its listed values or its range. Secret values read `(secret)`."""
    ask: bool


class GrantSetView(Struct, frozen=True, kw_only=True):
    """Grants that share their limits and their revocation."""

    id: str
    state: State
    grants: list[GrantView]
    starts_at_ms: int | None
    ends_at_ms: int | None
    hours: tuple[str, ...]
    max_uses: int | None
    used: int
    rate: Rate | None
    note: str
    declared: bool
    """It comes from the configuration file, and is removed there."""
    revoked_at_ms: int | None
    obstacles: tuple[str, ...] = ()
    """What stops some or all of its jobs just now, such as a revoked credential."""


def state_of(host: Host, stored: StoredGrantSet) -> State:
    """Where a set stands now."""
    now_ms = host.clock.now_ms()
    in_hours = not stored.hours or WeeklyHours(stored.hours).contains(now_ms, host.time_zone)
    states: dict[State, bool] = {
        "revoked": stored.revoked_at_ms is not None,
        "ended": stored.ends_at_ms is not None and now_ms >= stored.ends_at_ms,
        "used-up": stored.max_uses is not None and stored.used >= stored.max_uses,
        "dormant": stored.dormant,
        "suspended": stored.suspended,
        "not-started": stored.starts_at_ms is not None and now_ms < stored.starts_at_ms,
        "outside-hours": not in_hours,
    }
    return next((state for state, holds in states.items() if holds), "in-force")


def view_of(host: Host, words: PageWords, stored: StoredGrantSet) -> GrantSetView:
    """A set with its state, its sentences and its devices."""
    return GrantSetView(
        id=stored.id,
        state=state_of(host, stored),
        grants=[_grant(host, words, stored, each) for each in stored.grants],
        starts_at_ms=stored.starts_at_ms,
        ends_at_ms=stored.ends_at_ms,
        hours=stored.hours,
        max_uses=stored.max_uses,
        used=stored.used,
        rate=stored.rate,
        note=stored.note,
        declared=stored.declared,
        revoked_at_ms=stored.revoked_at_ms,
    )


async def with_obstacles(host: Host, view: GrantSetView) -> GrantSetView:
    """A set that is `in-force` only if nothing else is known to stop its jobs."""
    if view.state in OVER:
        return view
    found: list[str] = []
    for grant in view.grants:
        for each in grant.targets:
            found += await host.obstacles(grant.who, grant.capability, each.name or each.target)
            if each.name is None:
                found.append(f"The device for {each.target} is not found.")
    state = "held-up" if found and view.state == "in-force" else view.state
    return replace(view, state=state, obstacles=tuple(dict.fromkeys(found)))


def _grant(host: Host, words: PageWords, stored: StoredGrantSet, grant: Grant) -> GrantView:
    found = {name: host.find_target(stored.devices.get(name, name)) for name in grant.targets}
    held = [_held(name, stored.devices.get(name), each) for name, each in found.items()]
    titles = ", ".join(each.title for each in held) or "no target"
    # A dormant set's capability may be another plugin's now, which knows nothing of its secrets.
    capability = None if stored.dormant else host.capabilities.get(grant.capability)
    if capability:
        first = next((each.target for each in found.values() if each), None)
        sentence = capability.describe_on(first, titles, grant.limits)
    else:
        sentence = f"{words.right(grant.capability) or grant.capability}: {titles}"
    listed = {
        name: (SECRET,) * len(values)
        if capability is None or name in capability.secret_fields
        else values
        for name, values in grant.arguments.items()
    }
    return GrantView(
        who=grant.who,
        capability=grant.capability,
        sentence=sentence,
        targets=held,
        arguments={**listed, **grant.ranges},
        ask=grant.ask,
    )


def _held(written: str, identity: str | None, found: Located | None) -> HeldTarget:
    return HeldTarget(
        target=written,
        identity=identity,
        name=found.name if found else None,
        title=(found and found.target.title) or written,
    )
