"""A pass as its guest sees it.

A guest is told to type their code only while the lock is known to hold it. A state tells who is
home, so none is shown while the pass does not work.
"""

from msgspec import Struct
from msgspec.structs import replace

from onceward import Allowance, Host
from onceward_plugins.passes.locks import Locks, title_of
from onceward_plugins.passes.model import Code, NamedTarget, Pass
from onceward_plugins.passes.states import State
from onceward_plugins.passes.times import in_full, short_span


class Switch(Struct, frozen=True):
    title: str
    available: bool
    on: bool | None
    """As last observed. It is no part of a receipt."""


class Door(Struct, frozen=True):
    """What a guest should know of their code at one door."""

    text: str
    has_trouble: bool = False


class GuestView(Struct, frozen=True, kw_only=True):
    """All that a guest is told about their pass."""

    name: str
    usable: bool
    notice: str
    has_code: bool
    switches: list[Switch]
    note: str
    doors: list[Door]
    next_hours: list[str]
    """Empty unless the pass has weekly hours."""
    titles: list[str]
    """Of all its devices, whether or not it works now."""
    targets: list[Allowance]
    """What it may see and send now."""


async def guest_view(host: Host, locks: Locks, each: Pass) -> GuestView:
    zone, now_ms = host.time_zone, host.clock.now_ms()
    is_paused = each.suspended or host.clock.in_doubt
    usable = each.is_on(now_ms) and not is_paused
    codes = [code for code in each.codes if not code.dropped]
    doors = [_door(host, locks, each, code, usable=usable) for code in codes]
    hours, end = each.next_hours(now_ms), in_full(each.ends_at_ms, zone)
    if is_paused:
        notice = "Your pass is paused. Please ask your host."
    elif now_ms < each.starts_at_ms:
        notice = f"Your pass starts on {in_full(each.starts_at_ms, zone)}, and ends on {end}."
    elif not usable:
        notice = f"It is outside your hours. Your pass ends on {end}."
    else:
        until = in_full(hours[0][1], zone) if hours else end
        verb = "lasts" if any(door.has_trouble for door in doors) else "works"
        notice = f"Your pass {verb} until {until}." + f" It ends for good on {end}." * (
            until != end
        )
    return GuestView(
        name=each.name,
        usable=usable,
        notice=notice,
        has_code=bool(codes),
        switches=[_switch(host, named, observed=usable) for named in each.switches],
        note=each.note,
        doors=doors,
        next_hours=[short_span(*window, zone) for window in hours],
        titles=[title_of(host, named) for named in each.targets],
        targets=await _allowed(host, each) if usable else [],
    )


async def _allowed(host: Host, each: Pass) -> list[Allowance]:
    """Another set could name the pass's caller, and must add nothing to its page."""
    held = {(grant.capability, named.identity) for grant, named in each.holdings()}
    return [
        replace(target, target=target.identity, capabilities=own)
        for target in await host.allowance(each.caller)
        if (own := tuple(one for one in target.capabilities if (one.id, target.identity) in held))
    ]


def _door(host: Host, locks: Locks, each: Pass, code: Code, *, usable: bool) -> Door:
    title, is_current = title_of(host, code.lock), code.salt == each.salt
    if not usable:
        return Door(f"The code from your host is for {title}, while your pass works.")
    if code.state is State.SET and is_current:
        is_unread = code.trouble or locks.reader.why_unreachable(code.lock)
        doubt = " The lock is not answering now, but it had your code." * bool(is_unread)
        return Door(f"For {title}, type the code from your host on its keypad.{doubt}")
    is_coming = code.state in (State.WAITING, State.SETTING, State.UNSURE) or not is_current
    if is_coming and not code.trouble:
        return Door(f"Your code for {title} is not ready yet. This page will say when it is.", True)
    if code.state in (State.MISSING, State.REPLACED, State.WAITING):
        return Door(f"Your code is not in the lock of {title}. Please ask your host.", True)
    return Door(f"Your code for {title} may not work. Please ask your host.", True)


def _switch(host: Host, named: NamedTarget, *, observed: bool) -> Switch:
    title, found = title_of(host, named), host.find_target(named.identity)
    if not (observed and found and found.provider.ready):
        return Switch(title, False, None)
    seen = found.provider.observation(found.target)
    if seen is None:
        return Switch(title, True, None)
    return Switch(title, seen.available, {"on": True, "off": False}.get(seen.state or ""))
