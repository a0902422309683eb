"""`python -m benchmarks.cloud`: one worker's memory, and an offer's time, as its fleet grows.

Two Clouds run side by side, each with its own worker, Mosquitto and PostgreSQL database. Their
offers take turns, so that the machine's other load favours neither.
"""

import os
import re
import resource
import sys
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Any

import anyio
import click

from benchmarks.figures import Figure, Samples, at_least, at_most, hardware, table
from benchmarks.processes import Meter, spawned
from tests.cloud import rig
from tests.support.mosquitto import Mosquitto

_SMALL = 50
_OFFERS_IN_A_ROUND = 40
_ONCEWARD = sys.executable, "-m", "onceward"


@dataclass
class Subject:
    """One Cloud. Its one real gateway takes the offers, and all the others are simulated."""

    site: Any
    devices: Any
    worker: Meter
    broker: Meter
    samples: Samples = field(default_factory=Samples)

    async def metric(self, name: str) -> float:
        text = (await self.site.api.get("/metrics")).text
        found = re.search(rf"^onceward_cloud_{name} (\S+)", text, re.MULTILINE)
        return float(found[1]) if found else 0

    async def online(self) -> float:
        return await self.metric('gateways{state="online"}')

    async def heartbeats(self) -> float:
        return await self.metric('messages_total{kind="heartbeat"}')

    async def grow(self, stack: AsyncExitStack, size: int) -> None:
        simulate = sys.executable, "-m", "benchmarks.simulated_fleet", self.site.config, size - 1
        log = self.site.folder / "simulator.log"
        started_s, cpu_s = time.monotonic(), self.worker.cpu_s
        await stack.enter_async_context(spawned(simulate, log))
        while await self.online() < size:
            if log.read_text():
                raise click.ClickException(f"A simulated gateway failed:\n{log.read_text()}")
            await anyio.sleep(1)
        self.samples.add(
            growing_s=time.monotonic() - started_s,
            session_ms=(self.worker.cpu_s - cpu_s) / size * 1000,
        )

    async def offer(self) -> float:
        """The milliseconds from a request to its receipt."""
        done, started_s = self.devices.count(), time.perf_counter()
        outcome = await self.site.outcome(f"job-{done}", arguments={"value": not done % 2})
        took_s = time.perf_counter() - started_s
        if (outcome, self.devices.count()) != (rig.ACCEPTED, done + 1):
            raise click.ClickException(f"A job did not act once: {outcome}")
        return took_s * 1000


@asynccontextmanager
async def _subject(folder: Path, heartbeat_s: float) -> AsyncIterator[Subject]:
    async with AsyncExitStack() as stack:
        broker = stack.enter_context(Mosquitto(folder, extra="max_inflight_messages 256"))
        options = "--broker", broker.url, "--database", rig.new_database()
        founded = rig.founded(folder, *options, shards=16, heartbeat_s=heartbeat_s)
        site = await stack.enter_async_context(founded)
        run = *_ONCEWARD, "cloud", "run", "-c", site.config
        worker = await stack.enter_async_context(spawned(run, folder / "worker.log"))
        with anyio.fail_after(60):
            while "Running with" not in (folder / "worker.log").read_text():
                await anyio.sleep(0.1)
        home = await site.enrol()
        await stack.enter_async_context(site.online(home))
        yield Subject(site, home.devices, worker, Meter(broker.pid))


async def _rest(subjects: list[Subject], seconds: float) -> None:
    """Watch them while they get nothing but heartbeats."""
    before = [(await each.heartbeats(), each.worker.cpu_s) for each in subjects]
    await anyio.sleep(seconds)
    for each, (beats, cpu_s) in zip(subjects, before, strict=True):
        each.samples.add(
            core_percent=(each.worker.cpu_s - cpu_s) / seconds * 100,
            beats_per_s=(await each.heartbeats() - beats) / seconds,
        )


async def _round(subjects: list[Subject]) -> None:
    before = [each.worker.cpu_s for each in subjects]
    times = [[await each.offer() for each in subjects] for _ in range(_OFFERS_IN_A_ROUND)]
    for each, own, cpu_s in zip(subjects, zip(*times, strict=True), before, strict=True):
        each.samples.add(
            offer_ms=median(own),
            slowest_ms=max(own),
            offer_cpu_ms=(each.worker.cpu_s - cpu_s) / len(own) * 1000,
            online=await each.online(),
        )


