"""`onceward send`: one job through the running gateway, as the caller `api:admin`."""

import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from onceward import OncewardError, config_option, json_option, print_json

if TYPE_CHECKING:
    from onceward import Preview, Receipt

_POWER = "device.power.set.v1"
_MAX_INPUT_BYTES = 65_536
_EXIT_REFUSED, _EXIT_UNKNOWN = 1, 3


@click.command()
@click.argument("target")
@click.argument("action", metavar="on|off|CAPABILITY")
@click.argument("values", metavar="[NAME=VALUE]...", nargs=-1)
@click.option(
    "--arguments",
    "arguments_json",
    metavar="JSON",
    help="The arguments as one object. With -, they are read from standard input, as suits a code.",
)
@click.option(
    "--job-id", metavar="ID", help="Sending this id again repeats the receipt, not the job."
)
@click.option("--dry-run", is_flag=True, help="Say what would happen, and send nothing.")
@click.option("--as", "caller", metavar="CALLER", help="With --dry-run: try it as this caller.")
@config_option
@json_option
def send(
    target: str,
    action: str,
    values: tuple[str, ...],
    arguments_json: str | None,
    job_id: str | None,
    dry_run: bool,
    caller: str | None,
    config: Path,
    as_json: bool,
) -> None:
    """Send one job as api:admin, and print its receipt.

    Exits 0 if the provider accepted it, 1 if it was refused, and 3 if the outcome is unknown.

    \b
      onceward send home/light.lamp on
      onceward send home/select.mode select.option.set.v1 option=Away
    """
    from uuid import uuid4

    from onceward import Preview, Receipt, Stage
    from onceward_plugins.http.commands.asking import ask_http

    if caller and not dry_run:
        raise click.UsageError("--as needs --dry-run: a real job is always api:admin's.")
    if job_id is not None and not re.fullmatch(r"[!-~]{1,200}", job_id):
        raise click.UsageError("--job-id takes 1 to 200 ASCII characters, with no spaces.")
    capability, arguments = _intent(config, action, values, arguments_json)
    job: dict[str, Any] = {"capability": capability, "target": target, "arguments": arguments}
    if dry_run:
        job["caller"] = caller
        preview = ask_http(config, "send.dry_run", Preview, if_stopped="connect", job=job)
        (print_json if as_json else _print_preview)(preview)
        sys.exit(0 if preview.allowed else _EXIT_REFUSED)
    job["job_id"] = job_id = str(uuid4()) if job_id is None else job_id
    try:
        receipt = ask_http(config, "send", Receipt, if_stopped="refuse", job=job)
    except OncewardError as error:
        if type(error) is not OncewardError:
            raise
        # It is no refusal, so the job may have been taken.
        click.echo(f"{error} To find out safely, repeat this with --job-id {job_id}", err=True)
        sys.exit(_EXIT_UNKNOWN)
    (print_json if as_json else _print_receipt)(receipt)
    if receipt.stage is not Stage.PROVIDER_ACCEPTED:
        sys.exit(_EXIT_UNKNOWN if receipt.stage is Stage.UNKNOWN else _EXIT_REFUSED)


def _intent(
    config: Path, action: str, values: tuple[str, ...], arguments_json: str | None
) -> tuple[str, dict[str, Any]]:
    from onceward_plugins.http.commands.asking import ask_http

    if action.lower() in ("on", "off"):
        if values or arguments_json:
            raise click.UsageError("on and off take no arguments.")
        return _POWER, {"value": action.lower() == "on"}
    if "." not in action:
        raise click.UsageError("After the target, give on, off, or a capability's id.")
    arguments = _decoded(arguments_json) if arguments_json else {}
    for pair in values:
        name, equals, text = pair.partition("=")
        if not equals or name in arguments:
            raise click.UsageError("Give each argument once, as NAME=VALUE.")
        (arguments[name],) = ask_http(
            config, "send.values", list[Any], capability=action, field=name, written=[text]
        )
    return action, arguments


def _decoded(written: str) -> dict[str, Any]:
    import msgspec

    try:
        raw = sys.stdin.buffer.read(_MAX_INPUT_BYTES + 1) if written == "-" else written.encode()
        if len(raw) > _MAX_INPUT_BYTES:
            raise click.UsageError(f"--arguments may be at most {_MAX_INPUT_BYTES:,} bytes.")
        return msgspec.json.decode(raw.decode("utf-8-sig"), type=dict[str, Any])
    except (ValueError, RecursionError):
        raise click.UsageError('--arguments must be a JSON object, like {"value": true}.') from None


def _print_receipt(receipt: "Receipt") -> None:
    click.echo(f"{receipt.stage}: {receipt.capability} on {receipt.target} (job {receipt.job_id})")
    if reason := ": ".join(filter(None, (receipt.failure_code, receipt.detail))):
        click.echo(reason)
    if receipt.failure_code == "CONSENT_REQUIRED" and receipt.consent:
        click.echo(f"To say yes: onceward consents allow {receipt.consent}")


def _print_preview(preview: "Preview") -> None:
    import json

    for warning in preview.warnings:
        click.echo(f"The real call would not get through. {warning}")
    if preview.allowed:
        click.echo(f"Would be allowed by the grant {preview.grant}.")
        click.echo(f"Would send {preview.operation} {json.dumps(preview.data)}")
        if preview.detail:
            click.echo(preview.detail)
    elif preview.failure_code == "CONSENT_REQUIRED":
        click.echo(f"Would ask first. {preview.failure_code}: {preview.detail}")
    else:
        click.echo(f"Would be refused. {preview.failure_code}: {preview.detail}")
