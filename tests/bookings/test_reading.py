"""From a feed's text to stays, and `onceward bookings preview`."""

import json
from datetime import date

import anyio
import pytest

from onceward_plugins.bookings import ical
from onceward_plugins.bookings.entries import entries_of
from onceward_plugins.bookings.events import MAX_BYTES, Unreadable, reservation_in, span
from onceward_plugins.bookings.parsing import parse
from onceward_plugins.bookings.settings import Rules
from tests.bookings.feeds import CLOSED, PARIS, airbnb, event, feed, ms
from tests.support.processes import onceward

TODAY = date(2027, 3, 1)
GOOD = event("good", "2027-05-01", "2027-05-04", "Réservée - Zoé")
GOOD_TIMES = [(ms("2027-05-01 15:00"), ms("2027-05-04 11:00"))]


def read(body):
    return ical.read(body, *span(TODAY))


def entries(body, **rules):
    return entries_of(read(body).events, Rules(**rules), PARIS)


def times(body, **rules):
    return [
        (each.starts_at_ms, each.ends_at_ms) for each in entries(body, **rules) if not each.skip
    ]


def custom_zone(offset):
    return (
        "BEGIN:VTIMEZONE\r\nTZID:Customized Time Zone\r\nBEGIN:STANDARD\r\n"
        f"DTSTART:16010101T000000\r\nTZOFFSETFROM:{offset}\r\nTZOFFSETTO:{offset}\r\n"
        "END:STANDARD\r\nEND:VTIMEZONE"
    )


def test_an_all_day_stay_takes_check_in_and_check_out_through_a_clock_change():
    body = feed(airbnb("a", "2027-10-29", "2027-10-31", "HMAAAA1111"))
    assert times(body) == [(ms("2027-10-29 15:00+02:00"), ms("2027-10-31 11:00+01:00"))]
    later = times(body, check_in="4 pm", check_out="10.30")
    assert later == [(ms("2027-10-29 16:00"), ms("2027-10-31 10:30"))]
    assert entries(body)[0].reservation == "HMAAAA1111"


@pytest.mark.parametrize(
    ("title", "skip", "name"),
    [
        ("Reserved", "", ""),
        ("Réservée", "", ""),
        ("Reserved - Ana Ruiz", "", "Ana Ruiz"),
        ("Reserved - Tom Block", "", "Tom Block"),
        ("Ana Ruiz (airbnb) - by Hostaway", "", "Ana Ruiz"),
        ("山田 太郎", "", "山田 太郎"),
        ("Busy", "", ""),
        ("", "", ""),
        (CLOSED, "", ""),
        ("CLOSED - Ana Ruiz", "", "Ana Ruiz"),
        ("Airbnb (Not available)", "block", ""),
        ("Blocked", "block", ""),
        ("Blocked by Guesty", "block", ""),
        ("Indisponible", "block", ""),
        ("Fermé", "block", ""),
        ("FERME", "block", ""),
        ("Gîte fermé", "block", "Gîte fermé"),
        ("Dupont à la Ferme", "", "Dupont à la Ferme"),
        ("Nicht verfügbar", "block", ""),
        ("Provisoire", "tentative", ""),
        ("Tentative - Ana", "tentative", "Ana"),
        ("Canceled: Ana", "cancelled", "Ana"),
    ],
)
def test_the_default_rules_know_each_sites_titles(title, skip, name):
    (found,) = entries(feed(event("a", "2027-05-01", "2027-05-04", title)))
    assert (found.skip, found.name) == (skip, name)


@pytest.mark.parametrize(
    "line", ["STATUS:CANCELLED", "status:tentative", "X-MICROSOFT-CDO-BUSYSTATUS:TENTATIVE"]
)
def test_a_cancelled_or_tentative_event_is_no_stay(line):
    assert times(feed(GOOD, event("b", "2027-06-01", "2027-06-04", "Ana", line))) == GOOD_TIMES


def test_months_are_a_closure_unless_a_reservation_or_the_owner_says_otherwise():
    closure = feed(event("a", "2027-06-01", "2027-09-01", CLOSED))
    assert [each.skip for each in entries(closure)] == ["closure"]
    assert len(times(closure, max_nights=100)) == 1
    assert len(times(feed(airbnb("a", "2027-06-01", "2027-09-01", "HMAAAA1111")))) == 1


def test_a_managers_arrival_and_departure_markers_are_no_stays():
    arrival = event("in", ":20270501T150000", ":20270501T160000", "Check-in Zoé")
    departure = event("out", "2027-05-04", "2027-05-05", "Check-out Zoé")
    assert times(feed(arrival, GOOD, departure)) == GOOD_TIMES


