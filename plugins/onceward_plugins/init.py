"""`onceward init`, which writes a first configuration for several plugins and so belongs to none.

What it writes works as it stands, and it never replaces a file.
"""

import json
import os
import re
import select
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, TextIO

import click

from onceward import OncewardError, config_option
from onceward_plugins.cloudlink import public_key_of

_USUAL_URL = "http://homeassistant.local:8123"
_USUAL_GUESTS = "0.0.0.0:8471"
_PIPE_WAIT_S = 3
_MAX_BYTES = 65_536
_PAGE = re.compile(
    r"(?<=[^/])/(profile|config|lovelace|home|dashboard-[\w-]+|developer-tools)([/?#].*)?$"
)
_GUESTS = "Let guests' phones on the home network open their passes, on port 8471?"
_HOME = """\
[adapters.home]
type = "homeassistant"
url = {url}
token_file = "ha.token"
"""
_FILE = """\
# Paths are relative to this file. After an edit, run `onceward check`.
data_dir = "data"
time_zone = {zone}

{home}
# The console and the HTTP API.
[plugins.http]
listen = {listen}
admin_token_file = "admin.token"
# Where guests' phones open their passes, and nothing else. A change needs a restart.
{guests}

# Nothing runs without a grant. Make one in the console, or here: `onceward targets` lists what
# can be granted, and `onceward reload` applies it.
# [[grants]]
# who = "api:admin"
# capability = "device.power.set.v1"
# targets = ["home/light.lamp"]

# To join an Onceward Cloud, run `onceward cloudlink join INVITATION`. To link another Cloud, give
# it this gateway's public key, and fill in what it gives you.
# Public key: {public_key}
# [plugins.cloudlink]
# url = "mqtts://broker.example:8883"
# gateway_id = "..."
# credential_id = "..."
# key_id = "gateway-1"
# key_file = "gateway.key"
# session_keys = {{ cloud-1 = "..." }}
# offer_keys = {{ cloud-2 = "..." }}
# control = true
"""


@click.command()
@config_option
@click.option("--url", help=f"Home Assistant's address, such as {_USUAL_URL}.")
@click.option(
    "--token-file",
    type=click.File(encoding="utf-8-sig"),
    help="A file with a long-lived Home Assistant token, or - for standard input.",
)
@click.option(
    "--listen",
    default="127.0.0.1:8470",
    envvar="ONCEWARD_LISTEN",
    show_default=True,
    help="The console's address and port.",
)
@click.option(
    "--guest-listen",
    metavar="ADDRESS",
    help=f"Where guests' phones open their passes, such as {_USUAL_GUESTS}.",
)
def init(
    config: Path, url: str | None, token_file: TextIO | None, listen: str, guest_listen: str | None
) -> None:
    """Write a configuration, with new keys and an admin token."""
    import secrets

    from tzlocal import get_localzone_name

    if config.exists():
        raise OncewardError(f"{config} already exists. Edit it, or name another file with -c.")
    folder = config.parent
    try:
        ask = _questions()
        # Whoever gives the address as a flag expects no further question.
        offers_guests = not (url or guest_listen)
        url, token = _home_assistant(url, token_file, folder / "ha.token", ask)
        if offers_guests and ask(_GUESTS, default="yes", value_proc=_yes_or_no):
            guest_listen = _USUAL_GUESTS
        _check_home(token=token)
        _check_listen(listen, guest_listen)
        folder.mkdir(parents=True, exist_ok=True)
        if token:
            _keep_or_write(folder / "ha.token", token)
        _keep_or_write(folder / "admin.token", secrets.token_urlsafe(32))
        public_key = _public_key(_keep_or_write(folder / "gateway.key", secrets.token_urlsafe(32)))
        home = _HOME.format(url=json.dumps(url or _USUAL_URL))
        if not url:
            home = "".join(f"# {line}\n" for line in home.splitlines())
        zone = json.dumps(get_localzone_name() or "UTC")
        guests = (
            "# " * (not guest_listen)
            + f"guest_listen = {json.dumps(guest_listen or _USUAL_GUESTS)}"
        )
        text = _FILE.format(
            zone=zone, home=home, listen=json.dumps(listen), guests=guests, public_key=public_key
        )
        config.write_text(text)
    except OSError as error:
        raise OncewardError(f"{error.filename}: {error.strerror}.") from None
    except ValueError as error:
        raise OncewardError(f"No configuration was written: {error}") from None
    named = "" if config == Path("gateway.toml") else f" -c {config}"
    click.echo(f"Wrote {config}, and beside it admin.token and gateway.key. Keep those secret.")
    click.echo(f"Public key, for a Cloud: {public_key}\n\nNext:")
    if not url:
        click.echo(f"  Fill in [adapters.home] in {config}.")
    if not token:
        click.echo(f"  Save a long-lived token (profile > Security) in {folder / 'ha.token'}.")
    click.echo(f"  onceward run{named}      # starts the gateway")
    click.echo(f"  onceward console{named}  # in another terminal: prints a link that signs you in")


