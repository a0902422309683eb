"""What becomes of each stay from one reading of its calendar to the next. It is pure.

Absence alone never ends a running stay, and an empty calendar ends none. Whatever could hand a
code to another guest is a question for the owner.
"""

from collections.abc import Callable, Collection, Sequence

from msgspec import Struct
from msgspec.structs import replace

from onceward_plugins.bookings import matching
from onceward_plugins.bookings.entries import Entry
from onceward_plugins.bookings.stays import Answer, Question, Stay

MISSES = 3
"""How many readings in a row must lack a stay before anything follows from it."""

_DAY_MS = 86_400_000
_REMEMBERED_MS = 14 * _DAY_MS

NewId = Callable[[], str]


class Seen(Struct, frozen=True, kw_only=True):
    """A reading, after the rules."""

    entries: Sequence[Entry]
    unread: Collection[str] = ()
    """The uids of the events that could not be read."""
    counts_absence: bool = True
    """False for an empty calendar, and for a reading that has been counted already."""


class Decision(Struct, frozen=True):
    """Every stay that is worth remembering, the nearest first, and what waits for the owner."""

    stays: list[Stay]
    questions: list[Question]
    skipped: list[Entry]
    """The entries that have no pass by the rules, and that the owner has not overruled."""


def decide(
    before: Sequence[Stay], seen: Seen, now_ms: int, absent_ms: int, new_id: NewId
) -> Decision:
    """`absent_ms` is how long a future stay must be missing before it ends."""
    stays = [each for each in before if _is_remembered(each, now_ms)]
    entries = [each for each in seen.entries if each.ends_at_ms > now_ms]
    keys = {each.entry.key for each in stays}
    cut_short = [each for each in seen.entries if each.ends_at_ms <= now_ms and each.key in keys]
    paired = matching.pairs(stays, [*cut_short, *entries], now_ms)
    taken = set(paired.values())
    lost = [each for each in stays if each.id not in paired]
    after = [_followed(each, paired[each.id], now_ms) for each in stays if each.id in paired]
    questions = [
        Question("back", (each,), each.entry)
        for each in after
        if each.closed == "calendar" and not _is_called_off(paired[each.id], now_ms)
    ]
    skipped = [each for each in entries if each.skip and each not in taken]
    for entry in (each for each in entries if not each.skip and each not in taken):
        # A stay that the calendar has ended has no code left to pass on.
        maybe = [s for s in lost if s.closed != "calendar" and matching.may_be(s, entry, now_ms)]
        if maybe:
            questions.append(Question("whose", tuple(maybe), entry))
        else:
            after.append(Stay(id=new_id(), entry=entry))
    doubted = {stay.id for each in questions for stay in each.stays}
    for stay in lost:
        if stay.id in doubted:
            after.append(replace(stay, doubted=True))
            continue
        if stay.closed or stay.entry.uid in seen.unread:
            after.append(stay)
            continue
        stay = _missed(stay, now_ms) if seen.counts_absence else stay
        if stay.misses >= MISSES and not (stay.kept or is_leaving(stay, now_ms)):
            if stay.is_running(now_ms) or _is_inside_a_closure(stay, skipped):
                questions.append(Question("missing", (stay,)))
            elif seen.counts_absence and now_ms - (stay.missing_since_ms or now_ms) >= absent_ms:
                stay = replace(stay, closed="calendar")
        after.append(stay)
    return Decision(sorted(after, key=lambda each: each.entry.starts_at_ms), questions, skipped)


def answered(
    stays: Sequence[Stay], question: Question, answer: Answer, now_ms: int, new_id: NewId
) -> list[Stay]:
    """The stays once the owner has answered. For `several`, also note the question's turnovers."""
    asked = {each.id for each in question.stays}
    after = [_told(each, question, answer, now_ms) if each.id in asked else each for each in stays]
    if question.entry and answer in ("another", "renew"):
        overruled = bool(question.entry.skip)
        after.append(Stay(id=new_id(), entry=question.entry, overruled=overruled))
    return after


def overruled(stays: Sequence[Stay], entry: Entry, new_id: NewId) -> list[Stay]:
    """The stays once the owner has asked for a new pass for this entry, whatever the rules say."""
    others = [
        replace(s, entry=_forgotten(s.entry)) if s.closed and s.entry == entry else s for s in stays
    ]
    return [*others, Stay(id=new_id(), entry=entry, overruled=bool(entry.skip))]


def _told(stay: Stay, question: Question, answer: Answer, now_ms: int) -> Stay:
    if question.entry and answer == "same":
        return _followed(stay, question.entry, now_ms)
    if answer == "several":
        return replace(stay, doubted=False, misses=0, missing_since_ms=None)
    if answer == "keep":
        return replace(stay, kept=True)
    if answer == "end":
        return replace(stay, closed="owner")
    return replace(stay, closed="calendar", entry=_forgotten(stay.entry))


def _forgotten(entry: Entry) -> Entry:
    """Stands for nobody, so that its stay is dropped at the next reading."""
    return Entry(uid="", starts_at_ms=entry.starts_at_ms, ends_at_ms=0)


def _is_remembered(stay: Stay, now_ms: int) -> bool:
    """One that the owner has ended outlasts its dates, since the calendar may yet extend it."""
    return now_ms < stay.entry.ends_at_ms + _REMEMBERED_MS * (stay.closed == "owner")


def _is_called_off(entry: Entry, now_ms: int) -> bool:
    return entry.skip == "cancelled" or entry.ends_at_ms <= now_ms


def _followed(stay: Stay, entry: Entry, now_ms: int) -> Stay:
    old = stay.entry
    if _is_called_off(entry, now_ms):
        return replace(stay, closed=stay.closed or "calendar")
    if matching.has_dropped_past_days(stay, entry, now_ms):
        entry = replace(entry, starts_at_ms=old.starts_at_ms)
    # What a site stops showing is still true, and still tells this guest from the next.
    entry = replace(
        entry,
        name=entry.name or old.name,
        who=entry.who or old.who,
        reservation=entry.reservation or old.reservation,
    )
    return Stay(id=stay.id, entry=entry, closed=stay.closed, overruled=stay.overruled)


def _missed(stay: Stay, now_ms: int) -> Stay:
    since_ms = stay.missing_since_ms or now_ms
    return replace(stay, misses=min(stay.misses + 1, MISSES), missing_since_ms=since_ms)


def is_leaving(stay: Stay, now_ms: int) -> bool:
    """Whether it went from the calendar in its last day, when sites drop it, which is no news."""
    went_at_ms = stay.missing_since_ms or now_ms
    is_late = went_at_ms >= max(stay.entry.starts_at_ms, stay.entry.ends_at_ms - _DAY_MS)
    return is_late and stay.entry.days_ms is not None


def _is_inside_a_closure(stay: Stay, skipped: Sequence[Entry]) -> bool:
    """Its site may have joined it to the closed dates beside it."""
    closures = (each for each in skipped if each.skip == "closure")
    return any(each.overlaps(stay.entry) for each in closures)