def _postgresql_mb() -> float:
    """Of all its processes, with what they share counted once."""
    first = int(Path(os.environ["RUN"], "postgresql.pid").read_text())
    total_kb = 0
    for pid in (first, *Path(f"/proc/{first}/task/{first}/children").read_text().split()):
        with suppress(OSError, IndexError):  # A connection's process may end meanwhile.
            total_kb += int(
                Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0]
            )
    return total_kb * 1024 / 1e6


async def _measure(size: int, rounds: int, heartbeat_s: float) -> tuple[Samples, Samples]:
    async with AsyncExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/var/tmp")))
        small = await stack.enter_async_context(_subject(folder / "small", heartbeat_s))
        large = await stack.enter_async_context(_subject(folder / "large", heartbeat_s))
        await small.grow(stack, _SMALL)
        for _ in range(rounds):
            small.samples.add(alone_ms=median([await small.offer() for _ in range(10)]))
        await large.grow(stack, size)
        # Long enough that a gateway whose heartbeats were lost would be offline.
        await _rest([small, large], 4 * heartbeat_s)
        for number in range(rounds):
            await _round([large, small] if number % 2 else [small, large])
        for each in (small, large):
            each.samples.add(worker_mb=each.worker.peak_mb, broker_mb=each.broker.peak_mb)
        large.samples.add(database_mb=_postgresql_mb())
        return small.samples, large.samples


_DETAILS = {
    "offer_ms": "An offer, from request to receipt, ms",
    "alone_ms": "The same before the large fleet has joined, ms",
    "slowest_ms": "The slowest of a round, ms",
    "offer_cpu_ms": "The worker's processor time per offer, with the heartbeats meanwhile, ms",
    "beats_per_s": "Heartbeats answered a second",
    "core_percent": "The worker with only heartbeats, % of a core",
    "growing_s": "Enrolling all and opening their sessions, s",
    "session_ms": "The worker's processor time meanwhile, per gateway, ms",
    "worker_mb": "The worker's peak memory, MB",
    "broker_mb": "Mosquitto's peak memory, MB",
    "database_mb": "PostgreSQL's memory, for both Clouds, MB",
}


@click.command()
@click.option("--gateways", type=click.IntRange(_SMALL, 15_000), default=5000, show_default=True)
@click.option("--rounds", type=click.IntRange(1, 99), default=9, show_default=True)
@click.option("--heartbeat-s", type=click.FloatRange(0.05, 300), default=30.0, show_default=True)
def main(gateways: int, rounds: int, heartbeat_s: float) -> None:
    """Measure a Cloud with a large fleet against one with 50. A missed target is no error."""
    if "RUN" not in os.environ:
        raise click.ClickException("PostgreSQL is not running. Use `make bench-cloud`.")
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    load = os.getloadavg()[0]
    small, large = anyio.run(_measure, gateways, rounds, heartbeat_s)
    memory = Figure([sum(large[f"{part}_mb"][0] for part in ("worker", "broker", "database"))])
    verdicts = (
        at_least("Gateways online", Figure([min(large["online"])]), gateways, ".0f"),
        at_most("Memory of the worker, broker and database, MB", memory, 500, ".0f"),
        at_most(f"An offer's time, against {_SMALL}", large["offer_ms"] / small["offer_ms"], 2),
    )
    details = (
        (title, *(f"{each[name]:.1f}" if each[name] else "" for each in (small, large)))
        for name, title in _DETAILS.items()
    )
    loads = f"load average {load:.1f} at the start and {os.getloadavg()[0]:.1f} at the end"
    click.echo(f"{hardware()}. Medians of {rounds} rounds; {loads}.\n")
    click.echo(table(("Measure", "Target", "Figure", "Met"), (v.cells for v in verdicts)) + "\n")
    click.echo(table(("Gateways", str(_SMALL), f"{gateways:,}"), details))


if __name__ == "__main__":
    main()
