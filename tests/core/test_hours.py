from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from onceward import WeeklyHours

PARIS = ZoneInfo("Europe/Paris")
MINUTE_MS, DAY_MS = 60_000, 86_400_000


def ms(text):
    return int(datetime.fromisoformat(text).timestamp() * 1000)


def week(*lines):
    """The windows of a week in UTC, from Monday."""
    monday = ms("2027-01-11T00:00Z")
    return [
        "-".join(f"{datetime.fromtimestamp(each / 1000, UTC):%a %H:%M}" for each in window)
        for window in WeeklyHours(lines).windows(monday, monday + 7 * DAY_MS, UTC)
    ]


@pytest.mark.parametrize(
    "line",
    ["tue 10:00-12:00", "TUE 10:00 - 12:00", "Tuesdays: 10.00\u201312.00", "Tu 10am to noon"],
)
def test_hours_are_read_as_people_type_them(line):
    assert week(line) == ["Tue 10:00-Tue 12:00"]


def test_an_earlier_end_is_the_next_day_also_across_the_end_of_the_week():
    assert week("sat-sun 22:00-06:00") == [
        "Mon 00:00-Mon 06:00",
        "Sat 22:00-Sun 06:00",
        "Sun 22:00-Mon 00:00",
    ]


def test_the_24_hour_clock_can_say_from_one_noon_to_the_next_morning():
    assert week("fri 12:00-10:00") == ["Fri 12:00-Sat 10:00"]


def test_days_can_be_listed_wrap_round_and_stand_alone():
    assert week("mon, wed 9:00-24:00") == ["Mon 09:00-Tue 00:00", "Wed 09:00-Thu 00:00"]
    assert week("fri-mon") == ["Mon 00:00-Tue 00:00", "Fri 00:00-Mon 00:00"]
    assert week("weekdays", "Weekends") == week("daily 00:00-24:00") == ["Mon 00:00-Mon 00:00"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("10:00-12:00", "name the days"),
        ("", "name the days"),
        ("di 10:00-12:00", "'di' is not a day"),
        ("tue 10:00-10:00", "the same"),
        ("tue 9-5", "am or pm"),
        ("tue 10:00-5:00", "am or pm"),
        ("tue 1-5 pm", "am or pm"),
        ("tue 10:00-12:00, 14:00-16:00", "one start and one end"),
        ("tue 10:00-25:00", "00:00 to 24:00"),
    ],
)
def test_what_could_mean_two_things_is_refused(line, cause):
    with pytest.raises(ValueError, match=cause):
        WeeklyHours([line])


@pytest.mark.parametrize(
    ("day", "line", "windows"),
    [
        ("2027-03-28", "sun 10:00-12:00", [("08:00", "10:00")]),
        ("2027-03-28", "sun 02:30-04:00", [("01:00", "02:00")]),
        ("2027-03-28", "sun 02:10-02:50", []),
        ("2027-10-31", "sun 02:00-02:30", [("00:00", "00:30"), ("01:00", "01:30")]),
        ("2027-10-31", "sun 02:30-04:00", [("00:30", "01:00"), ("01:30", "03:00")]),
    ],
)
def test_hours_follow_the_wall_clock_through_its_changes(day, line, windows):
    start = ms(f"{day}T00:00Z")
    assert WeeklyHours([line]).windows(start - DAY_MS, start + DAY_MS, PARIS) == [
        tuple(ms(f"{day}T{each}Z") for each in window) for window in windows
    ]


@settings(max_examples=40)
@given(
    day=st.sampled_from(["2027-03-27", "2027-10-30"]),
    halves=st.lists(st.integers(0, 12), min_size=2, max_size=2, unique=True),
)
def test_the_windows_are_exactly_the_moments_that_are_inside(day, halves):
    hours = WeeklyHours(["sat-sun " + "-".join(f"{n // 2:02}:{n % 2 * 30:02}" for n in halves)])
    start = ms(f"{day}T00:00Z")
    windows = hours.windows(start, start + 2 * DAY_MS, PARIS)
    for at_ms in range(start, start + 2 * DAY_MS, 15 * MINUTE_MS):
        assert hours.contains(at_ms, PARIS) == any(a <= at_ms < b for a, b in windows)
