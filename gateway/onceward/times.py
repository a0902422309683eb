"""The one reader of dates and times that people type.

What could mean two things is refused with the cause, and never guessed: a range, a day that could
be a month, an hour that a clock change skips or repeats.
"""

import re
import unicodedata
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo

_MAX_LENGTH = 100
_DAY = timedelta(days=1)
_HOW = "write a time as year-month-day, like 2027-01-31 18:00"
_HOW_HOURS = "write the time of day like 18:30 or 6:30 pm"
# The `calendar` module's names follow the machine's locale, and a file must read the same anywhere.
_MONTHS = (
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
)
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")

_WEEKDAY = re.compile(r"((?:mon|tue|wed|thu|fri|sat|sun)[a-z]*)\.?,? ")
_DATES = tuple(
    re.compile(rf"(?:{form})(?![0-9])", re.ASCII)
    for form in (
        r"(?P<year>\d{4})(?P<mark>[-\u2013/.])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)",
        r"(?P<iso>\d{8}|\d{4}-w\d\d(-\d)?|\d{4}w\d{2,3})",
        # Every country that writes dots puts the day first.
        r"(?P<day>\d\d?)\. ?(?P<month>\d\d?)\. ?(?P<year>\d{4})",
        r"(?P<either>\d\d?)(?P<mark>[-/])(?P<other>\d\d?)(?P=mark)(?P<year>\d{4})",
        r"(?P<day>\d\d?)(st|nd|rd|th|\.)?[ -](?P<name>[a-z]{3,9})\.?,?[ -](?P<year>\d{4})",
        r"(?P<name>[a-z]{3,9})\.?,? (?P<day>\d\d?)(st|nd|rd|th)?,? (?P<year>\d{4})",
    )
)
# After a dash, an hour up to 12 could be the date's own offset.
_BEFORE_HOURS = re.compile(r",? at |, ?|[ t_@]|[-/](?=(1[3-9]|2[0-3]):)")
_HOURS = tuple(
    re.compile(rf"{form}( ?(?P<half>[ap])\.? ?m\.?)?", re.ASCII)
    for form in (
        r"(?P<hour>\d\d?)(?P<mark>[:.])(?P<minute>\d\d)((?P=mark)(?P<second>\d\d([.,]\d+)?))?",
        r"(?P<hour>\d\d)(?P<minute>\d\d)(?P<second>\d\d([.,]\d+)?)?",
        r"(?P<hour>\d\d?)( ?h( ?(?P<minute>\d\d))?)?",
    )
)
# A + arrives as a space when a time is put in a URL as it is.
_OFFSET = re.compile(
    r"( ?(?P<utc>z|utc|gmt)|( ?(?P<named>utc|gmt))?(?P<sign> ?[+-]|(?<=:\d\d) |(?<=\.\d{3}) "
    r"|(?<=\.\d{6}) )(?P<hours>[01]\d|2[0-3])((?P<colon>:)?(?P<minutes>[0-5]\d))?)\Z",
    re.ASCII,
)
_RANGE = re.compile(r"[0-9m.h] ?(-|\u2013|\u2014|to|until|till) ?[0-9]")


def parse_time_ms(written: object, zone: tzinfo) -> int:
    """Unix milliseconds for a date with an optional time, in `zone` unless it has an offset.

    It takes text, or one of TOML's own values. A bare date means the start of that day, and 24:00
    its end. Raises ValueError with the cause.
    """
    day, rest = _split_date(tidied(written))
    if not 1970 <= day.year <= 9000:
        raise ValueError("the year must be from 1970 to 9000")
    midnight = datetime.combine(day, time())
    if not rest:
        return _ms(midnight.replace(tzinfo=zone))
    separator = _BEFORE_HOURS.match(rest)
    if separator is None:
        raise ValueError(_HOW)
    hours = rest[separator.end() :]
    if offset := _OFFSET.search(hours):
        hours = hours[: offset.start()]
        moment = midnight + parse_time_of_day(hours)
        by_machine = separator[0] == "t" or hours.count(":") == 2
        return _ms(moment.replace(tzinfo=_offset(offset, moment, zone, by_machine=by_machine)))
    since_midnight = parse_time_of_day(hours)
    if since_midnight != _DAY:
        # A browser's picker writes a T, and has no way to add an offset.
        _check_happens_once(midnight + since_midnight, zone, suggest_offset=separator[0] != "t")
    return _ms((midnight + since_midnight).replace(tzinfo=zone))


def parse_date(written: object) -> date:
    """A date with no time, in any form that `parse_time_ms` takes. Raises ValueError otherwise."""
    day, rest = _split_date(tidied(written))
    if rest:
        raise ValueError("write only the date, like 2027-01-31")
    return day


