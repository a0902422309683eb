"""What the owner should know about the calendars.

Each finding keeps its subject for as long as it lasts. A stay is named by its first day.
"""

from collections.abc import Iterator
from datetime import tzinfo

from onceward import Finding, Host
from onceward_plugins.bookings.decisions import MISSES
from onceward_plugins.bookings.devices import grants_of
from onceward_plugins.bookings.entries import Entry
from onceward_plugins.bookings.following import EMPTY, CalendarFollower, Status
from onceward_plugins.bookings.stays import Question
from onceward_plugins.bookings.wording import day_of

_MAX_PROBLEMS = 10


def about(follower: CalendarFollower, name: str) -> Iterator[Finding]:
    """All that concerns one calendar."""
    status, zone, subject = follower.status(name), follower.host.time_zone, subject_of(name)
    if status.failures >= MISSES:
        yield unreadable(name, status.cause)
    for problem in status.problems[:_MAX_PROBLEMS]:
        about_it = f"{subject}: event “{problem.title or problem.uid}”"
        yield Finding("warning", about_it, str(problem), "Correct it in the calendar.")
    for target, why in left_out(follower, name).items():
        yield Finding("warning", f"{subject}: {target}", f"Its guests do not get this. {why}")
    for question in status.decision.questions:
        day = day_of(question.stays[0].entry.starts_at_ms, zone)
        yield Finding(
            "warning",
            f"{subject}: question about {day}",
            asked(question, zone),
            "Answer on the console's Bookings page. Until then, no pass changes.",
        )
    yield from _about_passes(subject, status, follower.issuing.troubles.get(name, {}), zone)


def subject_of(name: str) -> str:
    """What a finding calls a calendar."""
    return f"Calendar {name}"


def unreadable(name: str, cause: str) -> Finding:
    """A calendar that cannot be read, or has gone empty."""
    if cause == EMPTY:
        advice = "Its passes stand. If its bookings were cancelled, end them on the Bookings page."
        return Finding("warning", subject_of(name), cause, advice)
    advice = "Its passes stand, but new and changed bookings are not seen."
    return Finding("error", subject_of(name), f"It cannot be read. {cause}", advice, "down")


def left_out(follower: CalendarFollower, name: str) -> dict[str, str]:
    """Why a calendar's guests lack some target."""
    host = follower.host
    found = grants_of(host, follower.calendars()[name])[1] | follower.issuing.refused.get(name, {})
    return where_known(host, found)


def where_known(host: Host, reasons: dict[str, str]) -> dict[str, str]:
    """Nothing is known of a target whose adapter is down."""
    ready = {adapter for adapter, provider in host.providers.items() if provider.ready}
    return {target: why for target, why in reasons.items() if target.partition("/")[0] in ready}


def asked(question: Question, zone: tzinfo) -> str:
    """A question, with dates and no names."""

    def days(entry: Entry) -> str:
        return f"{day_of(entry.starts_at_ms, zone)} to {day_of(entry.ends_at_ms, zone)}"

    old = " and ".join(days(each.entry) for each in question.stays)
    if question.entry is None:
        return f"The stay of {old} is no longer in the calendar. Was it cancelled?"
    if question.kind == "back":
        return f"The stay of {old} is back, but its pass was revoked. Does it need a new one?"
    several = ", or more than one" * ("several" in question.answers)
    return (
        f"The calendar had {old}, and now has {days(question.entry)}. "
        f"Is that the same guest, another{several}?"
    )


def _about_passes(
    subject: str, status: Status, troubles: dict[str, str], zone: tzinfo
) -> Iterator[Finding]:
    told = set()
    for stay in status.decision.stays:
        # One cause, such as a mistyped lock, may hold up a year of stays. The nearest tells it.
        if (trouble := troubles.get(stay.id)) and trouble not in told:
            told.add(trouble)
            about_it = f"{subject}: pass for {day_of(stay.entry.starts_at_ms, zone)}"
            detail = f"This guest may not get in. {trouble}"
            yield Finding("error", about_it, detail, "It is tried again at each reading.")
