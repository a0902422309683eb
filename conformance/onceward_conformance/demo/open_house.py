"""The demo's second part: a lived-in home that stays up, and what to try in it."""

import shlex
import shutil
import socket
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

import anyio
import anyio.to_thread
import click
import httpx

from onceward import ask
from onceward_conformance.demo.calendar import booking_site
from onceward_conformance.demo.furnishing import furnish
from onceward_conformance.demo.running import LAMP, RunningDemo
from onceward_conformance.demo.visitors import receive_guest, try_the_door, wait_at_the_door


async def open_house(demo: RunningDemo, patience: anyio.CancelScope) -> None:
    """Runs until it is cancelled. `patience` loses its deadline once the links are printed."""
    # The port stays from here on, so that an open page outlasts a restart from Settings.
    async with booking_site() as feed_url, _reserved_port() as port:
        await demo.restart_gateway(port, furnish(demo, feed_url))
        link = await _sign_in_link(demo)
        async with _client(link, demo.admin_token) as owner:
            guest_link = await receive_guest(demo, owner)
        async with _client(link, await _cleaners_token(demo)) as cleaner:
            receipt = await try_the_door(cleaner)
            _print_invitation(demo, link, guest_link)
            patience.deadline = float("inf")
            try:
                click.echo(await wait_at_the_door(cleaner, receipt))
            except httpx.HTTPError:
                click.echo("The cleaner was turned away or got no answer, and has left.")
        await anyio.sleep_forever()


@asynccontextmanager
async def _reserved_port() -> AsyncIterator[int]:
    """A port that the gateway can listen on, and that no other program is given meanwhile."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


def _print_invitation(demo: RunningDemo, link: str, guest_link: str) -> None:
    folder = demo.config.parent
    command = (
        "onceward" if shutil.which("onceward") else f"{shlex.quote(sys.executable)} -m onceward"
    )
    click.echo(
        "\nThe home now has a guest, and a cleaner who asks to unlock the door.\n"
        "The console warns of the tour's crash, and that phones cannot reach this demo.\n\n"
        f"Console (works once):  {link}\n"
        f"The guest's page:      {guest_link}\n\n"
        "The manual's commands work in another terminal:\n"
        f"  cd {shlex.quote(str(folder))}\n"
        f"  {command} send {LAMP} off\n"
        f"  {command} console    # a new link\n"
        "For a gateway of your own on this virtual home, in an empty folder:\n"
        f"  {command} init --url {demo.home.url} --token-file "
        f"{shlex.quote(str(folder / 'ha.token'))}\n\n"
        "Ctrl-C ends the demo and deletes its files."
    )


async def _sign_in_link(demo: RunningDemo) -> str:
    return await anyio.to_thread.run_sync(ask, demo.config, "console.link", str)


async def _cleaners_token(demo: RunningDemo) -> str:
    issue = partial(ask, demo.config, "tokens.issue", dict[str, Any], name="cleaner")
    return str((await anyio.to_thread.run_sync(issue))["token"])


def _client(link: str, token: str) -> httpx.AsyncClient:
    return httpx.AsyncClient(
        base_url=httpx.URL(link).copy_with(path="/", fragment=None),
        headers={"Authorization": f"Bearer {token}"},
        trust_env=False,
        timeout=None,
    )
