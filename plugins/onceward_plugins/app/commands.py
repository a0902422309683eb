"""`onceward app`, which the app's container runs. It has no default that names another machine."""

import os
import sys
from pathlib import Path

import click

from onceward import OncewardError, config_option


@click.command()
@config_option
@click.option(
    "--data",
    required=True,
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    help="The app's lasting folder, with options.json.",
)
@click.option("--supervisor", "url", required=True, help="The Supervisor's URL.")
@click.option("--ingress", required=True, help="The address that ingress's requests come from.")
def app(config: Path, data: Path, url: str, ingress: str) -> None:
    """Set the gateway up as a Home Assistant app, and run it."""
    from onceward_plugins.app import configuring, extra_plugins, restores, supervisor

    # The gateway reads it from a file, so nothing that it starts need inherit it.
    token = os.environ.pop("SUPERVISOR_TOKEN", "")
    if not token:
        raise OncewardError("SUPERVISOR_TOKEN is not set. Outside an app, use `onceward run`.")
    os.umask(0o077)
    try:
        options = supervisor.read_options(data / "options.json")
        extras = data / configuring.PLUGINS_DIR
        extra_plugins.install(options.extra_plugins, extras)
        sys.path.append(str(extras))
        os.environ["PYTHONPATH"] = str(extras)
        configuring.configure(config, data, supervisor.Supervisor(url, token), ingress, options)
        restores.suspend_if_restored(config, data)
    except OSError as error:
        raise OncewardError(f"{error.filename}: {error.strerror}.") from None
    run = ["-m", "onceward", "run", "-c", str(config), "--log-level", options.log_level]
    os.execv(sys.executable, [sys.executable, *run])
