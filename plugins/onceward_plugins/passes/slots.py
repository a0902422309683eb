"""Counts a lock's reserved slots against the passes that need them.

What would leave a guest at the door is refused while the owner can still do something about it.
"""

from collections.abc import Sequence

from onceward import Host, Refusal
from onceward_plugins.passes.locks import Locks, title_of
from onceward_plugins.passes.model import NamedTarget, Pass, Window
from onceward_plugins.passes.times import short_span

SOON_MS = 10 * 60_000
_MOST_NAMED = 4


def busiest(
    wanted: Sequence[Window], had: Sequence[Window], others: Sequence[Sequence[Window]]
) -> set[int] | None:
    """The places in `others` of those that are on at the busiest moment that is newly wanted.

    None if no moment is. No list's own windows overlap.
    """
    is_wanted, was_had = -1, -2
    lists = [(is_wanted, wanted), (was_had, had), *enumerate(others)]
    edges: dict[int, set[int]] = {}
    for index, windows in lists:
        for edge in (edge for window in windows for edge in window):
            edges[edge] = edges.get(edge, set()) ^ {index}
    on: set[int] = set()
    most = None
    for edge in sorted(edges):
        on ^= edges[edge]
        if is_wanted in on and was_had not in on and (most is None or len(on) - 1 > len(most)):
            most = on - {is_wanted}
    return most


def check_slots(
    host: Host, locks: Locks, wanted: Pass, others: Sequence[Pass], before: Pass | None = None
) -> None:
    """Refuse with `NO_FREE_SLOT` unless each lock has one for all the time that `before` lacks."""
    zone, now_ms = host.time_zone, host.clock.now_ms()
    for lock in wanted.locks:
        reserved = locks.slots(lock.identity)
        blocked = _blocked(locks, lock, others, wanted.starts_at_ms < now_ms + SOON_MS, now_ms)
        rivals = [
            each
            for each in others
            if each.starts_at_ms < wanted.ends_at_ms and each.ends_at_ms > wanted.starts_at_ms
            if not each.is_over(now_ms) and each.has_lock(lock)
        ]
        if len(rivals) + len(blocked) < len(reserved):
            continue
        span = max(now_ms, wanted.starts_at_ms), wanted.ends_at_ms
        had = before.windows(*span) if before and before.has_lock(lock) else []
        most = busiest(wanted.windows(*span), had, [each.windows(*span) for each in rivals])
        if most is None or len(most) + len(blocked) < len(reserved):
            continue
        reasons = [f"slot {slot} {why}" for slot, why in sorted(blocked.items())]
        if most:
            # A manager learns nothing of a pass that is not its own.
            named = [
                f"{each.name}, {short_span(each.starts_at_ms, each.ends_at_ms, zone)}"
                for each in (rivals[index] for index in sorted(most, reverse=True))
                if wanted.manager in ("", each.manager)
            ][:_MOST_NAMED]
            whose = f" ({'; '.join(named)})" if named else ""
            reasons.append(f"other passes need {len(most)}{whose}")
        raise Refusal(
            "NO_FREE_SLOT",
            f"{title_of(host, lock)} ({lock.name}) has no reserved slot free for that time: "
            f"{', '.join(reasons) or 'none is reserved'}. Free one, or reserve more.",
        )


def _blocked(
    locks: Locks, lock: NamedTarget, others: Sequence[Pass], is_soon: bool, now_ms: int
) -> dict[int, str]:
    """The reserved slots that no pass can count on, each with the reason."""
    blocked = {
        slot: "holds another code" if seen else "does not exist on this lock"
        for slot, seen in locks.unusable(lock).items()
    }
    for each in others:
        for code in each.codes:
            is_left = code.lock.identity == lock.identity and each.is_done_with(code, now_ms)
            slot = code.held_slot if is_left else None
            if slot and slot in locks.slots(lock.identity) and (is_soon or code.trouble):
                blocked[slot] = "holds a code that could not be cleared yet"
    return blocked
