"""Calendars as the booking sites write them."""

from datetime import datetime
from zoneinfo import ZoneInfo

PARIS = ZoneInfo("Europe/Paris")
CLOSED = "CLOSED - Not available"


def ms(written):
    """A time in Paris, unless it has an offset."""
    moment = datetime.fromisoformat(written)
    return round(moment.replace(tzinfo=moment.tzinfo or PARIS).timestamp() * 1000)


def event(uid, start, end, title="Reserved", *more):
    """`start` and `end` are dates like 2027-05-01, or what follows the property's name."""

    def value(written):
        return written if written[0] in ":;" else f";VALUE=DATE:{written.replace('-', '')}"

    lines = [f"UID:{uid}"] * bool(uid) + [f"DTSTART{value(start)}", f"SUMMARY:{title}", *more]
    lines += [f"DTEND{value(end)}"] if end else []
    return "\r\n".join(["BEGIN:VEVENT", *lines, "END:VEVENT"])


def airbnb(uid, start, end, reservation):
    description = (
        "DESCRIPTION:Reservation URL: https://www.airbnb.com/hosting/reservations/de\r\n"
        f" tails/{reservation}\\nPhone Number (Last 4 Digits): 5521"
    )
    return event(uid, start, end, "Reserved", description)


def feed(*parts):
    return "\r\n".join(["BEGIN:VCALENDAR", "VERSION:2.0", *parts, "END:VCALENDAR", ""]).encode()
