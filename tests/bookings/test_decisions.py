"""What becomes of each stay from one reading to the next."""

import json
from datetime import date, datetime, time, timedelta
from itertools import count

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from onceward_plugins.bookings import ical
from onceward_plugins.bookings.decisions import Seen, answered, decide, overruled
from onceward_plugins.bookings.entries import entries_of
from onceward_plugins.bookings.events import Event, span
from onceward_plugins.bookings.settings import Rules
from tests.bookings.feeds import CLOSED, PARIS, ms

HOUR_MS = 3_600_000


def midnight(day):
    return datetime.combine(date(2027, 5, 1), time()) + timedelta(days=day - 1)


def at(day, hour):
    return ms((midnight(day) + timedelta(hours=hour)).isoformat())


def booking(uid, first, last, title="Reserved", **more):
    """From one day of May to another."""
    days = {"start": midnight(first), "end": midnight(last)}
    return Event(uid=uid, title=title, all_day=True, **days, **more)


class Book:
    """One calendar's stays, which are numbered from 1."""

    def __init__(self, *events):
        self.stays, self.turnovers, self.now_ms = [], set(), at(1, 9)
        self.new_id = map(str, count(1)).__next__
        self.read(*events)

    def read(self, *events, now=None, times=1, rules=None, **seen):
        self.events, self.now_ms = events, at(*now) if now else self.now_ms
        entries = entries_of(events, rules or Rules(), PARIS, self.turnovers)
        seen = Seen(entries=entries, **{"counts_absence": bool(events), **seen})
        for _ in range(times):
            made = decide(self.stays, seen, self.now_ms, 6 * HOUR_MS, self.new_id)
            self.stays, self.questions, self.skipped = made.stays, made.questions, made.skipped
        return self

    def answer(self, answer):
        question = self.questions[0]
        assert answer in question.answers
        self.turnovers |= question.turnovers(PARIS) if answer == "several" else set()
        self.stays = answered(self.stays, question, answer, self.now_ms, self.new_id)
        return self.read(*self.events, counts_absence=False)

    def revoke(self):
        self.stays = [replace(each, closed="owner") for each in self.stays]
        return self

    @property
    def open(self):
        return {
            s.id: (s.entry.starts_at_ms, s.entry.ends_at_ms) for s in self.stays if not s.closed
        }

    @property
    def asked(self):
        return [each.kind for each in self.questions]


def days(first, last):
    return at(first, 15), at(last, 11)


BLOCK = booking("block", 40, 41, "Blocked")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (booking("a", 5, 8), booking("a", 12, 20)),
        (booking("a", 5, 8, "Ana"), booking("a", 12, 20, "Ana Ruiz (paid)")),
        (booking("a", 5, 8, "Reserved - Ana"), booking("b", 12, 20, "Réservée - ANA")),
        (booking("a", 5, 8, reservation="HM11"), booking("b", 12, 20, reservation="HM11")),
        (booking("a", 10, 22, CLOSED), booking("a", 12, 20, CLOSED)),
    ],
)
def test_the_same_guest_keeps_the_stay_when_its_dates_change(before, after):
    book = Book(before).read(after)
    assert (book.open, book.asked) == ({"1": days(12, 20)}, [])


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (booking("a", 5, 8, "Reserved - Ana Ruiz"), booking("b", 5, 8, "Reserved - Ana Berg")),
        (booking("a", 5, 8, reservation="HM11"), booking("b", 5, 8, reservation="HM22")),
        (booking("a", 1, 4), booking("b", 5, 8)),
    ],
)
def test_another_guest_gets_a_stay_of_their_own(before, after):
    book = Book(before).read(after)
    assert (book.open["2"], book.asked) == (days(5, 8), [])


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (booking("a", 5, 8), booking("b", 5, 8)),
        (booking("a", 5, 8, CLOSED), booking("a", 5, 12, CLOSED)),
        (booking("a", 5, 8, CLOSED), booking("b", 3, 8, CLOSED)),
        (booking("a", 5, 8, "Ana"), booking("a", 5, 9, "Ben")),
        (booking("a", 5, 8, reservation="HM11"), booking("a", 5, 8, reservation="HM22")),
    ],
)
def test_what_may_be_another_guest_waits_for_the_owner(before, after):
    def asked():
        book = Book(before).read(after, times=5).read(after, now=(6, 9), times=5)
        assert (book.open, book.asked) == ({"1": days(5, 8)}, ["whose"])
        return book

    same, another = asked().answer("same"), asked().answer("another")
    assert (list(same.open), same.asked) == (["1"], [])
    assert (list(another.open), another.asked) == (["2"], [])
    assert same.open["1"][1] == another.open["2"][1] == at(after.end.day, 11)


def test_a_running_stay_whose_past_days_are_dropped_has_no_gap():
    book = Book(booking("a", 5, 8, CLOSED))
    for day in (6, 7):
        book.read(booking(f"day-{day}", day, 8, CLOSED), now=(day, 1), times=4)
        assert (book.open, book.asked) == ({"1": days(5, 8)}, [])
    book.read(BLOCK, now=(8, 1), times=4)
    assert (book.open, book.asked) == ({"1": days(5, 8)}, [])


