"""Commands that show what a gateway has, has done, and lacks."""

import sys
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import click

from onceward.cli.options import config_option, json_option, print_json, print_table
from onceward.errors import OncewardError


@click.command()
@config_option
@json_option
def plugins(config: Path, as_json: bool) -> None:
    """List installed plugins, their state and what they can reach."""
    from onceward.config.setup import load
    from onceward.plugins.loading import Catalogue
    from onceward.runtime.asking import ask

    faults: dict[str, str] = {}
    if config.exists():
        catalogue = load(config, strict=False).catalogue
        with suppress(OncewardError):
            faults = ask(config, "faults", dict[str, str], if_stopped="refuse")
    else:
        catalogue = Catalogue({})
    rows: list[dict[str, Any]] = []
    for plugin in map(catalogue.describe, sorted(catalogue.names)):
        fault = plugin.fault or faults.get(plugin.name)
        enabled = plugin.name in catalogue.loaded
        rows.append(
            {
                "name": plugin.name,
                "package": plugin.package,
                "version": plugin.version,
                "state": "failed" if fault else "enabled" if enabled else "installed",
                "fault": fault,
                "capabilities": [capability.id for capability in plugin.capabilities],
                "operations": sorted(
                    {
                        f"{each.adapter}:{name}"
                        for each in plugin.bindings
                        for name in each.operations
                    }
                ),
            }
        )
    if as_json:
        print_json(rows)
        return
    table: list[tuple[str, ...]] = []
    for row in rows:
        notes = [row["fault"]] if row["fault"] else [*row["capabilities"]]
        notes += [f"  sends {operation}" for operation in row["operations"]]
        table.append(
            (row["name"], row["package"], row["version"], row["state"], "".join(notes[:1]))
        )
        table += [("", "", "", "", note) for note in notes[1:]]
    print_table(("PLUGIN", "PACKAGE", "VERSION", "STATE", "PROVIDES"), table)


@click.group(invoke_without_command=True)
@click.option(
    "--left-out", is_flag=True, help="List what no job can operate instead, each with the reason."
)
@config_option
@json_option
@click.pass_context
def targets(context: click.Context, left_out: bool, config: Path, as_json: bool) -> None:
    """List what can be granted."""
    if context.invoked_subcommand:
        context.default_map = {"repin": {"config": config}}
        return
    from onceward.model.health import Finding
    from onceward.runtime.asking import ask
    from onceward.runtime.target_list import LeftOut, Listed

    listed, others, problems = ask(
        config,
        "targets.survey",
        tuple[list[Listed], list[LeftOut], list[Finding]],
        if_stopped="connect",
    )
    if as_json:
        print_json(others if left_out else listed)
    elif left_out:
        print_table(
            ("TARGET", "TITLE", "STATE", "CAPABILITIES", "REASON"),
            [
                (each.target, each.title, each.state, " ".join(each.capabilities), each.reason)
                for each in others
            ],
        )
    else:
        print_table(
            ("TARGET", "TITLE", "STATE", "GRANTED", "CAPABILITIES"),
            [
                (
                    each.target,
                    each.title,
                    each.state,
                    "yes" * each.granted,
                    " ".join(each.capabilities),
                )
                for each in listed
            ],
        )
        if others:
            watchable = sum(bool(each.capabilities) for each in others)
            click.echo(
                f"Left out, since no job can operate them: {len(others):,}, of which {watchable:,} "
                "can be watched. `onceward targets --left-out` lists them, with the reason.",
                err=True,
            )
    for problem in problems:
        click.echo(f"{problem.subject}: {problem.detail}", err=True)
    if problems and not (others if left_out else listed):
        sys.exit(1)


@targets.command()
@click.argument("target")
@config_option
def repin(target: str, config: Path) -> None:
    """Let TARGET's grants apply to whatever now has that name."""
    from onceward.runtime.asking import ask

    identity = ask(config, "targets.repin", str, if_stopped="connect", target=target)
    click.echo(f"{target} now means {identity}.")


@click.command()
@config_option
@json_option
@click.option("--limit", type=click.IntRange(1, 10_000), default=20, show_default=True)
def jobs(config: Path, as_json: bool, limit: int) -> None:
    """List recent jobs, newest first."""
    from onceward.config import file
    from onceward.model.job import Receipt
    from onceward.runtime.asking import ask

    receipts = ask(config, "jobs", list[Receipt], limit=limit)
    if as_json:
        print_json(receipts)
        return
    zone = file.time_zone(*file.read(config))
    print_table(
        ("TIME", "CALLER", "CAPABILITY", "TARGET", "STAGE", "CODE"),
        [
            (
                f"{datetime.fromtimestamp((job.received_at_ms or 0) / 1000, zone):%F %T}",
                job.caller,
                job.capability,
                job.target,
                job.stage,
                job.failure_code,
            )
            for job in receipts
        ],
    )


@click.command()
@config_option
@json_option
def doctor(config: Path, as_json: bool) -> None:
    """Diagnose the gateway. Exits 1 on an error, and 0 on warnings alone."""
    from onceward.config.setup import load
    from onceward.model.health import Finding
    from onceward.runtime.asking import ask

    found: list[Finding] = []
    subject = "configuration"
    try:
        load(config)
        found.append(Finding("ok", subject, f"{config} is valid."))
        subject = "gateway"
        found += ask(config, "findings", list[Finding], if_stopped="connect", probe=True)
    except OncewardError as error:
        found.append(Finding("error", subject, str(error), "Put that right, and run this again."))
    if as_json:
        print_json(found)
    else:
        rows: list[tuple[str, str, str]] = []
        for finding in found:
            rows.append((finding.level, finding.subject, finding.detail))
            rows += [("", "", f"-> {finding.advice}")] * bool(finding.advice)
        print_table(("LEVEL", "SUBJECT", "FINDING"), rows)
    sys.exit(any(finding.level == "error" for finding in found))


COMMANDS = (plugins, targets, jobs, doctor)
