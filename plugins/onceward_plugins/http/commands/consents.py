"""`onceward consents`: see and answer requests for consent, with or without a console."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

import onceward
from onceward import config_option, json_option, print_json, print_table

if TYPE_CHECKING:
    from onceward import Consent

_OPEN = ("pending", "allowed", "suspended")


@click.group()
def consents() -> None:
    """List, allow and deny requests for consent."""


@consents.command("list")
@click.option("--all", "everything", is_flag=True, help="Add the latest that have ended.")
@config_option
@json_option
def list_consents(everything: bool, config: Path, as_json: bool) -> None:
    """List the open requests, newest first."""
    found = onceward.ask(config, "consents.list", list[onceward.Consent])
    listed = [each for each in found if everything or each.state in _OPEN]
    if as_json:
        print_json(listed)
    elif not listed:
        click.echo("Nobody is waiting for an answer.")
    else:
        names = _names(config)
        print_table(
            ("ID", "STATE", "WHO", "ASKS TO", "TARGET"),
            [(c.id, c.state, _who(c, names), c.sentence, c.target) for c in listed],
        )


@consents.command()
@click.argument("consent_id", metavar="ID")
@config_option
def allow(consent_id: str, config: Path) -> None:
    """Let a request's caller do exactly that, once, within two minutes."""
    consent = _decide(config, consent_id, allow=True)
    if consent.state == "used":
        _say(f"Allowed already, and {consent.caller} has used the yes.")
    else:
        _say(f"Allowed. {consent.caller} may {consent.sentence}, once, within two minutes.")


@consents.command()
@click.argument("consent_id", metavar="ID")
@config_option
def deny(consent_id: str, config: Path) -> None:
    """Refuse a request, or take back a yes that has not been used."""
    consent = _decide(config, consent_id, allow=False)
    _say(f"Denied. {consent.caller} may not {consent.sentence}.")


def _decide(config: Path, consent_id: str, *, allow: bool) -> "Consent":
    written = consent_id.strip().lower()
    return onceward.ask(
        config, "consents.decide", onceward.Consent, consent_id=written, allow=allow
    )


def _names(config: Path) -> dict[str, str]:
    """Without `[plugins.http]` there are no guests or people, so ids are all the names."""
    try:
        return onceward.ask(config, "consents.askers", dict[str, str])
    except onceward.Refusal as refusal:
        if refusal.code != "NOT_SUPPORTED":
            raise
        return {}


def _who(consent: "Consent", names: dict[str, str]) -> str:
    callers = filter(None, (consent.caller, consent.on_behalf_of))
    return " for ".join(f"{names[each]} ({each})" if each in names else each for each in callers)


def _say(text: str) -> None:
    """A sentence holds a device's title, and a terminal would obey its control characters."""
    click.echo("".join(filter(str.isprintable, text)))
