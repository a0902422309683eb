"""`onceward bookings`: see which stays a calendar holds, before it makes any pass."""

from datetime import datetime, time, timedelta
from pathlib import Path

import click

from onceward import OncewardError, config_option, json_option, print_json, print_table


@click.group()
def bookings() -> None:
    """Preview the stays in a booking calendar."""


@bookings.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--from", "since", metavar="DATE", help="The first day. By default, today.")
@config_option
@json_option
def preview(file: Path, since: str | None, config: Path, as_json: bool) -> None:
    """List a year of stays in an iCalendar file, by the default rules.

    It is offline, and takes only the time zone from the configuration.
    """
    import anyio

    from onceward import parse_date, read_time_zone
    from onceward_plugins.bookings.entries import WHY_SKIPPED, entries_of
    from onceward_plugins.bookings.events import DAYS_AHEAD, MAX_BYTES, Unreadable
    from onceward_plugins.bookings.parsing import parse, require_extra
    from onceward_plugins.bookings.settings import Rules

    require_extra()
    zone = read_time_zone(config)
    try:
        first = datetime.combine(parse_date(since) if since else datetime.now(zone), time(), zone)
        last = first + timedelta(days=DAYS_AHEAD)
        first_ms, last_ms = first.timestamp() * 1000, last.timestamp() * 1000
    except (ValueError, OverflowError) as error:
        raise click.BadParameter(f"{error}.", param_hint="--from") from None
    try:
        with file.open("rb") as feed:
            reading = anyio.run(parse, feed.read(MAX_BYTES + 1), first.date())
    except OSError as error:
        raise OncewardError(f"{file} cannot be read: {error.strerror}.") from None
    except Unreadable as error:
        raise OncewardError(f"{file}: {error}") from None
    for problem in reading.problems:
        click.echo(problem, err=True)
    if reading.problems and not reading.events:
        raise OncewardError(f"{file}: No event of that year could be read.")
    entries = [
        each
        for each in entries_of(reading.events, Rules(), zone)
        if each.ends_at_ms > first_ms and each.starts_at_ms < last_ms
    ]
    stays = [each for each in entries if not each.skip]
    if as_json:
        times = [{"starts_at_ms": e.starts_at_ms, "ends_at_ms": e.ends_at_ms} for e in stays]
        print_json({"stays": times})
        return

    def when(at_ms: int) -> str:
        return f"{datetime.fromtimestamp(at_ms / 1000, zone):%a %Y-%m-%d %H:%M}"

    print_table(
        ("FROM", "UNTIL", "TITLE", "PASS"),
        (
            (
                when(e.starts_at_ms),
                when(e.ends_at_ms),
                e.title,
                f"No. {WHY_SKIPPED[e.skip]}" if e.skip else "Yes",
            )
            for e in entries
        ),
    )
    click.echo(f"{len(stays)} stay(s) in the year from {first.date()}. Times are in {zone}.")
