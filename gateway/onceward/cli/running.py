"""Commands that check, run, reload and watch a gateway."""

import gc
import os
import sys
from pathlib import Path

import click

from onceward.cli import logs
from onceward.cli.options import config_option, json_option, print_json, print_table
from onceward.errors import OncewardError

# With Python's default, the collector goes over the same modules and waiting jobs again and again.
_ALLOCATIONS_PER_COLLECTION = 20_000
_UNDONE = "_ONCEWARD_UNDONE"


@click.command()
@config_option
def check(config: Path) -> None:
    """Validate the configuration, without any network."""
    from onceward.config.setup import load

    setup = load(config)
    for plugin in setup.catalogue.loaded.values():
        if plugin.fault:
            raise OncewardError(f"{config}: the plugin {plugin.name} cannot run: {plugin.fault}.")
    click.echo(
        f"{config} is valid: {len(setup.adapters)} adapter(s), {len(setup.services)} plugin(s), "
        f"{len(setup.grant_sets)} grant(s)."
    )


@click.command()
@config_option
@click.option(
    "--log-level",
    type=click.Choice(["debug", "info", "warning", "error"], case_sensitive=False),
    default="info",
    envvar="ONCEWARD_LOG_LEVEL",
    show_default=True,
)
@click.option(
    "--log-format",
    type=click.Choice(["text", "json"]),
    default="text",
    envvar="ONCEWARD_LOG_FORMAT",
    show_default=True,
)
def run(config: Path, log_level: str, log_format: str) -> None:
    """Run the gateway. SIGHUP reloads it; SIGTERM finishes jobs and stops."""
    import anyio

    from onceward.runtime.restarting import serve

    logs.start_logging(log_level, log_format)
    os.umask(0o077)
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    # Wherever rich is installed, httpx loads its own command line too, which takes 4 MB.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    if undone := anyio.run(serve, config, os.environ.pop(_UNDONE, "")):
        os.execve(
            sys.executable, [sys.executable, *sys.orig_argv[1:]], {**os.environ, _UNDONE: undone}
        )


@click.command()
@config_option
def reload(config: Path) -> None:
    """Apply changed grants, routes, keys and secret files."""
    from onceward.runtime.asking import ask

    ask(config, "reload", type(None), if_stopped="refuse")
    click.echo("Reloaded.")


@click.command()
@config_option
@json_option
def status(config: Path, as_json: bool) -> None:
    """Show each part of the running gateway. Exits 1 unless it can act."""
    from onceward.model.health import Health
    from onceward.runtime.asking import ask

    health = ask(config, "health", Health, if_stopped="refuse")
    if as_json:
        print_json(health)
    else:
        rows = [(p.name, p.role, "yes" if p.ready else "no", p.detail) for p in health.parts]
        print_table(("PART", "ROLE", "READY", "DETAIL"), rows)
    if not health.ready:
        raise OncewardError(health.detail)


COMMANDS = (check, run, reload, status)