def test_the_owners_rules_replace_the_default_words():
    body = feed(GOOD, event("b", "2027-06-01", "2027-06-04", "Blocked by Guesty"))
    assert [each.skip for each in entries(body, titles=("blocked by guesty",))] == ["ignored", ""]
    assert times(body, ignore_titles=("ZOE",)) == []
    (_, own_word) = entries(
        feed(GOOD, event("b", "2027-06-01", "2027-06-04", "Let")), titles=("let",)
    )
    assert not own_word.who


@pytest.mark.parametrize(
    ("description", "number"),
    [
        ("Confirmation code: hm12ab", "HM12AB"),
        ("Booking #4410023", "4410023"),
        ("Thank you for booking with us", ""),
        ("Booking 2027 rules apply. Reservation: 2027-05-01", ""),
    ],
)
def test_only_a_reservations_number_is_taken_from_a_description(description, number):
    assert reservation_in(description) == number


@pytest.mark.parametrize(
    ("header", "start", "expected"),
    [
        ((), ":20270501T100000Z", "2027-05-01 12:00"),
        ((), ":20270501T100000", "2027-05-01 10:00"),
        ((), ";TZID=America/New_York:20270501T100000", "2027-05-01 16:00"),
        ((), ";TZID=GMT Standard Time:20270501T100000", "2027-05-01 11:00"),
        (("X-WR-TIMEZONE:Europe/London",), ":20270501T100000", "2027-05-01 11:00"),
        (("X-WR-TIMEZONE:Nowhere/Known",), ":20270501T100000Z", "2027-05-01 12:00"),
    ],
)
def test_a_timed_event_keeps_its_own_times(header, start, expected):
    body = feed(*header, event("a", start, None, "Ana", "DURATION:PT2H"))
    assert times(body) == [(ms(expected), ms(expected) + 7_200_000)]


def test_outlooks_all_day_event_with_midnights_is_all_day():
    start, end = (f";TZID=Romance Standard Time:2027050{day}T000000" for day in (1, 4))
    assert (
        times(feed(event("a", start, end, "Ana", "X-MICROSOFT-CDO-ALLDAYEVENT:TRUE"))) == GOOD_TIMES
    )


def test_a_series_keeps_its_hour_and_honours_its_exceptions():
    def at(day, hour):
        return f";TZID=Europe/Paris:2027{day}T{hour}0000"

    rule = ("RRULE:FREQ=WEEKLY;COUNT=4", f"EXDATE{at('0323', 10)}")
    series = event("c", at("0316", 10), at("0316", 12), "Cleaner", *rule)
    moved = event("c", at("0407", 14), at("0407", 16), "Cleaner", f"RECURRENCE-ID{at('0406', 10)}")
    found = entries(feed(series, moved))
    starts = ["2027-03-16 10:00", "2027-03-30 10:00", "2027-04-07 14:00"]
    assert [each.starts_at_ms for each in found] == [ms(each) for each in starts]
    assert [each.key for each in found] == [each.key for each in entries(feed(series))]


@pytest.mark.parametrize("uid", ["", "twice"])
def test_events_with_no_id_of_their_own_all_count(uid):
    both = event(uid, "2027-05-01", "2027-05-04"), event(uid, "2027-06-01", "2027-06-04")
    assert len({each.key for each in entries(feed(*both))}) == 2


HOUR = ":20270601T100000Z", ":20270601T110000Z", "Bad"


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (event("b", "2027-02-31", "2027-06-04", "Bad"), "DTSTART cannot be read"),
        (event("b", "2027-06-01", ":soon", "Bad"), "DTEND cannot be read"),
        (event("b", "2027-06-01", None, "Bad", "DTEND 20270604"), "DTEND cannot be read"),
        (event("b", "2027-06-04", "2027-06-01", "Bad"), "ends before it starts"),
        (event("b", ";TZID=Mars/Olympus:20270601T100000", *HOUR[1:]), "Mars/Olympus, is not known"),
        (event("b", *HOUR, "RRULE:FREQ=SECONDLY"), "more often"),
        (event("b", *HOUR, "RRULE:FREQ=HOURLY;COUNT=900"), "more often"),
        (event("b", *HOUR, "RRULE:FREQ=DAILY;INTERVAL=0"), ""),
        (event("b", *HOUR, "RRULE:FREQ=HOURLY;BYSETPOS=2"), "too long"),
        (event("b", *HOUR, "RRULE:FREQ=OFTEN"), ""),
    ],
)
def test_one_bad_event_is_named_and_the_rest_still_count(bad, cause):
    (problem,) = read(feed(bad, GOOD)).problems
    assert "“Bad”" in str(problem) and cause in str(problem)
    assert times(feed(bad, GOOD)) == GOOD_TIMES


