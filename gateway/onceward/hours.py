"""Weekly hours, such as `tue 10:00-12:00`.

They follow the household's wall clock: a moment is inside them if the clock then shows such a time.
So an hour that a clock change repeats counts twice, and one that it skips does not count.
"""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from datetime import datetime, time, timedelta, tzinfo
from functools import lru_cache
from itertools import pairwise

from onceward.times import WEEKDAYS, parse_time_of_day, tidied

MAX_LINES = 50
_MINUTE, _DAY, _WEEK = timedelta(minutes=1), timedelta(days=1), timedelta(days=7)
_HOW = "write hours like tue 10:00-12:00 or mon-fri 22:00-06:00"
_GROUPS = {"daily": "mon-sun", "every day": "mon-sun", "weekdays": "mon-fri", "weekends": "sat-sun"}
_TO = re.compile(r" ?[-\u2013\u2014] ?| to ")
_FIRST_TIME = re.compile(r"[0-9]|\bnoon|\bmidnight|\Z")


class WeeklyHours:
    """The hours of each week, from lines as people type them. Raises ValueError with the cause."""

    def __init__(self, lines: Iterable[str]) -> None:
        listed = tuple(lines)
        if len(listed) > MAX_LINES:
            raise ValueError(f"give at most {MAX_LINES} lines of hours")
        self._spans = [span for line in listed for span in _spans(line)]

    def contains(self, at_ms: int, zone: tzinfo) -> bool:
        """Whether this moment is inside the hours. Their start is, and their end is not."""
        shown = _shown(at_ms // 1000, zone)
        since_monday = shown - _monday(shown)
        return any((since_monday - start) % _WEEK < length for start, length in self._spans)

    def windows(self, since_ms: int, until_ms: int, zone: tzinfo) -> list[tuple[int, int]]:
        """Each start and end between two moments, in order. Hours that touch are one window."""
        inner = {
            each for each in self._edges(since_ms, until_ms, zone) if since_ms < each < until_ms
        }
        found: list[tuple[int, int]] = []
        for start_ms, end_ms in pairwise([since_ms, *sorted(inner), until_ms]):
            if start_ms < end_ms and self.contains(start_ms, zone):
                joins = found and found[-1][1] == start_ms
                found.append((found.pop()[0] if joins else start_ms, end_ms))
        return found

    def _edges(self, since_ms: int, until_ms: int, zone: tzinfo) -> Iterator[int]:
        """Every moment at which the answer of `contains` may change, and some more."""
        monday = _monday(_shown(since_ms // 1000, zone)) - _WEEK
        while monday <= _shown(until_ms // 1000, zone) + _DAY:
            for start, length in self._spans:
                for edge in (monday + start, monday + start + length):
                    yield from (each_s * 1000 for each_s in _moments_s(edge, zone))
            monday += _WEEK


def _moments_s(shown: datetime, zone: tzinfo) -> list[int]:
    """When the clock shows a time. If it skips or repeats it, also when the clock changes."""
    first, last = sorted(int(shown.replace(tzinfo=zone, fold=n).timestamp()) for n in (0, 1))

    def has_changed(at_s: int) -> bool:
        return _shown(at_s, zone) - _shown(first, zone) != timedelta(seconds=at_s - first)

    return [first, first + bisect_left(range(first, last), True, key=has_changed), last]


def _shown(at_s: int, zone: tzinfo) -> datetime:
    return datetime.fromtimestamp(at_s, zone).replace(tzinfo=None)


def _monday(shown: datetime) -> datetime:
    return datetime.combine(shown.date() - shown.weekday() * _DAY, time())


@lru_cache(maxsize=1024)
def _spans(line: str) -> list[tuple[timedelta, timedelta]]:
    """For each day of a line, its start since Monday 00:00 and its length."""
    text = tidied(line)
    cut = next(_FIRST_TIME.finditer(text)).start()
    try:
        days = _days(text[:cut].strip(" ,:"))
        start, length = _start_and_length(text[cut:]) if text[cut:] else (timedelta(), _DAY)
    except ValueError as error:
        raise ValueError(f"{text!r}: {error}") from None
    return [(day * _DAY + start, length) for day in days]


def _days(text: str) -> set[int]:
    if not text:
        raise ValueError(f"name the days first, or write daily: {_HOW}")
    for word, meaning in _GROUPS.items():
        text = text.replace(word, meaning)
    days = set()
    for part in re.split(r" and |[ ,&/]+", _TO.sub("-", text)):
        first, dash, last = part.partition("-")
        start = _day(first)
        days |= {(start + n) % 7 for n in range((_day(last) - start) % 7 + 1 if dash else 1)}
    return days


def _day(word: str) -> int:
    word = word.rstrip(".")
    for number, name in enumerate(WEEKDAYS):
        if len(word) >= 2 and f"{name}s".startswith(word):
            return number
    raise ValueError(f"{word!r} is not a day of the week in English: {_HOW}")


def _start_and_length(text: str) -> tuple[timedelta, timedelta]:
    sides = _TO.split(text)
    if len(sides) != 2:
        raise ValueError(f"give one start and one end on each line: {_HOW}")
    start, end = map(parse_time_of_day, sides)
    if not (end - start) % _DAY and end - start != _DAY:
        raise ValueError("the start and the end are the same. For a whole day, write 00:00-24:00")
    if start % _MINUTE or end % _MINUTE:
        raise ValueError(f"hours take no seconds: {_HOW}")
    # 9-5 and 1-5 pm are in a 12-hour clock's words, which would be read as far longer hours.
    has_half = [bool(re.search(r"[ap]\.? ?m|noon", side)) for side in sides]
    is_24_hour = all(re.fullmatch(r"[0-9]{2}:[0-9]{2}", side) for side in sides)
    unclear = [
        not (half or is_24_hour or side.startswith("0")) and each < timedelta(hours=13)
        for half, side, each in zip(has_half, sides, (start, end), strict=True)
    ]
    if (any(has_half) and any(unclear)) or (all(unclear) and end < start):
        raise ValueError("say am or pm on both sides, or use the 24-hour clock, like 09:00-17:00")
    return start, (end - start) % _DAY or _DAY
