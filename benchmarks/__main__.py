"""The command `python -m benchmarks`, which `make bench` runs beside the real peers.

It runs the rows that are named, or all of them, and prints the last section of docs/performance.md.
A row is one function in `ROWS`.
"""

import os
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import anyio
import click
import httpx

from benchmarks import copresence, memory, sight, size, speed, wear
from benchmarks.bench import Bench
from benchmarks.figures import hardware, table
from benchmarks.peers import BROKER_URL, SWITCHES, Home
from onceward_conformance import ReferenceCloud

ROWS = {
    row.__name__: row
    for row in (
        speed.paths,
        speed.profile,
        speed.disk,
        wear.wear,
        memory.memory,
        memory.plugins,
        speed.start,
        speed.stall,
        size.full,
        size.entities,
        sight.sight,
        copresence.copresence,
    )
}


@click.command()
@click.argument("rows", nargs=-1, type=click.Choice(list(ROWS)))
@click.option("--rounds", type=click.IntRange(1, 99), default=5, show_default=True)
@click.option(
    "--scale",
    type=click.FloatRange(0, 10, min_open=True),
    default=1.0,
    help="Multiplies every count of jobs, grants and entities.",
)
def main(rows: Sequence[str], rounds: int, scale: float) -> None:
    """Measure the gateway against real peers. A missed target is shown, and is no error."""
    if "RUN" not in os.environ:
        raise click.ClickException("The real peers are not running. Use `make bench`.")
    anyio.run(_measure, Path(os.environ["RUN"]), rows or list(ROWS), rounds, scale)


async def _measure(lab: Path, rows: Sequence[str], rounds: int, scale: float) -> None:
    load = os.getloadavg()[0]
    # Not the default folder, which may be in memory, where a sync costs nothing.
    with tempfile.TemporaryDirectory(dir="/var/tmp", prefix="onceward-bench-") as folder:
        # An installed package has its bytecode, whatever this shell's settings are.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ["PYTHONPYCACHEPREFIX"] = f"{folder}/bytecode"
        async with (
            httpx.AsyncClient(trust_env=False) as client,
            ReferenceCloud(BROKER_URL, requests_per_minute=None) as cloud,
        ):
            bench = Bench(Home(lab, client), cloud, Path(folder), rounds, scale)
            await bench.home.resize(len(SWITCHES))
            await bench.home.arm_automation()
            version = await bench.home.version()
            try:
                for name in rows:
                    started_s = time.monotonic()
                    await ROWS[name](bench)
                    click.echo(f"{name} took {time.monotonic() - started_s:.0f} s", err=True)
            finally:  # A row that fails must not cost the figures before it.
                click.echo(_figures(bench, version, load))


def _figures(bench: Bench, home_version: str, load: float) -> str:
    setting = (
        f"{hardware()}, Home Assistant {home_version}.\n"
        f"Rounds: {bench.rounds}. Load average at the start: {load:.1f}."
    )
    verdicts = table(("Measure", "Target", "Figure", "Met"), (v.cells for v in bench.verdicts))
    details = (f"### {title}\n\n{text}" for title, text in bench.details.items())
    return "\n\n".join(("## Figures", setting, "### Targets", verdicts, *details))


if __name__ == "__main__":
    main()
