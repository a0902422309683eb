"""A typed time is read as it was meant, or refused with the cause."""

import re
import tomllib
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from onceward import parse_date, parse_time_ms, parse_time_of_day

PARIS, NEW_YORK = ZoneInfo("Europe/Paris"), ZoneInfo("America/New_York")


def read(written, zone=PARIS):
    moment = datetime.fromtimestamp(parse_time_ms(written, zone) / 1000, zone)
    return moment.isoformat(" ", "minutes")


@pytest.mark.parametrize(
    "written",
    [
        "2027-01-31 18:30",
        "2027-01-31 18.30",
        "2027-01-31 18.30.00",
        "2027-01-31 18h30",
        "2027-01-31 1830",
        "2027-01-31_18:30",
        "2027-01-31-18:30",
        "2027-1-31  6:30 PM",
        "2027-01-31 6.30p.m.",
        "2027-01-31\u00a06:30\u202fpm",
        "\ufeff\u200e2027\u201101\u201131 18:30\r\n",
        "2027/01/31, 18:30",
        "31.01.2027 18:30",
        "31/01/2027 18:30",
        "1/31/2027 6:30 pm",
        "Sun 31 Jan 2027, 18:30",
        "January 31st, 2027 at 6:30 PM",
        "2027-W04-7T18:30",
        "20270131T173000Z",
        "2027-01-31 17:30 UTC",
        "2027-01-31 19:30+02:00",
        "2027-01-31 19:30 +02",
        "2027-01-31T12:30-05:00",
        "2027-01-31 12:30:00-05:00",
        "2027-01-31 12:30 -0500",
        "2027-01-31 12:30 UTC-05:00",
        "2027-01-31T19:30:00 02:00",
    ],
)
def test_each_way_to_write_one_moment_gives_that_moment(written):
    assert parse_time_ms(written, PARIS) == 1_801_416_600_000


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        ("2027-01-31 10:00-11:00", "range"),
        ("2027-01-31 22:00-06:00", "range"),
        ("2027-01-31 10:00 - 11:00", "range"),
        ("2027-01-31 10:00\u201311:00", "range"),
        ("2027-01-31 10:00 11:00", "range"),
        ("2027-01-31 10-11", "range"),
        ("2027-01-31 1000-1100", "range"),
        ("2027-01-31 10.00-11.00", "range"),
        ("2027-01-31 9am to 5pm", "range"),
        ("2027-01-31 10:00:00-11:00:00", "range"),
        ("2027-01-31T10:00-18:00", "range"),
        ("2027-01-15-18", "year-month-day"),
        ("2027-01-31+01:00", "year-month-day"),
        ("2027-01-31 18.5", "like 18:30"),
        ("2027-01-31 18,30", "like 18:30"),
        ("2027-01-31 18:30.5", "like 18:30"),
        ("2027-01-31 18:00 EST", "like 18:30"),
        ("2027-01-31 18:00 am", "from 1 to 12"),
        ("2027-01-31 24:01", "to 24:00"),
        ("2027-01-31 18:60", "up to 59"),
        ("2027-01-31 midnight", "24:00 at its end"),
        ("01/02/2027", "either way round"),
        ("01-02-2027 18:00", "either way round"),
        ("31.01.27", "whole date"),
        ("9:00", "whole date"),
        ("2027-02-30", "no such day"),
        ("31 janvier 2027", "English"),
        ("Mon 31 Jan 2027", "is a Sunday"),
        ("1969-12-31", "1970"),
        ("2027-03-28 02:30", "does not exist"),
        ("2027-10-31 02:30", "twice"),
        ("2" * 100_000, "100 characters"),
    ],
    ids=lambda value: value[:30],
)
def test_what_could_mean_two_things_or_nothing_is_refused_with_the_cause(written, cause):
    with pytest.raises(ValueError, match=cause):
        parse_time_ms(written, PARIS)


def test_a_day_runs_from_its_bare_date_to_24_00_even_where_the_clocks_skip_midnight():
    assert read("2027-01-31 9:00") == "2027-01-31 09:00+01:00"
    assert read("2027-01-31") == read("2027-01-30 24:00") == "2027-01-31 00:00+01:00"
    assert read("2027-03-28 24:00") == "2027-03-29 00:00+02:00"
    havana = ZoneInfo("America/Havana")
    assert read("2027-03-14", havana) == "2027-03-14 01:00-04:00"
    assert read("2027-03-13 24:00", havana) == "2027-03-14 01:00-04:00"


def test_the_households_own_offset_settles_an_hour_that_happens_twice():
    for written in ("2027-11-07 01:30-04:00", "2027-11-07 01:30-05:00"):
        assert read(written, NEW_YORK) == written
    with pytest.raises(ValueError, match="range"):
        read("2027-01-31 22:00-00:00", UTC)
    with pytest.raises(ValueError, match="twice") as refusal:
        read("2027-11-07 01:30", NEW_YORK)
    advised = re.search(r"like (.*)", str(refusal.value))[1]
    assert read(advised, NEW_YORK) == "2027-11-07 01:30-04:00"


def test_tomls_own_values_are_read_too():
    def value(text):
        return tomllib.loads(f"at = {text}")["at"]

    assert read(value("2027-01-31")) == read(value("20270131")) == "2027-01-31 00:00+01:00"
    assert read(value("2027-01-31 18:30:00")) == "2027-01-31 18:30+01:00"
    assert read(value("2027-01-31 12:30:00-05:00")) == "2027-01-31 18:30+01:00"
    assert parse_time_of_day(value("15:00:00")) == timedelta(hours=15)
    with pytest.raises(ValueError, match="whole date"):
        read(value("18:30:00"))
    with pytest.raises(ValueError, match="like 18:30"):
        parse_time_of_day(value("18.30"))  # The number 18.3.


@pytest.mark.parametrize(
    ("written", "hours"),
    [("9:00", 9), ("18.30", 18.5), ("12 am", 0), ("12:30pm", 12.5), ("Noon", 12), ("24:00", 24)],
)
def test_a_time_of_day_is_counted_from_midnight(written, hours):
    assert parse_time_of_day(written) == timedelta(hours=hours)


def test_a_date_alone_takes_no_time():
    assert parse_date("1.2.2027") == parse_date("1 Feb 2027") == date(2027, 2, 1)
    with pytest.raises(ValueError, match="only the date"):
        parse_date("2027-02-01 10:00")


@given(
    st.datetimes(datetime.fromisoformat("1971-01-01"), datetime.fromisoformat("8999-01-01")),
    st.integers(-12 * 4, 14 * 4),
)
def test_whatever_a_program_writes_keeps_its_value(naive, quarters):
    moment = naive.replace(tzinfo=timezone(timedelta(minutes=15 * quarters)))
    for written in (
        str(moment),
        moment.isoformat(),
        moment.isoformat(timespec="minutes"),
        moment.isoformat(timespec="milliseconds"),
        f"{moment:%Y%m%dT%H%M%S%z}",
    ):
        expected = round(datetime.fromisoformat(written).timestamp() * 1000)
        assert parse_time_ms(written, PARIS) == expected


@given(st.text() | st.text("0123456789-+:., TZapmh", max_size=14).map("2027-01-31 ".__add__))
def test_any_text_is_a_time_or_a_value_error(written):
    with suppress(ValueError):
        assert isinstance(parse_time_ms(written, UTC), int)
