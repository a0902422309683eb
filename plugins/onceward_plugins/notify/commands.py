"""`onceward notify`: try the addresses to which notices go."""

import sys
from pathlib import Path
from urllib.parse import urlsplit

import click

import onceward
from onceward import config_option


@click.group()
def notify() -> None:
    """Check that notices reach you."""


@notify.command()
@config_option
def test(config: Path) -> None:
    """Send a test notice to each address. Exits 1 unless every one takes it."""
    from onceward_plugins.http import is_loopback

    try:
        problems, link = onceward.ask(config, "notify.test", tuple[dict[str, str | None], str])
    except onceward.Refusal as refusal:
        if refusal.code != "NOT_SUPPORTED":
            raise
        raise onceward.ConfigError(
            f"{config}: this command needs [plugins.notify] to be running. Add it and restart the "
            "gateway, or see `onceward doctor`."
        ) from None
    for label, problem in problems.items():
        click.echo(f"Not sent to {label}. {problem}" if problem else f"Sent to {label}.")
    if is_loopback(urlsplit(link).hostname or ""):
        click.echo(
            f"Its link, {link}, opens only on this machine. To answer from a phone, let the phone "
            "reach the console, and give that address as console_url under [plugins.notify].",
            err=True,
        )
    sys.exit(any(problems.values()))
