"""`onceward tokens` and `onceward console`: ways in, for programs and for browsers."""

from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import click

from onceward import config_option, json_option, print_json, print_table
from onceward_plugins.http.commands.asking import ask_http


@click.group()
def tokens() -> None:
    """Create, list and revoke HTTP credentials."""


@tokens.command()
@click.argument("name")
@click.option(
    "--role",
    type=click.Choice(["caller", "viewer", "kiosk", "pass-manager", "admin"]),
    default="caller",
    show_default=True,
    help="Which routes it opens. What it may operate is up to its grants.",
)
@click.option("--note", default="", help="What it is for.")
@config_option
@json_option
def create(name: str, role: str, note: str, config: Path, as_json: bool) -> None:
    """Make a token for the caller api:NAME, and print it once."""
    issued = ask_http(config, "tokens.issue", dict[str, Any], name=name, role=role, note=note)
    credential, allowed = issued["credential"], issued["already_allowed"]
    if allowed:
        heading = f"{credential['caller']} already has grants, so this token can:"
        click.echo("\n  ".join((heading, *allowed)), err=True)
        click.echo("If that is not meant, revoke this token and choose another name.", err=True)
    if as_json:
        print_json({**credential, "token": issued["token"], "already_allowed": allowed})
        return
    click.echo(
        f"This token speaks for {credential['caller']}, as {role}. It is not shown again.", err=True
    )
    click.echo(issued["token"])


@tokens.command("list")
@config_option
@json_option
def list_tokens(config: Path, as_json: bool) -> None:
    """List credentials. Their tokens cannot be shown."""
    listed = ask_http(config, "tokens.list", list[dict[str, Any]])
    if as_json:
        print_json(listed)
        return
    print_table(
        ("ID", "CALLER", "ROLE", "STATE", "NOTE"),
        [(each["id"], each["caller"], each["role"], _state(each), each["note"]) for each in listed],
    )


@tokens.command()
@click.argument("name", metavar="NAME|ID")
@config_option
def revoke(name: str, config: Path) -> None:
    """Revoke all of a caller's credentials, or one by its id."""
    for each in ask_http(config, "tokens.revoke", list[dict[str, Any]], name=name):
        click.echo(f"Revoked {each['id']} of {each['caller']}.")


@click.command()
@click.option("--read-only", is_flag=True, help="The link lets its user look, but change nothing.")
@config_option
def console(read_only: bool, config: Path) -> None:
    """Print a link that signs one browser in to the console."""
    from onceward_plugins.http.settings import is_loopback

    role = "viewer" if read_only else "admin"
    link = ask_http(config, "console.link", str, if_stopped="refuse", role=role)
    click.echo("This link works once, within 15 minutes.", err=True)
    click.echo(link)
    parts = urlsplit(link)
    if not is_loopback(parts.hostname or ""):
        return
    # Most gateways have no screen, and on any other computer this address leads nowhere.
    if network_url := ask_http(config, "console.network_url", Any, if_stopped="refuse"):
        advice = f"By this machine's network address: {network_url}{parts.path}#{parts.fragment}"
    else:
        advice = f"On another computer, first run: ssh -L {parts.port}:{parts.netloc} THIS_MACHINE"
    click.echo(advice, err=True)


def _state(credential: dict[str, Any]) -> str:
    if credential["revoked_at_ms"] is not None:
        return "revoked"
    return "suspended" if credential["suspended"] else "active"
