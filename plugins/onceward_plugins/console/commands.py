"""`onceward grants`. It works on a running or a stopped gateway."""

import sys
from pathlib import Path
from typing import Any, TypeVar

import click

import onceward
from onceward import config_option, json_option, print_json, print_table

T = TypeVar("T")

_MAX_INPUT = 65_536


@click.group()
def grants() -> None:
    """List, add and revoke grants."""


@grants.command("list")
@click.option("--ended", is_flag=True, help="List those that are revoked, ended or used up.")
@config_option
@json_option
def list_grants(ended: bool, config: Path, as_json: bool) -> None:
    """List the grants of every source, newest first."""
    listed, terms = _ask(
        config,
        "console.grants",
        tuple[list[dict[str, Any]], list[str]],
        if_stopped="connect",
        ended=ended,
    )
    if as_json:
        print_json(listed)
        return
    print_table(
        ("ID", "STATE", "WHO", "MAY", "LIMITS"),
        [
            (each["id"], each["state"], grant["who"], _may(grant), limits)
            for each, limits in zip(listed, terms, strict=True)
            for grant in each["grants"]
        ],
    )


@grants.command()
@click.argument("who")
@click.argument("capability")
@click.argument("targets", metavar="TARGET...", nargs=-1, required=True)
@click.option(
    "--value",
    "values",
    metavar="NAME=VALUE",
    multiple=True,
    help="Allow only this; repeat it for more. With NAME=-, standard input has one a line.",
)
@click.option(
    "--range",
    "ranges",
    metavar="NAME=MIN..MAX",
    multiple=True,
    help="Allow only these numbers. Either end may be left out.",
)
@click.option("--hours", multiple=True, help='Such as "tue 10:00-12:00"; repeat it for more.')
@click.option("--starts-at", metavar="TIME", help='Such as "2027-01-31 18:00".')
@click.option("--ends-at", metavar="TIME")
@click.option("--max-uses", type=click.IntRange(1, 10**9))
@click.option("--per-minute", type=click.IntRange(1, 100_000), help="The most jobs in any minute.")
@click.option("--ask", is_flag=True, help="Each job needs a person's consent.")
@click.option("--name", help="Its id is then console:NAME, and a repeat never makes another.")
@click.option("--note", default="")
@config_option
@json_option
def add(
    values: tuple[str, ...],
    ranges: tuple[str, ...],
    hours: tuple[str, ...],
    per_minute: int | None,
    config: Path,
    as_json: bool,
    **keys: Any,
) -> None:
    """Let the caller WHO use CAPABILITY on each TARGET, and print the grant's id.

    \b
      onceward grants add api:sitter device.power.set.v1 home/switch.heater --value value=off
    """
    rate = per_minute and {"uses": per_minute, "per_s": 60}
    grant, typed = {**keys, "hours": hours or None, "rate": rate}, _typed(values, ranges)
    added = _ask(
        config, "console.grants.add", dict[str, Any], if_stopped="connect", grant=grant, typed=typed
    )
    if as_json:
        print_json(added)
        return
    (own,) = added["grants"]
    outcome = "Stored" if added["is_new"] else f"Already stored, and {added['state']}"
    for line in (f"{outcome}: {own['who']} may {_may(own)}.", *added["warnings"]):
        click.echo("".join(filter(str.isprintable, line)), err=True)
    click.echo(added["id"])


@grants.command()
@click.argument("set_id", metavar="ID")
@config_option
def revoke(set_id: str, config: Path) -> None:
    """End a grant for good. The configuration file's own are removed there."""
    _ask(config, "console.grants.revoke", object, id=set_id)
    click.echo(f"{set_id} is revoked.")


def _ask(config: Path, control: str, answer: type[T], /, **query: Any) -> T:
    try:
        return onceward.ask(config, control, answer, **query)
    except onceward.Refusal as refusal:
        if refusal.code != "NOT_SUPPORTED":
            raise
        detail = "this command needs [plugins.http]. Add it, and restart the gateway."
        raise onceward.ConfigError(f"{config}: {detail}") from None


def _may(grant: dict[str, Any]) -> str:
    return f"{grant['sentence']}{', asking first' * grant['ask']}"


def _typed(values: tuple[str, ...], ranges: tuple[str, ...]) -> dict[str, dict[str, Any]]:
    typed: dict[str, dict[str, Any]] = {}
    for pair in values:
        name, equals, text = pair.partition("=")
        if not equals:
            raise click.UsageError("--value takes NAME=VALUE, like value=off.")
        given = _lines_of_input() if text == "-" else [text]
        typed.setdefault(name, {}).setdefault("values", []).extend(given)
    for pair in ranges:
        name, _, text = pair.partition("=")
        low, dots, high = (part.strip() for part in text.partition(".."))
        if not dots or not (low or high) or "ends" in typed.get(name, {}):
            raise click.UsageError("--range takes each NAME=MIN..MAX once, like celsius=17..22.")
        ends = {end: number for end, number in (("min", low), ("max", high)) if number}
        typed.setdefault(name, {})["ends"] = ends
    return typed


def _lines_of_input() -> list[str]:
    text = sys.stdin.read(_MAX_INPUT + 1).removeprefix("\ufeff")
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    # With no value listed, the grant would allow any.
    if not lines or len(text) > _MAX_INPUT:
        raise click.UsageError(f"Give values on standard input, up to {_MAX_INPUT:,} characters.")
    return lines
