"""`onceward cloudlink`: the owner's hold on the Cloud. All of it works on a stopped gateway too."""

from pathlib import Path
from typing import TypeVar

import click

from onceward import OncewardError, config_option, json_option, print_json, print_table

T = TypeVar("T")

_BY = "command"
_all_option = click.option("--all", "every", is_flag=True, help="Every set-aside receipt.")


@click.group()
def cloudlink() -> None:
    """See the link to the Cloud, pause its control, and look after keys."""


@cloudlink.command()
@config_option
@json_option
def status(config: Path, as_json: bool) -> None:
    """Show the session, the receipts that wait and what is exposed."""
    from onceward_plugins.cloudlink.status import LinkStatus

    now = _ask(config, "status", LinkStatus)
    if as_json:
        print_json(now)
        return
    control = "off" if not now.control else f"paused by {now.paused_by}" if now.paused else "on"
    rows = [
        ("Link", now.state + (f": {now.detail}" if now.detail else "")),
        ("Control", control),
        ("Key", f"{now.key_id} {now.public_key}" if now.public_key else "none"),
        ("Receipts", f"{now.pending_receipts} pending, {now.set_aside_receipts} set aside"),
        *(("Refused", f"{count} {code}") for code, count in sorted(now.refused.items())),
        *(
            ("Exposed", each.problem or f"{each.entities} of {each.name}")
            for each in now.integrations
        ),
    ]
    print_table(("Gateway", now.gateway_id), rows)


@cloudlink.command()
@config_option
def pause(config: Path) -> None:
    """Refuse every Cloud offer from now on, through restarts."""
    _ask(config, "pause", object, paused=True, by=_BY)
    click.echo("Cloud control is paused. `onceward cloudlink resume` ends that.")


@cloudlink.command()
@config_option
def resume(config: Path) -> None:
    """End the pause."""
    _ask(config, "pause", object, paused=False, by=_BY)
    click.echo("Cloud control is no longer paused.")


@cloudlink.command()
@config_option
@json_option
def receipts(config: Path, as_json: bool) -> None:
    """List the receipts that the Cloud has not acknowledged."""
    from datetime import datetime

    from onceward_plugins.cloudlink.status import WaitingReceipt

    waiting = _ask(config, "receipts", list[WaitingReceipt])
    if as_json:
        print_json(waiting)
    elif not waiting:
        click.echo("The Cloud has acknowledged every receipt.")
    else:
        rows = []
        for each in waiting:
            since = datetime.fromtimestamp(each.queued_at_ms // 1000).astimezone()
            rows.append((each.job_id, each.state, since, each.stage, each.failure_code))
        print_table(("JOB", "STATE", "SINCE", "STAGE", "CODE"), rows)


@cloudlink.command()
@click.argument("job_id", required=False)
@_all_option
@config_option
def retry(job_id: str | None, every: bool, config: Path) -> None:
    """Send a set-aside receipt again, in a new epoch."""
    count = _ask(config, "retry", int, job_id=_chosen(job_id, every), by=_BY)
    click.echo(f"{count} receipt(s) will be sent again.")


@cloudlink.command()
@click.argument("job_id", required=False)
@_all_option
@config_option
def dismiss(job_id: str | None, every: bool, config: Path) -> None:
    """Give up on delivering a set-aside receipt. Its job stays on record."""
    count = _ask(config, "dismiss", int, job_id=_chosen(job_id, every), by=_BY)
    click.echo(f"{count} receipt(s) dismissed.")


@cloudlink.command("new-key")
@click.argument("file", type=click.Path(path_type=Path, dir_okay=False))
def new_key(file: Path) -> None:
    """Make a gateway key in FILE, for a first set-up or a rotation."""
    import os
    import secrets

    from onceward_plugins.cloudlink.wire.fields import base64url
    from onceward_plugins.cloudlink.wire.signing import Signer

    seed = secrets.token_bytes(32)
    try:
        with os.fdopen(os.open(file, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as created:
            created.write(base64url(seed) + "\n")
            created.flush()
            os.fsync(created.fileno())
    except OSError as error:
        raise OncewardError(
            f"{file} cannot be created: {error.strerror}. Choose another name."
        ) from None
    click.echo(
        f"Public key: {Signer('', seed).public_key}\n"
        "Register it with the Cloud under a new key id. Then set key_id and key_file in "
        "[plugins.cloudlink], and run `onceward reload`."
    )


def _chosen(job_id: str | None, every: bool) -> str | None:
    if bool(job_id) == every:
        raise click.UsageError("Give one JOB_ID, or --all.")
    return job_id.removeprefix("cloud:") if job_id else None


def _ask(config: Path, control: str, answer: type[T], **query: object) -> T:
    from onceward import Refusal, ask

    try:
        return ask(config, f"cloudlink.{control}", answer, if_stopped="open", **query)
    except Refusal as refusal:
        if refusal.code == "NOT_SUPPORTED":
            raise OncewardError(f"{config} has no [plugins.cloudlink] table.") from None
        raise
