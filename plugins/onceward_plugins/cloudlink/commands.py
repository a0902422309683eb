"""`onceward cloudlink`: the owner's hold on the Cloud. Most of it needs no running gateway."""

import sys
from pathlib import Path
from typing import TypeVar

import click

from onceward import OncewardError, config_option, json_option, print_json, print_table

T = TypeVar("T")

_FILE = click.Path(path_type=Path, dir_okay=False, exists=True)
_BY = "command"
_all_option = click.option("--all", "every", is_flag=True, help="Every set-aside receipt.")


@click.group()
def cloudlink() -> None:
    """Join a Cloud, see the link, pause its control, and look after keys."""


@cloudlink.command()
@click.argument("invitation")
@click.option("--control", is_flag=True, help="Take offers. Without it, the Cloud only watches.")
@click.option(
    "--offer", multiple=True, metavar="CAPABILITY", help="Take offers of this, besides power."
)
@click.option("--replace", is_flag=True, help="Leave the Cloud that the gateway is linked to.")
@click.option("--ca-file", type=_FILE, help="The authority of the Cloud's HTTPS certificate.")
@click.option("--username", help="A login at the broker, if the Cloud makes none.")
@click.option("--password-file", type=_FILE, help="A file with that login's password.")
@config_option
def join(
    invitation: str,
    control: bool,
    offer: tuple[str, ...],
    replace: bool,
    ca_file: Path | None,
    username: str | None,
    password_file: Path | None,
    config: Path,
) -> None:
    """Join an Onceward Cloud. With - as the INVITATION, it is read from standard input."""
    from urllib.parse import urlsplit

    from onceward_plugins.cloudlink import joining
    from onceward_plugins.http import is_loopback

    if bool(username) != bool(password_file):
        raise click.UsageError("Give both --username and --password-file, or neither.")
    if offer and not control:
        raise click.UsageError("--offer needs --control.")
    joined = joining.join(
        config,
        sys.stdin.read(8192) if invitation == "-" else invitation,
        control=control,
        offer_capabilities=offer,
        replace=replace,
        ca_file=ca_file,
        login=(username, password_file) if username and password_file else None,
    )
    may = "send offers, which need a grant" if control else "watch, but not operate anything"
    click.echo(f"Joined as {joined.name}, and wrote the link to {config}. The Cloud may {may}.")
    broker = urlsplit(joined.broker_url)
    if broker.scheme != "mqtts" and not is_loopback(broker.hostname or ""):
        click.echo(f"Warning: {joined.broker_url} has no TLS, so others can read what is sent.")
    _print_cloud_grants(config)
    click.echo("Start the gateway, or restart it if it runs.")


@cloudlink.command("rotate-key")
@config_option
def rotate_key(config: Path) -> None:
    """Make a new key, register it with the Cloud and change over, while the gateway runs."""
    from onceward_plugins.cloudlink import rotation

    key = rotation.rotate_key(config)
    click.echo(f"The gateway now signs as {key.key_id}. Public key: {key.public_key}")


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
    from onceward_plugins.cloudlink import key_files
    from onceward_plugins.cloudlink.wire.signing import Signer

    seed = key_files.new_key(file)
    click.echo(
        f"Public key: {Signer('', seed).public_key}\n"
        "Register it with the Cloud under a new key id. Then set key_id and key_file in "
        "[plugins.cloudlink], and run `onceward reload`."
    )


def _print_cloud_grants(config: Path) -> None:
    """A grant names a caller and no Cloud, so the callers of a new Cloud inherit them."""
    from onceward import Grant, ask
    from onceward_plugins.cloudlink.key_files import read_config

    # A running gateway may not have loaded the file's latest grants.
    written = read_config(config).get("grants", ())
    rows = {(each["who"], each["capability"], ", ".join(each["targets"])) for each in written}
    try:
        stored = ask(config, "grants.standing", list[Grant], who_prefix="cloud:")
    except OncewardError as error:
        click.echo(f"Only the file's grants could be read. {error}")
        stored = []
    rows.update((each.who, each.capability, ", ".join(each.targets)) for each in stored)
    if held := sorted(row for row in rows if row[0].startswith("cloud:")):
        click.echo("This Cloud's callers hold these grants, which already exist:")
        print_table(("WHO", "CAPABILITY", "TARGETS"), held)
    else:
        click.echo("No cloud: caller has a grant yet. The Cloud's administrator is cloud:admin.")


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
