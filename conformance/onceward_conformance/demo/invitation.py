"""The demo's second part: a guest's stay for the console to show, and links to try."""

from datetime import UTC, datetime, timedelta

import anyio
import anyio.to_thread
import click
import httpx

from onceward import OncewardError, ask
from onceward_conformance.demo.running import FAN, LAMP, LOCK, RunningDemo

_CODE_WAIT_S = 20


async def invite(demo: RunningDemo) -> None:
    """Issue a pass, use its door code, and print the links to the console and the guest's page."""
    link = await anyio.to_thread.run_sync(ask, demo.config, "console.link", str)
    async with httpx.AsyncClient(
        base_url=httpx.URL(link).copy_with(path="/", fragment=None),
        headers={"Authorization": f"Bearer {demo.admin_token}"},
        trust_env=False,
        timeout=None,
    ) as owner:
        guest_link = await _receive_guest(demo, owner)
    click.echo(
        f"\nConsole (works once):  {link}\n"
        f"A guest's page:        {guest_link}\n"
        f"Try a command:         onceward send -c {demo.config} {LAMP} off\n"
        "Ctrl-C ends the demo and deletes its files."
    )


async def _receive_guest(demo: RunningDemo, owner: httpx.AsyncClient) -> str:
    """Issue a pass and use its door code, so that the timeline has a stay to tell."""
    order = {
        "name": "Weekend guest",
        "ends_at": (datetime.now(UTC) + timedelta(days=2)).isoformat(" ", "minutes"),
        "targets": [LAMP, FAN],
        "locks": [LOCK],
    }
    issued = (await owner.post("/v1/passes", json=order)).raise_for_status().json()
    with anyio.move_on_after(_CODE_WAIT_S):
        while True:
            (code,) = (await owner.get(f"/v1/passes/{issued['id']}")).json()["codes"]
            if code["state"] == "set":
                demo.home.press_keypad(code["slot"])
                return str(issued["link"])
            await anyio.sleep(0.1)
    raise OncewardError(f"The guest's door code was not set in {_CODE_WAIT_S} s.")
