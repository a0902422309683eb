"""`onceward events`: check a device's firmware, and list its routes."""

import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click

from onceward import OncewardError, config_option, json_option, print_json, print_table

_KINDS = ("action", "forged", "template", "unread", "unrouted", "invalid", "unused", "model")


@click.group()
def events() -> None:
    """Check events-only firmware, and list the devices' routes."""


@events.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option(
    "-c",
    "--config",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Also compare the events with this configuration's routes.",
)
@click.option("--device", metavar="NAME", help="Which of the configuration's devices it is for.")
@click.option("--profile", metavar="NAME", help="Compare the events with this profile instead.")
@click.option(
    "--ignore", type=click.Choice(_KINDS), multiple=True, help="Leave out a kind of finding."
)
@json_option
def check(
    file: Path,
    config: Path | None,
    device: str | None,
    profile: str | None,
    ignore: tuple[str, ...],
    as_json: bool,
) -> None:
    """Find action calls in ESPHome YAML, without running it. Exits 1 on a finding."""
    if (config and profile) or (device and not config):
        raise click.UsageError("Give either -c, with or without --device, or --profile.")
    if not find_spec("yaml"):
        raise OncewardError("This needs the extra yaml. In the checkout: pip install '.[yaml]'")
    from onceward_plugins.events.firmware.configured import configured_rules
    from onceward_plugins.events.firmware.review import Firmware
    from onceward_plugins.events.rules import profiles

    rules = profiles().get(profile or "")
    if profile and not rules:
        raise click.UsageError(f"There is no such profile. Choose from: {', '.join(profiles())}.")
    firmware = Firmware(file)
    if config:
        rules = firmware.rules_among(configured_rules(config), device)
    problems = [each for each in firmware.problems(rules) if each.kind not in ignore]
    if as_json:
        print_json(problems)
    else:
        for each in problems:
            line = f"{each.file}:{each.line}: {each.kind}: {each.message}"
            click.echo("".join(filter(str.isprintable, line)))
        emitted = {call.name for call in firmware.calls if call.is_event}
        partly = "" if firmware.is_wholly_read else " in the part that could be read"
        click.echo(f"{len(emitted)} event(s){partly}, {len(problems)} finding(s).")
    sys.exit(1 if problems else 0)


@events.command()
@config_option
@json_option
def routes(config: Path, as_json: bool) -> None:
    """List each device's routes, with the target that each has now."""
    from onceward import ask

    listed = ask(config, "events.routes", list[dict[str, Any]], if_stopped="connect")
    if as_json:
        print_json(listed)
        return
    print_table(
        ("DEVICE", "EVENT", "DOES", "TARGET", "RATE"),
        (
            (
                each["device"],
                each["event"],
                each["fires"] or each["capability"],
                each["target"] or "(not found)",
                "{uses} in {per_s} s".format(**each["rate"]),
            )
            for each in listed
        ),
    )
