"""The benchmarks of size: a long ledger, many grants and many entities."""

import time

import anyio

from benchmarks import filling
from benchmarks.bench import IN_FLIGHT, Bench
from benchmarks.figures import Figure, Samples, at_least, at_most, table
from benchmarks.governed import Installation
from benchmarks.load import Unsound
from benchmarks.peers import SWITCHES
from onceward.runtime.housekeeping import FIRST_PRUNE_S

_EMPTY = "Empty"


async def full(bench: Bench) -> None:
    """Gateways with a million jobs or ten thousand grants, against an empty one."""
    jobs, grants = bench.scaled(1_000_000), bench.scaled(10_000)
    long_ledger, stored = bench.install(), bench.install()
    async with long_ledger.running() as route:
        await route.warm_up()
    filling.fill_ledger(long_ledger.data, max(jobs, filling.ledger_length(long_ledger.data)))
    await filling.store_grants(stored.config, grants)
    subjects = {
        f"{jobs:,} jobs": long_ledger.running,
        _EMPTY: bench.install().running,
        f"{grants:,} stored grants": stored.running,
        f"{grants:,} grants in the file": bench.install(more=filling.file_grants(grants)).running,
    }
    samples = await bench.interleave(subjects, busy=1280, starts=True)
    empty = samples[_EMPTY]
    for name, each in samples.items():
        if each is not empty:
            rate, start = (each[key] / empty[key] for key in ("busy.jobs_per_s", "start_s"))
            bench.verdicts += [
                at_least(f"{name}: jobs/s against an empty gateway", rate, 0.9),
                at_most(f"{name}: start against an empty gateway", start, 1.1),
            ]
    bench.details["Many jobs and grants"] = _table("Gateway", samples)
    if bench.scale >= 1:
        await _pruning(bench, long_ledger)


async def _pruning(bench: Bench, installation: Installation) -> None:
    """The ledger is five times as long as the default keeps, so the first prune goes on and on."""
    before, during = Samples(), Samples()
    async with installation.running() as route:
        prune_at_s = time.monotonic() + FIRST_PRUNE_S
        await route.warm_up()
        while time.monotonic() < prune_at_s - 4:
            before.add_run("busy", await route.run(1280, in_flight=IN_FLIGHT))
        await anyio.sleep(max(prune_at_s + 1 - time.monotonic(), 0))
        length = filling.ledger_length(installation.data)
        for _ in range(bench.rounds):
            during.add_run("busy", await route.run(1280, in_flight=IN_FLIGHT))
            length += 1280
        if filling.ledger_length(installation.data) >= length:
            raise Unsound("nothing was pruned")
    usual = before["busy.jobs_per_s"].median
    ratio = Figure(rate / usual for rate in during["busy.jobs_per_s"])
    bench.verdicts.append(
        at_least("Jobs/s while that ledger is pruned, against before", ratio, 0.9)
    )


async def entities(bench: Bench) -> None:
    """Home Assistant takes long to add entities, so these two are not interleaved."""
    installation = bench.install()
    samples: dict[str, Samples] = {}
    counts = bench.scaled(500), bench.scaled(5000)
    try:
        for count in counts:
            await bench.home.resize(count)
            samples |= await bench.interleave(
                {f"{count:,}": installation.running}, busy=320, starts=True
            )
    finally:
        await bench.home.resize(len(SWITCHES))
    few, many = samples.values()
    growth, against = counts[1] / counts[0], f"{counts[1]:,} entities against {counts[0]:,}"
    bench.verdicts += [
        at_most(f"{against}: {name}", many[key] / few[key], growth)
        for name, key in (
            ("start", "start_s"),
            ("time per job", "busy.median_ms"),
            ("peak memory", "peak_mb"),
        )
    ]
    bench.details["Many entities"] = _table("Entities", samples)


def _table(subject: str, samples: dict[str, Samples]) -> str:
    cells = {"busy.jobs_per_s": ",.0f", "busy.cpu_ms": ".2f", "start_s": ".2f", "peak_mb": ".0f"}
    return table(
        (subject, "Jobs/s, 32 in flight", "CPU ms per job", "Start, s", "Peak MB"),
        (
            (name, *(format(each[key], spec) for key, spec in cells.items()))
            for name, each in samples.items()
        ),
    )
