"""Runs the demo from start to end: prints the tour, then stays up to be played with.

Its gateway and its files are gone when it ends.
"""

import asyncio
import signal
import tempfile
from pathlib import Path

import anyio
import click

from onceward import OncewardError
from onceward_conformance.demo.running import RunningDemo, running_demo
from onceward_conformance.demo.tour import tour

_PATIENCE_S = 90
_ROW = "{:<33}{:<47}{}"


async def show(once: bool, listen: str) -> None:
    with (
        tempfile.TemporaryDirectory(prefix="onceward-demo-") as folder,
        anyio.CancelScope() as running,
        anyio.move_on_after(_PATIENCE_S) as patience,
    ):
        # From the first moment: a demo that just died would leave its gateway running.
        for each in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(each, running.cancel)
        async with running_demo(Path(folder), listen) as demo:
            await _print_tour(demo)
            if once:
                click.echo("\nRun it without --once to open the console.")
                return
            # It needs the extra `demo`, which the broker has asked for by now.
            from onceward_conformance.demo.open_house import open_house

            await open_house(demo, patience)
    if patience.cancelled_caught:
        raise OncewardError(f"The demo did not get through in {_PATIENCE_S} s.")
    if once:
        raise click.Abort


async def _print_tour(demo: RunningDemo) -> None:
    click.echo("Reference Cloud -> MQTT broker -> gateway -> virtual home, over real sockets.\n")
    click.secho(_ROW.format("OFFER", "ANSWER", "CALLS AT THE HOME"), bold=True)
    async for scene in tour(demo):
        click.echo(_ROW.format(scene.offer, scene.answer, scene.calls))
        if not scene.as_promised:
            raise OncewardError("That is not what the gateway promises. Please report it.")
