"""`onceward passes`. What prints a link needs a running gateway, which alone knows its address."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

import onceward
from onceward import config_option, json_option, print_json, print_table

F = TypeVar("F", bound=Callable[..., None])

_TERMS = (
    click.option("--starts-at", metavar="TIME", help='Such as "2027-01-31 18:00".'),
    click.option(
        "--device",
        "devices",
        metavar="TARGET",
        multiple=True,
        help="All that it takes, but never to open a door. A sensor is only seen.",
    ),
    click.option(
        "--allow",
        "allowed",
        metavar="'CAPABILITY TARGET [NAME=MIN..MAX] [ask|no-ask]'",
        multiple=True,
        help="One capability, perhaps within a range. A door asks you first, unless no-ask.",
    ),
    click.option("--lock", "locks", metavar="TARGET", multiple=True, help="It gets the door code."),
    click.option("--hours", multiple=True, help='Such as "tue 10:00-12:00".'),
    click.option("--note", help="Shown on the guest's page."),
    config_option,
    json_option,
)


def _terms_options(command: F) -> F:
    for option in reversed(_TERMS):
        command = option(command)
    return command


@click.group()
def passes() -> None:
    """List, create, change and revoke guest passes."""


@passes.command("list")
@click.option("--all", "ended", is_flag=True, help="Include those that are over.")
@config_option
@json_option
def list_passes(ended: bool, config: Path, as_json: bool) -> None:
    """List the passes, newest first, without their links and codes."""
    listed = _ask(config, "list", if_stopped="open", ended=ended)
    if as_json:
        print_json([each for each, _ in listed])
        return
    rows = [(each["id"], each["name"], each["state"], span, _codes(each)) for each, span in listed]
    print_table(("ID", "GUEST", "STATE", "WHEN", "DOOR"), rows)


@passes.command()
@click.argument("name")
@click.option("--ends-at", metavar="TIME", required=True)
@click.option("--request-id", help="Makes it safe to run the same command twice.")
@_terms_options
def create(config: Path, as_json: bool, **terms: Any) -> None:
    """Make a pass for NAME, and print its link and code. Repeat an option for more.

    \b
      onceward passes create Ana --ends-at "2027-03-28 11:00" --device home/light.lamp
    """
    _print(_ask(config, "create", order=_asked(**terms)), as_json)


@passes.command()
@click.argument("pass_id", metavar="ID")
@click.option("--name")
@click.option("--ends-at", metavar="TIME")
@_terms_options
def change(pass_id: str, config: Path, as_json: bool, **terms: Any) -> None:
    """Change a pass, and keep its link and code.

    Devices, locks or hours that you give replace those that it has. An empty one, such as
    --hours "", leaves none.
    """
    if not (asked := _asked(**terms)):
        raise click.UsageError("Say what to change.")
    _print(_ask(config, "change", if_stopped="connect", id=pass_id, change=asked), as_json)


@passes.command()
@click.argument("pass_id", metavar="ID")
@config_option
@json_option
def show(pass_id: str, config: Path, as_json: bool) -> None:
    """Print a pass with its link and code. That is audited."""
    _print(_ask(config, "show", id=pass_id), as_json)


@passes.command("replace-code")
@click.argument("pass_id", metavar="ID")
@config_option
@json_option
def replace_code(pass_id: str, config: Path, as_json: bool) -> None:
    """Give a pass a new door code, and take the old one out of its locks."""
    _print(_ask(config, "replace_code", id=pass_id), as_json)


@passes.command()
@click.argument("pass_id", metavar="ID")
@config_option
def revoke(pass_id: str, config: Path) -> None:
    """End a pass for good. Only a running gateway clears its code."""
    each = _ask(config, "revoke", if_stopped="open", id=pass_id)
    click.echo(f"The pass for {each['name']} is {each['state']}. {_codes(each)}".strip())


def _ask(config: Path, control: str, /, if_stopped: Any = "refuse", **query: Any) -> Any:
    try:
        return onceward.ask(config, f"passes.{control}", object, if_stopped=if_stopped, **query)
    except onceward.Refusal as refusal:
        if refusal.code != "NOT_SUPPORTED":
            raise
        raise onceward.ConfigError(f"{config}: passes need [plugins.http].") from None


def _asked(devices: tuple[str, ...], allowed: tuple[str, ...], **given: Any) -> dict[str, Any]:
    asked = {
        key: [*filter(None, value)] if isinstance(value, tuple) else value
        for key, value in given.items()
        if value not in (None, ())
    }
    if devices or allowed:
        whole = [{"targets": [each]} for each in devices if each]
        asked["grants"] = [*whole, *map(_grant, allowed)]
    return asked


def _grant(written: str) -> dict[str, Any]:
    import msgspec

    ranges: dict[str, Any] = {}
    try:
        capability, target, *more = written.split()
        grant: dict[str, Any] = {"capability": capability, "targets": [target], "arguments": ranges}
        for word in more:
            if word in ("ask", "no-ask"):
                grant["ask"] = word == "ask"
                continue
            name, span = word.split("=")
            ends = zip(("min", "max"), span.split(".."), strict=True)
            ranges[name] = {end: msgspec.json.decode(text) for end, text in ends if text}
    except (ValueError, msgspec.DecodeError):
        example = "climate.temperature.set.v1 home/climate.hall celsius=17..22"
        raise click.UsageError(f"--allow takes words like '{example}'.") from None
    return grant


def _codes(each: dict[str, Any]) -> str:
    return "; ".join(f"{code['title']}: {code['summary'].lower()}" for code in each["codes"])


def _print(each: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(each)
        return
    facts = {
        "Pass": f"{each['id']}, for {each['name']}, {each['state']}",
        "May": "; ".join(g["sentence"] + ", asking first" * g["ask"] for g in each["grants"]),
        "Hours": "; ".join(each["hours"]),
        "Door": _codes(each),
        "Link": each.get("link"),
        "Code": each.get("code"),
    }
    for label, text in facts.items():
        if text:
            click.echo(f"{label:6} {''.join(filter(str.isprintable, text))}")
    if warning := each.get("warning"):
        click.echo(warning, err=True)