def test_a_calendars_own_unknown_zone_is_never_guessed():
    floating = event("a", ":20270501T100000", ":20270501T120000")
    assert "Nowhere/Known" in read(feed("X-WR-TIMEZONE:Nowhere/Known", floating)).problems[0].cause


def test_a_title_in_another_encoding_is_named_since_it_may_be_a_block():
    body = feed(event("a", "2027-05-01", "2027-05-04", "Bloqué")).decode().encode("cp1252")
    assert (times(body), read(body).problems[0].cause) == ([], "its title is not UTF-8")


def test_a_fault_in_a_past_event_is_not_reported():
    old = event("b", *(f";TZID=Mars/Olympus:20200601T1{hour}0000" for hour in (0, 1)))
    assert (read(feed(old)).problems, read(feed(old)).is_empty) == ((), False)


@pytest.mark.parametrize(
    "saved",
    [
        lambda body: b"\xef\xbb\xbf" + body,
        lambda body: body.replace(b"\r\n", b"\n"),
        lambda body: body.replace(b"\r\n", b"\r"),
        lambda body: b"\n" + body.replace(b"\r\n", b" \r\n\r\n"),
        lambda body: body.replace(b"Zo\xc3", b"Zo\xc3\r\n "),
        lambda body: feed() + body,
    ],
)
def test_a_feed_reads_the_same_however_it_was_saved(saved):
    assert entries(saved(feed(GOOD))) == entries(feed(GOOD))


DAILY = [event(f"d{n}", *HOUR, "RRULE:FREQ=DAILY") for n in range(9)]


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"", "blank"),
        (b"<!DOCTYPE html><title>Sign in</title>", "web page"),
        (feed(GOOD, GOOD)[:-40], "cut short"),
        (feed(GOOD.replace("END:VEVENT", ""), GOOD), "damaged"),
        (b" " * (MAX_BYTES + 1), "larger than"),
        (feed(*["BEGIN:VEVENT\r\nEND:VEVENT"] * 10_001), "more than 10,000"),
        (feed(*DAILY), "more than 2,000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_what_is_no_whole_calendar_is_refused_with_its_cause(body, cause):
    with pytest.raises(Unreadable, match=cause):
        await parse(body, TODAY)


@pytest.mark.anyio
async def test_endless_rules_are_refused_while_the_loop_runs_on():
    endless = [event(f"e{n}", *HOUR, "RRULE:FREQ=HOURLY;BYSETPOS=2") for n in range(500)]
    turns = 0

    async def count():
        nonlocal turns
        while True:
            await anyio.sleep(0.01)
            turns += 1

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(count)
        with pytest.raises(Unreadable, match="too long"):
            await parse(feed(*endless), TODAY)
        tasks.cancel_scope.cancel()
    assert turns > 50


@pytest.mark.anyio
async def test_two_feeds_may_each_define_a_zone_of_one_name():
    start = ";TZID=Customized Time Zone:20270501T100000"
    for offset, hour in (("+0300", 7), ("-0500", 15)):
        body = feed(custom_zone(offset), event("a", start, None, "Ana", "DURATION:PT1H"))
        assert (await parse(body, TODAY)).events[0].start.hour == hour


def preview(folder, body, *options):
    (folder / "feed.ics").write_bytes(body)
    (folder / "gateway.toml").write_text('time_zone = "Europe/Paris"\n[adapters.x]\nbad = 1\n')
    return onceward(
        "bookings", "preview", folder / "feed.ics", "-c", folder / "gateway.toml", *options
    )


def test_preview_lists_a_year_with_the_guest_who_leaves_on_its_first_day(tmp_path):
    others = event("b", "2027-04-20", "2027-04-25"), event("c", "2028-06-01", "2028-06-04")
    body = feed(GOOD, *others, event("d", "2027-06-01", ":soon", "Bad"))
    done = preview(tmp_path, body, "--from", "2027-05-04", "--json")
    ((start, end),) = GOOD_TIMES
    assert json.loads(done.stdout) == {"stays": [{"starts_at_ms": start, "ends_at_ms": end}]}
    assert (done.returncode, "“Bad”" in done.stderr) == (0, True)


def test_preview_says_why_an_event_gets_no_pass(tmp_path):
    body = feed(GOOD, event("b", "2027-06-01", "2027-06-04", "Blocked\x1b[2J"))
    shown = preview(tmp_path, body, "--from", "1 March 2027").stdout
    assert "Sat 2027-05-01 15:00" in shown and "1 stay(s)" in shown and "\x1b" not in shown


def test_preview_fails_if_nothing_could_be_read(tmp_path):
    done = preview(tmp_path, feed(event("b", *HOUR, "RRULE:FREQ=SECONDLY")), "--from", "2027-03-01")
    assert done.returncode == 1 and "more often" in done.stderr and not done.stdout
