"""Decides which of a calendar's entries is which known guest's. It is pure.

An entry goes to a stay only on evidence, and never against any. The rest is left in doubt.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from onceward_plugins.bookings.entries import Entry
from onceward_plugins.bookings.stays import Stay

# A site drops a day at its own midnight, which may come before the household's.
_SITE_AHEAD_MS = 12 * 3_600_000

Evidence = Callable[[Stay, Entry, int], bool]


def pairs(stays: Sequence[Stay], entries: Sequence[Entry], now_ms: int) -> dict[str, Entry]:
    """By stay's id, the entry that is surely the same guest's."""
    by_key = {each.key: each for each in entries if each.uid}
    found: dict[str, Entry] = {}
    for stay in sorted(stays, key=lambda each: bool(each.closed)):
        entry = by_key.get(stay.entry.key)
        if entry and _keeps_its_id(stay, entry):
            found[stay.id] = by_key.pop(entry.key)
    # What has changed too much under its own id is for the owner, whatever else it resembles.
    unsettled = {each.entry.key for each in stays if each.id not in found}
    contested = {key for key, entry in by_key.items() if key in unsettled and not entry.skip}
    for evidence in _UNDER_A_NEW_ID:
        taken = set(found.values())
        left = [each for each in stays if each.id not in found and each.entry.key not in contested]
        free = [each for each in entries if each not in taken and each.key not in contested]
        found.update(_one_to_one(left, free, evidence, now_ms))
    return found


def may_be(stay: Stay, entry: Entry, now_ms: int) -> bool:
    """Whether an entry that nothing settles could still be this stay's guest's."""
    if entry.uid and entry.key == stay.entry.key:
        return True
    is_near = entry.overlaps(stay.entry) and not _differ(stay.entry, entry)
    return is_near or _same_reservation(stay, entry, now_ms) or _same_name(stay, entry, now_ms)


def has_dropped_past_days(stay: Stay, entry: Entry, now_ms: int) -> bool:
    """Whether a running stay's entry starts today or earlier, so that it opens no gap."""
    day_ms = entry.days_ms[0] if entry.days_ms else entry.starts_at_ms
    return stay.is_running(now_ms) and day_ms <= now_ms + _SITE_AHEAD_MS * entry.may_merge


def _one_to_one(
    stays: Sequence[Stay], entries: Sequence[Entry], evidence: Evidence, now_ms: int
) -> Iterator[tuple[str, Entry]]:
    fits: dict[str, list[Entry]] = defaultdict(list)
    claims: dict[Entry, int] = defaultdict(int)
    for stay in stays:
        for entry in entries:
            counts = stay.overruled or not entry.skip
            if counts and evidence(stay, entry, now_ms) and not _differ(stay.entry, entry):
                fits[stay.id].append(entry)
                claims[entry] += 1
    for stay_id, (entry, *others) in fits.items():
        if not others and claims[entry] == 1:
            yield stay_id, entry


def _differ(one: Entry, other: Entry) -> bool:
    """Whether they are different guests'. `Ana` may grow into `Ana Ruiz`, but not change."""
    if one.reservation and other.reservation and one.reservation != other.reservation:
        return True
    return not (one.who <= other.who or other.who <= one.who)


def _keeps_its_id(stay: Stay, entry: Entry) -> bool:
    old = stay.entry
    if entry.skip == "cancelled":
        return True
    if entry.skip and not stay.overruled:
        return False
    # By days, since the owner may have changed the hour of check-out.
    (first, last), (old_first, old_last) = entry.days_ms or (0, 0), old.days_ms or (0, 0)
    has_grown = first < old_first or last > old_last
    # A part's id is made up here, so after a gap it may be a new booking's.
    is_unsure = entry.may_merge and (has_grown or (entry.parted and stay.misses > 0))
    return not (is_unsure or _differ(old, entry))


def _same_reservation(stay: Stay, entry: Entry, now_ms: int) -> bool:
    return bool(entry.reservation) and entry.reservation == stay.entry.reservation


def _same_name(stay: Stay, entry: Entry, now_ms: int) -> bool:
    """A stay that has begun, or is one of a series, does not become its guest's next visit."""
    old = stay.entry
    may_move = now_ms < old.starts_at_ms and not (old.occurrence or entry.occurrence)
    return bool(entry.who) and entry.who == old.who and (may_move or entry.overlaps(old))


def _same_name_and_days(stay: Stay, entry: Entry, now_ms: int) -> bool:
    return _same_name(stay, entry, now_ms) and entry.overlaps(stay.entry)


def _only_its_start_has_moved(stay: Stay, entry: Entry, now_ms: int) -> bool:
    old = stay.entry
    # One that went before it began may have been cancelled, and its last days booked again.
    was_there = (stay.missing_since_ms or now_ms) >= old.starts_at_ms and not stay.doubted
    has_moved = entry.ends_at_ms == old.ends_at_ms and entry.starts_at_ms != old.starts_at_ms
    is_all = was_there and has_moved and stay.closed != "calendar"
    return is_all and has_dropped_past_days(stay, entry, now_ms)


def _parted_by_the_owner(stay: Stay, entry: Entry, now_ms: int) -> bool:
    old = stay.entry
    is_same = (entry.starts_at_ms, entry.ends_at_ms) == (old.starts_at_ms, old.ends_at_ms)
    return entry.parted and is_same and not (stay.misses or stay.doubted)


def _unchanged_without_an_id(stay: Stay, entry: Entry, now_ms: int) -> bool:
    return not entry.uid and entry == stay.entry and not stay.misses


_UNDER_A_NEW_ID: tuple[Evidence, ...] = (
    _unchanged_without_an_id,
    _same_reservation,
    _same_name_and_days,
    _same_name,
    _only_its_start_has_moved,
    _parted_by_the_owner,
)
