"""The command `python -m faults`.

It runs in namespaces of its own, so it sees only loopback and its mounts are private.
"""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import anyio
import click

from faults.campaign import Campaign, Report
from faults.catalogue import FAULTS
from faults.fleet import FLEET_SAFEGUARDS, run_fleet
from faults.fleet_cloud import Failed
from faults.machine import build_shim
from faults.sabotage import SAFEGUARDS
from faults.verdict import PROMISES

_INSIDE = "FAULTS_ISOLATED"
_EXAMPLES = 5


@click.group()
def main() -> None:
    """Break what lies around real gateways, and check that their promises hold."""
    if not os.environ.get(_INSIDE):
        # When the first process of a PID namespace ends, the kernel ends all that it started.
        spaces = ["--net", "--mount", "--pid", "--kill-child", "--mount-proc"]
        spaces += ["--map-root-user"] if os.geteuid() else []
        os.execvpe("unshare", ["unshare", *spaces, *sys.orig_argv], {**os.environ, _INSIDE: "1"})
    # Left to unwind, the pool of seeds would first run those that it has queued.
    signal.signal(signal.SIGINT, lambda number, _: os._exit(128 + number))
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)


@main.command()
@click.option("--seed", default=1, show_default=True, help="The first seed.")
@click.option("--seeds", type=click.IntRange(1, 999), default=1, show_default=True)
@click.option("--short", is_flag=True, help="Each fault once, with fewer jobs.")
@click.option("--homes", type=click.IntRange(1, 16), default=4, show_default=True)
@click.option("--only", default="", help="Only the faults with this in their name.")
@click.option(
    "--without", type=click.Choice(list(SAFEGUARDS)), multiple=True, help="Remove a safeguard."
)
def campaign(
    seed: int, seeds: int, short: bool, homes: int, only: str, without: tuple[str, ...]
) -> None:
    """Send jobs from every source through kills, bad disks, cut connections and lost data."""
    every = [fault for fault in FAULTS for _ in range(1 if short else fault.times)]
    chosen = [fault for fault in every if only in fault.name]
    if not chosen:
        raise click.BadParameter(f"the faults are: {'; '.join(each.name for each in FAULTS)}")
    jobs, started = len(chosen) * (24 if short else 100), time.monotonic()
    # A seed's callers and peers are one process, which needs a core to itself.
    at_once, forks = min(seeds, len(os.sched_getaffinity(0))), get_context("fork")
    with _workspace() as folder:
        run = partial(Campaign.run, folder=folder, shim=build_shim(folder))
        campaigns = [Campaign(chosen, jobs, seed + n, without) for n in range(seeds)]
        report = Report()
        with ProcessPoolExecutor(at_once, forks) as pool:
            for each in pool.map(partial(run, homes=min(homes, len(chosen))), campaigns):
                report.add(each)
        planned = Counter(fault.name for fault in chosen * seeds)
        _show("Faults that bit", {n: f"{report.bit[n]} of {report.struck[n]}" for n in planned})
        _show("Figures", report.figures)
        _show(
            "Jobs accepted", {s: f"{report.accepted[s]} of {n}" for s, n in report.sources.items()}
        )
        _show("Final stages", report.stages)
        _show("Codes in answers to allowed jobs", dict(report.codes.most_common()))
        broken = Counter(breach.promise for breach in report.breaches)
        _show("Breaches", {promise: broken[promise] for promise in PROMISES})
        click.echo("\n| Of | Count |\n|---|---|")
        for row, count in report.result().items():
            click.echo(f"| {row} | {count:,} |")
        click.echo(
            f"\nTotal: {report.figures['jobs on record']:,} jobs on record "
            f"through {report.bit.total():,} faults, "
            f"with {seeds} seed(s) from {seed}, in {time.monotonic() - started:.0f} s. "
            f"Breaches: {broken.total()}."
        )
        problems = [f"{name} bit too rarely" for name in planned - report.bit]
        for promise in broken:
            details = [each.detail for each in report.breaches if each.promise == promise]
            problems += [f"{promise}: {detail}" for detail in details[:_EXAMPLES]]
        if problems:
            raise click.ClickException("\n".join(["the campaign failed.", *problems]))


@main.command()
@click.option("--short", is_flag=True, help="8 gateways instead of 200, with quicker timers.")
@click.option("--without", type=click.Choice(FLEET_SAFEGUARDS), help="Remove a safeguard.")
def fleet(short: bool, without: str | None) -> None:
    """Take many gateways and their Cloud through the death of each part, and new keys."""
    size, processes = (8, 2) if short else (200, 4)
    run = partial(run_fleet, quick=short, without=without)
    with _workspace() as folder:
        try:
            _show("Fleet", anyio.run(run, folder, size, processes).figures)
        except* Failed as failures:
            error: BaseException = failures
            while isinstance(error, BaseExceptionGroup):
                error = error.exceptions[0]
            raise click.ClickException(f"the fleet failed. {error}") from None


@contextmanager
def _workspace() -> Iterator[Path]:
    folder = Path(tempfile.mkdtemp(prefix="onceward-faults-"))
    click.echo(f"Logs are in {folder}, and stay there after a failure.", err=True)
    if os.environ.pop("PYTHONDONTWRITEBYTECODE", None):
        # Compiling the product at each of hundreds of starts would take most of the time.
        os.environ.setdefault("PYTHONPYCACHEPREFIX", str(folder / "bytecode"))
    yield folder
    shutil.rmtree(folder)
    click.echo("Passed.")


def _show(title: str, rows: Mapping[str, object]) -> None:
    click.echo(title)
    for name, value in rows.items():
        click.echo(f"  {name:<48}{value:>18}")


main()