def test_a_stay_that_went_before_it_began_is_not_taken_for_one_that_dropped_its_past_days():
    book = Book(booking("a", 5, 8, CLOSED)).read(BLOCK, now=(5, 14))
    assert book.read(booking("b", 6, 8, CLOSED), now=(6, 9)).asked == ["whose"]


def test_a_guest_who_puts_off_arrival_loses_the_days_between():
    book = Book(booking("a", 5, 9, "Ana")).read(booking("a", 6, 9, "Ana"), now=(5, 16))
    assert book.open == {"1": days(6, 9)}


def test_two_bookings_that_their_site_has_joined_stay_two_to_the_end():
    book = Book(booking("a", 5, 8, CLOSED)).read(booking("a", 5, 12, CLOSED)).answer("several")
    both = {"1": days(5, 8), "2": days(8, 12)}
    assert (book.open, book.asked) == (both, [])
    for day in range(6, 12):
        book.read(booking(f"day-{day}", day, 12, CLOSED), now=(day, 1), times=4)
        assert (book.open, book.asked) == (both if day <= 8 else {"2": days(8, 12)}, [])


def test_a_new_hour_of_check_out_asks_nothing():
    closed = booking("a", 5, 8, CLOSED)
    book = Book(closed).read(closed, rules=Rules(check_out="12:00"))
    assert (book.open, book.asked) == ({"1": (at(5, 15), at(8, 12))}, [])


def test_bookings_under_one_name_keep_their_own_stays_through_fresh_ids():
    book = Book()
    for ids in ("ab", "cd", "ef"):
        book.read(booking(ids[0], 5, 8, "Ana"), booking(ids[1], 8, 12, "Ana"))
        assert (book.open, book.asked) == ({"1": days(5, 8), "2": days(8, 12)}, [])


def test_an_event_with_no_id_keeps_its_stay():
    book = Book(booking("", 5, 8)).read(booking("", 5, 8), times=3)
    assert (book.open, book.asked) == ({"1": days(5, 8)}, [])


def test_a_future_stay_ends_only_after_some_readings_and_the_stated_time():
    ana = booking("a", 5, 8)
    assert Book(ana).read(BLOCK, times=50).read(BLOCK, now=(1, 14)).open
    assert Book(ana).read(BLOCK).read(BLOCK, now=(3, 9)).open
    assert Book(ana).read(BLOCK, times=3).read(ana).read(BLOCK, now=(3, 9), times=3).open
    assert not Book(ana).read(BLOCK, times=2).read(BLOCK, now=(1, 15)).open


@pytest.mark.parametrize(
    ("events", "seen"),
    [((), {}), ((BLOCK,), {"unread": {"a"}}), ((booking("b", 5, 99, CLOSED),), {})],
    ids=["an empty calendar", "an event that cannot be read", "a closure that may include it"],
)
def test_what_proves_no_cancellation_ends_nothing(events, seen):
    book = Book(booking("a", 5, 8, CLOSED)).read(*events, times=5, **seen)
    assert book.read(*events, now=(4, 9), times=5, **seen).open == {"1": days(5, 8)}


@pytest.mark.parametrize(("answer", "is_open"), [("keep", True), ("end", False)])
def test_a_running_stay_that_is_missing_waits_for_the_owner(answer, is_open):
    book = Book(booking("a", 2, 9)).read(BLOCK, now=(3, 9), times=2)
    assert book.asked == []
    assert (list(book.read(BLOCK, now=(6, 9), times=9).open), book.asked) == (["1"], ["missing"])
    assert (bool(book.answer(answer).read(BLOCK, times=9).open), book.asked) == (is_open, [])


def test_a_cancellation_ends_even_a_running_stay_and_its_return_waits_for_the_owner():
    book = Book(booking("a", 2, 9)).read(booking("a", 2, 9, status="cancelled"), now=(3, 9))
    assert (book.open, book.asked) == ({}, [])
    assert (book.read(booking("a", 2, 9)).open, book.asked) == ({}, ["back"])
    assert (list(book.answer("renew").open), book.asked) == (["2"], [])


def test_a_stay_that_the_owner_ended_is_never_remade():
    book = Book(booking("a", 5, 8, "Ana")).revoke()
    assert not book.read(booking("b", 5, 9, "Ana")).open
    assert not book.read(BLOCK, now=(4, 9), times=5).open
    assert not book.read(booking("b", 5, 12, "Ana"), now=(10, 9)).open


def test_the_owner_can_overrule_one_entry_and_it_then_follows_its_dates():
    book = Book(booking("a", 5, 80, "Builders"), BLOCK)
    book.stays = overruled(book.stays, book.skipped[0], book.new_id)
    assert book.read(booking("a", 5, 90, "Builders"), BLOCK).open == {"1": days(5, 90)}
    assert [each.uid for each in book.skipped] == ["block"]


