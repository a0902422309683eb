"""Commands that hand the audit to someone else, and let them check it."""

from pathlib import Path

import click

from onceward.cli.options import config_option, data_folder, file_argument


@click.group()
def audit() -> None:
    """Export the audit, and verify an export."""


@audit.command()
@config_option
@file_argument
@click.option("--csv", "as_csv", is_flag=True, help="For a spreadsheet. It cannot be verified.")
def export(config: Path, file: Path, as_csv: bool) -> None:
    """Write the audit to FILE as signed JSON Lines."""
    from onceward.clock import system_time_ms
    from onceward.config import file as config_file
    from onceward.offline import export, verify

    _warn_of_lost_commits(data_folder(config))
    if as_csv:
        zone = config_file.time_zone(*config_file.read(config))
        export.export_csv(data_folder(config), file, zone)
        click.echo(f"Wrote {file}.")
        return
    export.export_sealed(data_folder(config), file, system_time_ms())
    public_key = _public_key(config)
    count = verify.verify(file, public_key).entries
    click.echo(f"Wrote {file}. Entries: {count:,}. It verifies with the key {public_key}")


@audit.command()
@config_option
@file_argument
@click.option("--key", help="The gateway's public key. By default, the configured gateway's.")
def verify(config: Path, file: Path, key: str | None) -> None:
    """Check that an export is whole, and was made by the gateway."""
    from datetime import UTC, datetime

    from onceward.offline.verify import verify

    seal = verify(file, _public_key(config) if key is None else key)
    exported = datetime.fromtimestamp(seal.exported_at_ms / 1000, UTC)
    click.echo(f"{file} verifies: {seal.entries:,} entries, exported {exported:%F %T} UTC.")


@audit.command()
@config_option
def key(config: Path) -> None:
    """Print the public key that verifies this gateway's exports."""
    click.echo(_public_key(config))


def _public_key(config: Path) -> str:
    from onceward.store.folder import reading
    from onceward.store.key_checks import check_keys
    from onceward.store.keys import Keys

    folder = data_folder(config)
    with reading(folder) as database:
        check_keys(database, keys := Keys(folder), folder)
    return keys.public_key


def _warn_of_lost_commits(folder: Path) -> None:
    from onceward.store.folder import lost_commits, reading
    from onceward.store.mark import read_mark

    mark = read_mark(folder)
    with reading(folder) as database:
        if lost_commits(database, mark):
            click.echo(
                "The database has lost commits, so the audit lacks its latest entries. "
                "Run `onceward doctor`.",
                err=True,
            )


COMMANDS = (audit,)