def parse_time_of_day(written: object) -> timedelta:
    """What a wall clock shows, counted from 00:00: `9:00`, `18.30`, `6 pm`, or TOML's own value.

    `24:00` is one whole day. Raises ValueError with the cause.
    """
    text = tidied(written)
    if text == "noon":
        return timedelta(hours=12)
    if "midnight" in text:
        raise ValueError("for midnight, write 00:00 at the start of a day or 24:00 at its end")
    match = next(filter(None, (form.fullmatch(text) for form in _HOURS)), None)
    if match is None:
        raise ValueError("write one time, not a range" if _RANGE.search(text) else _HOW_HOURS)
    hour, minute = int(match["hour"]), int(match["minute"] or 0)
    second = float((match.groupdict().get("second") or "0").replace(",", "."))
    if match["half"]:
        if not 1 <= hour <= 12:
            raise ValueError("with am or pm, the hour is from 1 to 12")
        hour = hour % 12 + (12 if match["half"] == "p" else 0)
    since_midnight = timedelta(hours=hour, minutes=minute, seconds=second)
    if minute > 59 or second >= 60 or since_midnight > _DAY:
        raise ValueError("a time of day is from 00:00 to 24:00, with minutes and seconds up to 59")
    return since_midnight


def tidied(written: object) -> str:
    """Lower case, without the odd spaces, hyphens and unseen marks that pasted text brings."""
    text = str(written).strip()
    if len(text) > _MAX_LENGTH:
        raise ValueError(f"a time is at most {_MAX_LENGTH} characters")
    seen = "".join(each for each in text if unicodedata.category(each) != "Cf")
    return re.sub("[\u2010\u2011\u2212]", "-", " ".join(seen.lower().split()))


def _split_date(text: str) -> tuple[date, str]:
    """The date that the text starts with, and what follows it."""
    weekday = _WEEKDAY.match(text)
    start = weekday.end() if weekday else 0
    match = next(filter(None, (form.match(text, start) for form in _DATES)), None)
    if match is None:
        raise ValueError(f"{_HOW}, starting with the whole date")
    day = _date(match.groupdict())
    actual = WEEKDAYS[day.weekday()]
    if weekday and not actual.startswith(weekday[1]):
        raise ValueError(f"{day} is a {actual.title()}")
    return day, text[match.end() :]


def _date(parts: dict[str, str]) -> date:
    if "either" in parts:
        month, day = sorted((int(parts["either"]), int(parts["other"])))
        if month < day <= 12:
            raise ValueError(f"the day and the month could be either way round: {_HOW}")
        parts = {**parts, "month": str(month), "day": str(day)}
    elif "name" in parts:
        named = [n for n, each in enumerate(_MONTHS, 1) if each.startswith(parts["name"])]
        if not named:
            raise ValueError(f"the month is not an English name: {_HOW}")
        parts = {**parts, "month": str(named[0])}
    try:
        if "iso" in parts:
            return date.fromisoformat(parts["iso"].upper())
        return date(int(parts["year"]), int(parts["month"]), int(parts["day"]))
    except ValueError:
        raise ValueError(f"the calendar has no such day: {_HOW}") from None


def _offset(match: re.Match[str], moment: datetime, zone: tzinfo, *, by_machine: bool) -> tzinfo:
    """The offset that follows a time, unless it could as well be the end of a range."""
    if match["utc"]:
        return UTC
    sign = match["sign"].strip()
    size = timedelta(hours=int(match["hours"]), minutes=int(match["minutes"] or 0))
    offset = -size if sign == "-" else size
    own = [moment.replace(tzinfo=zone, fold=fold).utcoffset() for fold in (0, 1)]
    is_own = size and match["minutes"] and offset in own  # 22:00-00:00 is a range in London too.
    # Nobody ends a range as -0500 after starting it as 18:00.
    is_compact = sign == "-" and match["minutes"] and not match["colon"] and ":" in match.string
    exists = timedelta(hours=-12) <= offset <= timedelta(hours=14)
    if sign == "+" or is_own or (exists and (by_machine or is_compact or match["named"])):
        return timezone(offset)
    raise ValueError(
        "write one time, not a range. For an offset from UTC, write it like 2027-01-31T18:00-05:00"
    )


def _check_happens_once(moment: datetime, zone: tzinfo, *, suggest_offset: bool) -> None:
    first, second = (moment.replace(tzinfo=zone, fold=fold) for fold in (0, 1))
    if first.timestamp() != second.timestamp():
        fault = "happens twice" if first.timestamp() < second.timestamp() else "does not exist"
        shift = timedelta(seconds=abs(first.timestamp() - second.timestamp()))
        offset = f", or add an offset, like {first.isoformat('T', 'minutes')}" * suggest_offset
        raise ValueError(
            f"{moment:%Y-%m-%d %H:%M} {fault} in {zone}, as the clocks change then. "
            f"Choose another time, such as {moment - shift:%H:%M} or {moment + shift:%H:%M}{offset}"
        )


def _ms(moment: datetime) -> int:
    return round(moment.timestamp() * 1000)
