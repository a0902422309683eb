"""Commands that look after the data folder."""

from pathlib import Path

import click

from onceward.cli.options import config_option, data_folder, file_argument, print_table

_accept_clock = click.option(
    "--accept-clock", is_flag=True, help="The clock is right, and the backup's was ahead."
)


@click.command()
@config_option
@file_argument
@click.option("--whole", is_flag=True, help="Add the configuration and its secret files.")
def backup(config: Path, file: Path, whole: bool) -> None:
    """Save the data folder in FILE, even while the gateway runs."""
    from onceward.config.setup import load
    from onceward.offline.backup import back_up

    back_up(data_folder(config), file, load(config, strict=False) if whole else None)
    if whole:
        click.echo(
            f"Wrote {file}. It holds the data folder, {config.name} and the secret files,\n"
            "your providers' tokens among them. Keep it secret, and on another disk."
        )
    else:
        click.echo(
            f"Wrote {file}. It holds the data folder and its keys, so keep it secret.\n"
            f"It lacks {config.name} and the secret files: to outlive this disk, add --whole."
        )


@click.command()
@config_option
@file_argument
@_accept_clock
def restore(config: Path, file: Path, accept_clock: bool) -> None:
    """Replace the data folder with a backup, while the gateway is stopped.

    Where there is no configuration file yet, a backup made with --whole brings back the
    configuration and its secret files too.
    """
    from onceward.clock import system_time_ms
    from onceward.offline.restore import restore, restore_whole

    if config.exists():
        kept = restore(file, data_folder(config), system_time_ms(), accept_clock=accept_clock)
        notes = [f"{config} and the secret files were left as they are."]
        if kept:
            notes.append(f"What was replaced is in {kept}. Delete it once all is well.")
    else:
        changed = restore_whole(file, config, system_time_ms(), accept_clock=accept_clock)
        notes = [f"So are the grants in {config}, which came back with its secret files."]
        notes += [f"In it, the path {old} is now {new}." for old, new in changed.items()]
    click.echo(
        f"Restored {file}.\n"
        "Offers issued before now are refused. Local job ids newer than the backup are forgotten,\n"
        "so a caller that repeats one runs it again. Stored grants, passes, approvals and\n"
        "credentials are suspended until you run `onceward confirm`."
    )
    click.echo("\n".join(notes))


@click.command()
@config_option
@click.option(
    "--data-from",
    type=click.Path(dir_okay=False, path_type=Path),
    help="First replace the data folder with this backup.",
)
@_accept_clock
def suspend(config: Path, data_from: Path | None, accept_clock: bool) -> None:
    """Treat a stopped gateway as restored, after a snapshot or a copy has put its files back."""
    from onceward.clock import system_time_ms
    from onceward.offline.restore import suspend_in_place

    folder, now_ms = data_folder(config), system_time_ms()
    suspend_in_place(folder, now_ms, accept_clock=accept_clock, data_from=data_from)
    click.echo(
        "The gateway counts as restored. Every grant, pass, approval and credential is suspended\n"
        "until you confirm the restore, in the console or with `onceward confirm`."
    )


@click.command()
@config_option
@click.option("--yes", is_flag=True, help="Do not ask.")
def confirm(config: Path, yes: bool) -> None:
    """Lift the suspension that follows a restore or lost commits."""
    from onceward.model.consent import Consent
    from onceward.model.grant import StoredGrantSet
    from onceward.runtime.asking import ask

    why, suspended = ask(config, "restore.suspended", tuple[str, list[StoredGrantSet]])
    if not why:
        click.echo("Nothing is suspended.")
        return
    click.echo(why)
    print_table(
        ("GRANT", "WHO", "CAPABILITY", "TARGETS", "NOTE"),
        [
            (each.id, grant.who, grant.capability, " ".join(grant.targets), each.note)
            for each in suspended
            for grant in each.grants
        ],
    )
    requests = ask(config, "consents.list", list[Consent])
    if waiting := sum(each.state == "suspended" for each in requests):
        click.echo(
            f"{waiting} request(s) for consent can be answered again, and none is allowed by\n"
            "this: see `onceward consents list`. A yes from before has ended."
        )
    click.echo(
        "Credentials come back too: see `onceward tokens list`. A use that was forgotten can be\n"
        "spent again, and a caller that repeats a forgotten job id runs it again."
    )
    if not yes:
        click.confirm("Have you revoked again all that should not come back?", abort=True)
    ask(config, "restore.confirm", object)
    click.echo("Confirmed.")


@click.group()
def clock() -> None:
    """Recover from a clock that jumped ahead."""


@clock.command()
@config_option
def accept(config: Path) -> None:
    """Take the machine's clock as right, though a later time was seen."""
    from onceward.runtime.asking import ask

    back_s = ask(config, "clock.accept", int) // 1000
    click.echo(f"The clock is accepted. The gateway's time went back {back_s:,} s.")


COMMANDS = (backup, restore, suspend, confirm, clock)
