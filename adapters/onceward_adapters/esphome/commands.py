"""`onceward esphome`: only the owner lets another device take a known one's place."""

from pathlib import Path

import click

from onceward import config_option


@click.group()
def esphome() -> None:
    """Manage ESPHome devices."""


@esphome.command()
@click.argument("adapter")
@click.argument("mac")
@config_option
def accept(adapter: str, mac: str, config: Path) -> None:
    """Let the device with this MAC replace ADAPTER's known one, and take over its grants."""
    from onceward import OncewardError, Refusal, ask

    try:
        device = ask(config, f"esphome.accept.{adapter}", str, if_stopped="connect", mac=mac)
    except Refusal as refusal:
        if refusal.code != "NOT_SUPPORTED":
            raise
        raise OncewardError(f"{config} has no ESPHome adapter named {adapter}.") from None
    click.echo(f"{adapter} now means {device}.")