class Site:
    """Guests who book, move and cancel, as one kind of site would show them."""

    def __init__(self, kind):
        self.kind, self.guests, self.numbers = kind, {}, count()

    def change(self, what, guest, first, nights, today):
        guest = sorted(self.guests)[guest % len(self.guests)] if self.guests else None
        if what == "cancel":
            self.guests.pop(guest, None)
            return
        if what == "book" or guest is None:
            guest = next(self.numbers)
        first += today
        if guest in self.guests and self.guests[guest][0] <= today:
            first, nights = self.guests[guest][0], today - self.guests[guest][0] + nights
        others = (each for other, each in self.guests.items() if other != guest)
        if all(last <= first or first + nights <= start for start, last in others):
            self.guests[guest] = first, first + nights

    def events(self, today):
        if self.kind == "merging":
            return list(self._merged(today))
        found = []
        for guest, (first, last) in self.guests.items():
            uid = {"fresh": next(self.numbers), "by dates": (first, last)}.get(self.kind, guest)
            shown = {"title": f"Reserved - Guest{guest}"} if self.kind == "fresh" else {}
            shown |= {"reservation": f"HM{guest}"} if self.kind == "by dates" else {}
            found.append(booking(str(uid), first, last, **shown))
        return found

    def _merged(self, today):
        runs = []
        for guest, (first, last) in sorted(self.guests.items(), key=lambda each: each[1]):
            if runs and runs[-1][2] == first:
                runs[-1][2] = last
            elif last > today:
                runs.append([guest, max(first, today), last])
        return (booking(f"{guest}-{first}", first, last, CLOSED) for guest, first, last in runs)

    def guests_in(self, start_ms, end_ms):
        spans = {guest: days(*each) for guest, each in self.guests.items()}
        return {guest for guest, (a, b) in spans.items() if a < end_ms and start_ms < b}


CHANGES = st.tuples(
    st.sampled_from(["book", "book", "move", "cancel"]),
    st.integers(0, 9),
    st.integers(1, 9),
    st.integers(1, 4),
)
STEPS = st.lists(
    st.tuples(st.lists(CHANGES, max_size=2), st.integers(0, 30), st.sampled_from("+++-0")),
    min_size=5,
    max_size=25,
)


def histories(kind, steps):
    """Each step: some changes, some hours, and a reading that is whole, lacks one or is empty."""
    site, book, hours = Site(kind), Book(), 9
    for changes, wait, quality in steps:
        hours += wait
        today = 1 + hours // 24
        for change in changes:
            site.change(*change, today)
        events = site.events(today)
        before = {each.id: each for each in book.stays}
        book.read(*{"+": events, "-": events[1:], "0": []}[quality], now=(1, hours), times=2)
        yield site, book, before, quality


@settings(max_examples=60)
@given(st.sampled_from(["steady", "fresh", "by dates"]), STEPS)
def test_a_stay_never_passes_to_another_guest_and_each_guest_has_one(kind, steps):
    owners = {}
    for site, book, before, quality in histories(kind, steps):
        for stay in book.stays:
            if not stay.closed and (stay.id not in before or before[stay.id].entry != stay.entry):
                (guest,) = site.guests_in(*book.open[stay.id])
                assert owners.setdefault(stay.id, guest) == guest
        held = [owners[each] for each in book.open]
        if quality == "+" and not book.questions:
            assert site.guests_in(book.now_ms, 2**60) <= set(held)


@settings(max_examples=150)
@given(STEPS)
def test_where_a_site_names_nobody_and_joins_bookings_no_stay_gains_an_hour_unasked(steps):
    for _, book, before, _ in histories("merging", steps):
        for stay_id, (start_ms, end_ms) in book.open.items():
            if old := before.get(stay_id):
                assert old.entry.starts_at_ms <= start_ms and end_ms <= old.entry.ends_at_ms


@settings(max_examples=60)
@given(st.sampled_from(["steady", "fresh", "by dates", "merging"]), STEPS)
def test_absence_never_ends_a_running_stay_and_a_second_look_changes_nothing(kind, steps):
    for _, book, before, _ in histories(kind, steps):
        running = {s.id for s in before.values() if s.is_running(book.now_ms) and not s.closed}
        assert running <= book.open.keys()
        was = book.open, book.asked
        assert (book.read(*book.events, counts_absence=False).open, book.asked) == was


@pytest.mark.parametrize(
    "case",
    ["airbnb-turnover", "airbnb-empty", "booking-arrival", "booking-midstay", "manager-triple"],
)
def test_the_shared_cases_give_their_stays(shared, case):
    def follow(name):
        wanted = json.loads((shared / f"calendars/{name}.json").read_text())
        book = follow(wanted["after"]) if "after" in wanted else Book()
        body = (shared / f"calendars/{name}.ics").read_bytes()
        book.now_ms = ms(wanted["now"])
        book.read(*ical.read(body, *span(date.fromisoformat(wanted["now"][:10]))).events)
        stays = enumerate(wanted["stays"], 1)
        assert book.open == {str(n): (ms(each["start"]), ms(each["end"])) for n, each in stays}
        return book

    assert follow(case).asked == []
