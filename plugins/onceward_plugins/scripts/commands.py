"""`onceward scripts`: read, approve, revoke and run scripts."""

import json
import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from onceward import OncewardError, config_option, json_option, print_json, print_table

if TYPE_CHECKING:
    from onceward_plugins.scripts.views import Script

name_argument = click.argument("name")


@click.group()
def scripts() -> None:
    """Approve scripts, so that others can run them and nothing else."""


@scripts.command("list")
@config_option
@json_option
def list_scripts(config: Path, as_json: bool) -> None:
    """List the scripts of the folder and of Home Assistant."""
    from onceward import ask
    from onceward_plugins.scripts.views import Script

    found = ask(config, "scripts.list", list[Script], if_stopped="connect")
    if as_json:
        print_json(found)
        return
    print_table(
        ("SCRIPT", "STATE", "CALLERS", "PROBLEM"),
        (
            (
                each.name,
                each.state,
                each.approval and ", ".join(each.approval.callers),
                each.problem and each.problem.detail,
            )
            for each in found
        ),
    )


@scripts.command()
@name_argument
@config_option
@json_option
def show(name: str, config: Path, as_json: bool) -> None:
    """Show a script's steps, digest and approval, and what has changed."""
    script = _read(config, name)
    if as_json:
        print_json(script)
    else:
        _print(script)


@scripts.command()
@name_argument
@config_option
@click.option("--caller", "callers", multiple=True, required=True, help="Who may run it.")
@click.option("--digest", help="The digest that `show` printed. Without it, you are asked.")
@click.option(
    "--allow",
    multiple=True,
    metavar="STEP.FIELD=VALUE",
    help="A value that a template may give. Leave out a code, to be asked for it.",
)
@click.option("--starts", metavar="TIME", help="Such as '2027-01-29 15:00'.")
@click.option("--ends", metavar="TIME")
@click.option("--max-uses", type=click.IntRange(min=1), help="How many runs it allows.")
@click.option("--ask", is_flag=True, help="Each run needs a person's consent.")
def approve(
    name: str, config: Path, digest: str | None, allow: tuple[str, ...], **terms: Any
) -> None:
    """Approve a script as it is now, in place of any earlier approval."""
    from onceward import ask
    from onceward_plugins.scripts.views import Script

    allowed: dict[str, list[str]] = {}
    for written in allow:
        key, equals, value = written.partition("=")
        if not equals:
            raise click.UsageError("Write --allow as STEP.FIELD=VALUE, such as 0.payload=ON.")
        allowed.setdefault(key, []).append(value)
    script = _read(config, name)
    if script.problem:
        raise OncewardError(script.problem.detail)
    if digest is None:
        _print(script)
        click.confirm(f"Let {', '.join(terms['callers'])} run these steps?", abort=True)
    for step in script.steps:
        for template in step.templates.values():
            if template.key not in allowed:
                allowed[template.key] = _ask_for_values(template.key, template.secret)
    typed = {**terms, "snapshot_digest": digest or script.snapshot_digest, "allowed": allowed}
    script = ask(config, "scripts.approve", Script, if_stopped="connect", name=name, typed=typed)
    _echo(f"Approved {name} for {', '.join(terms['callers'])}. {script.detail}")
    _echo(*script.warnings)


@scripts.command()
@name_argument
@config_option
def revoke(name: str, config: Path) -> None:
    """Revoke a script's approval. What earlier runs did is not undone."""
    from onceward import ask

    ask(config, "scripts.revoke", object, name=name)
    click.echo(f"The approval of {name} is revoked.")


@scripts.command()
@name_argument
@config_option
@click.option("--run-id", help="Repeat an id to get its stored result. By default, a new one.")
@json_option
def run(name: str, config: Path, run_id: str | None, as_json: bool) -> None:
    """Run an approved script as api:admin. Exits 1 unless every step is accepted."""
    import uuid

    from onceward import Stage, ask
    from onceward_plugins.scripts.runs import Run

    run_id = run_id or str(uuid.uuid4())
    result = ask(config, "scripts.run", Run, if_stopped="refuse", name=name, run_id=run_id)
    if as_json:
        print_json(result)
    else:
        _echo(f"Run {run_id}: {result.stage} {result.failure_code or ''}", result.detail)
        for index, step in enumerate(result.steps):
            _echo(f"  {index}  {step.capability} on {step.target}: {step.stage}")
    sys.exit(result.stage is not Stage.PROVIDER_ACCEPTED)


@scripts.command("read-back")
@name_argument
@config_option
@json_option
def read_back(name: str, config: Path, as_json: bool) -> None:
    """Ask the locks what an approved script's slots hold."""
    from onceward import ask
    from onceward_plugins.scripts.read_back import ReadBack

    found = ask(config, "scripts.read_back", list[ReadBack], if_stopped="connect", name=name)
    if as_json:
        print_json(found)
    else:
        _echo(*[str(each) for each in found] or ["No step sets or clears a code."])


def _read(config: Path, name: str) -> "Script":
    from onceward import ask
    from onceward_plugins.scripts.views import Script

    return ask(config, "scripts.show", Script, if_stopped="connect", name=name)


def _ask_for_values(key: str, secret: bool) -> list[str]:
    values = []
    prompt = f"A value that {key} may give (an empty line ends the list)"
    while value := click.prompt(prompt, "", show_default=False, hide_input=secret).strip():
        values.append(value)
    return values


def _print(script: "Script") -> None:
    _echo(f"{script.name}: {script.state}. {script.detail}")
    if script.problem:
        _echo(script.problem.detail)
    for index, step in enumerate(script.steps):
        _echo("", f"{index}  {step.action} on {step.target} ({step.capability})")
        for key, value in step.arguments.items():
            _echo(f"     {key}: {json.dumps(value, ensure_ascii=False)}")
        for key, template in step.templates.items():
            _echo(f"     {key}: {template.source}  (needs the allow-list {template.key})")
        if step.caution:
            _echo(f"     Caution: {step.caution}")
    if script.diff:
        _echo("", "Changed since the approval:", *(f"{c.mark} {c.text}" for c in script.diff))
    _echo(*script.warnings)
    if approval := script.approval:
        _echo("", f"Approved by {approval.approver} on {_time(approval.approved_at_ms)}")
        _echo(f"  callers: {', '.join(approval.callers)}")
        for key, values in approval.allowed.items():
            _echo(f"  {key}: {json.dumps(values, ensure_ascii=False)}")
        for word, at_ms in (("starts", approval.starts_at_ms), ("ends", approval.ends_at_ms)):
            if at_ms is not None:
                _echo(f"  {word}: {_time(at_ms)}")
        runs = f"{approval.used}" + (f" of {n}" if (n := approval.max_uses) else "")
        _echo(f"  runs: {runs}{', each with consent' * approval.ask}")
    if script.snapshot_digest:
        _echo("", f"Digest: {script.snapshot_digest}")


def _time(at_ms: int) -> str:
    return f"{datetime.fromtimestamp(at_ms / 1000, UTC).astimezone():%Y-%m-%d %H:%M %Z}"


def _echo(*lines: str) -> None:
    """A script's text must not be able to redraw the terminal of whoever approves it."""
    for line in lines:
        click.echo("".join(each if each.isprintable() else " " for each in line).rstrip())