def _questions() -> Callable[..., Any]:
    """Asks as `click.prompt` does. A pipe answers a line each, and gives None once it runs out."""
    if sys.stdin.isatty():
        return click.prompt
    lines = _piped_lines()

    def from_pipe(
        _: str, default: str = "", value_proc: Callable[[str], Any] = str, **__: object
    ) -> Any:
        line = next(lines, None)
        try:
            return None if line is None else value_proc(line or default)
        except click.UsageError as error:
            raise ValueError(error.message) from None

    return from_pipe


def _piped_lines() -> Iterator[str]:
    # A program may leave a pipe open with nothing to say, and must not wait for ever.
    with suppress(OSError):
        if not select.select([sys.stdin], [], [], _PIPE_WAIT_S)[0]:
            return
    while line := sys.stdin.readline(_MAX_BYTES):
        yield line.removeprefix("\ufeff").strip()


def _yes_or_no(written: str) -> bool:
    answer: bool = click.BOOL.convert(written, None, None)
    return answer


def _home_assistant(
    url: str | None, token_file: TextIO | None, saved: Path, ask: Callable[..., Any]
) -> tuple[str | None, str]:
    """The address and token, from flags, from a file that is already there, or by asking."""
    from onceward import read_text

    token = read_text(saved, _MAX_BYTES).strip() if saved.exists() else ""
    if token_file:
        try:
            given = token_file.read(_MAX_BYTES).strip()
        except UnicodeDecodeError:
            raise ValueError("--token-file is not UTF-8. Save it again as plain text.") from None
        if not given or token not in ("", given):
            raise ValueError(f"{saved} holds another token." if given else "the token is empty.")
        token = given
    # Only now, since the token's file may be standard input.
    if url:
        url = _address(url)
    else:
        url = ask("Home Assistant's address", default=_USUAL_URL, value_proc=_answered)
    if not token:
        question = "A long-lived token (in Home Assistant: your profile > Security)"
        token = (ask(question, hide_input=True) or "").strip()
    return url or (_USUAL_URL if token else None), token


def _address(written: str) -> str:
    """People copy it from a browser, along with the page where they have just made the token."""
    url = _PAGE.sub("", written.strip())
    _check_home(url)
    return url


def _answered(written: str) -> str:
    try:
        return _address(written)
    except ValueError as error:
        raise click.UsageError(str(error)) from None  # The prompt shows it, and asks again.


def _check_home(url: str = _USUAL_URL, token: str = "") -> None:
    """Judge an answer as the gateway will: by the settings of the plugin that takes it."""
    from importlib.metadata import entry_points

    from onceward import SecretFile

    adapter = entry_points(group="onceward")["homeassistant"].load().register_adapter()
    adapter.settings_type(url=url, token_file=SecretFile(Path("ha.token"), token or "later"))


def _check_listen(listen: str, guest_listen: str | None) -> None:
    from onceward import SecretFile
    from onceward_plugins.http import Web

    token = SecretFile(Path("admin.token"), "later")
    try:
        Web.settings_type(listen=listen, guest_listen=guest_listen, admin_token_file=token)
    except ValueError as error:
        # The message starts with the setting's name.
        raise ValueError(f"--{error}".replace("--guest_", "--guest-")) from None


def _keep_or_write(path: Path, secret: str) -> str:
    from onceward import read_text

    if path.exists() and path.stat().st_size:
        return read_text(path, _MAX_BYTES).strip()
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "w") as file:
        path.chmod(0o600)
        file.write(secret + "\n")
    return secret


def _public_key(secret: str) -> str:
    try:
        return public_key_of(secret)
    except ValueError:
        raise ValueError("gateway.key holds no key. Move it away, and a new one is made.") from None
