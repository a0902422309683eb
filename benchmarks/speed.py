"""The benchmarks of speed: against ungoverned paths, on a slow disk, beside a stalled provider."""

import json
import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from statistics import median

import anyio

from benchmarks.bench import IN_FLIGHT, Bench, Subject
from benchmarks.figures import Figure, Samples, at_least, at_most, table
from benchmarks.governed import ONCEWARD, grant_table
from benchmarks.load import Route, Unsound
from benchmarks.peers import PATIENCE_S
from benchmarks.ungoverned import by_automation, by_bridge
from faults.machine import Machine, build_shim
from faults.process import until
from onceward_conformance import VirtualHome

_SOCKET, _REST = "Onceward, WebSocket", "Onceward, REST"
_BRIDGE, _AUTOMATION = "Plain bridge", "Home Assistant's automation"
_SLOW_SYNC_US = 20_000


async def paths(bench: Bench) -> None:
    """The gateway on each transport, against the bridge and Home Assistant's automation."""
    subjects: dict[str, Subject] = {
        _SOCKET: bench.install("websocket").running,
        _BRIDGE: partial(by_bridge, bench.home, bench.folder),
        _REST: bench.install("rest").running,
        _AUTOMATION: partial(by_automation, bench.home),
    }

    async def more(route: Route, samples: Samples) -> None:
        unchanged = await route.run(bench.scaled(960), in_flight=IN_FLIGHT, changes=False)
        samples.add_run("unchanged", unchanged)
        samples.add_run("alone", await route.run(bench.scaled(160), in_flight=1))
        samples.add(sync_ms=_bare_sync_ms(bench.folder))

    samples = await bench.interleave(subjects, busy=1280, more=more)
    rate, unchanged, wait = (
        {name: each[key] for name, each in samples.items()}
        for key in ("busy.jobs_per_s", "unchanged.jobs_per_s", "alone.median_ms")
    )
    sync = samples[_BRIDGE]["sync_ms"]
    floor = Figure(ms + 2 * sync_ms for ms, sync_ms in zip(wait[_BRIDGE], sync, strict=True))
    best = "Jobs/s against the automation at its best, WebSocket"
    bench.verdicts += [
        at_least("Jobs/s against the bridge, WebSocket", rate[_SOCKET] / rate[_BRIDGE], 0.9),
        at_least("Jobs/s against the bridge, REST", rate[_REST] / rate[_BRIDGE], 0.5),
        at_least(best, rate[_SOCKET] / rate[_AUTOMATION], 1),
        at_least("The same when no state changes", unchanged[_SOCKET] / unchanged[_AUTOMATION], 1),
        at_most("Time for a lone job against its floor, WebSocket", wait[_SOCKET] / floor, 1.5),
        at_most("Time for a lone job against its floor, REST", wait[_REST] / floor, 1.75),
    ]
    columns = {
        "Jobs/s, 32 in flight": ("busy.jobs_per_s", ",.0f"),
        "The same when no state changes": ("unchanged.jobs_per_s", ",.0f"),
        "ms for a lone job": ("alone.median_ms", ".2f"),
        "CPU ms per job": ("busy.cpu_ms", ".2f"),
        "Home Assistant's CPU ms": ("busy.home_cpu_ms", ".2f"),
    }
    rows = [
        (
            name,
            *(
                "" if (name, key) == (_AUTOMATION, "busy.cpu_ms") else format(each[key], spec)
                for key, spec in columns.values()
            ),
        )
        for name, each in samples.items()
    ]
    rows += [
        (name, "", "", f"{figure:.2f}", "", "")
        for name, figure in (("A bare sync", sync), ("The floor", floor))
    ]
    bench.details["Against ungoverned paths"] = table(("Path", *columns), rows)


def _bare_sync_ms(folder: Path) -> float:
    """The least that a durable commit costs on this disk: one block overwritten and synced."""
    times_s = []
    with (folder / "synced").open("wb", buffering=0) as file:
        for _ in range(101):
            started_s = time.perf_counter()
            os.pwrite(file.fileno(), os.urandom(4096), 0)
            os.fdatasync(file.fileno())
            times_s.append(time.perf_counter() - started_s)
    return median(times_s) * 1000


async def profile(bench: Bench) -> None:
    """Where the time of a lone job goes."""
    columns = []
    for transport in ("websocket", "rest"):
        report = bench.folder / f"{transport}.json"
        program = (sys.executable, "-m", "benchmarks.traced", report)
        async with bench.install(transport).running(program=program) as route:
            await route.warm_up()
            whole_ms = (await route.run(bench.scaled(1000), in_flight=1)).median_ms
        steps = {step: median(times) for step, times in json.loads(report.read_text()).items()}
        rest = {"Broker, sockets and the sender": whole_ms - sum(steps.values())}
        columns.append(steps | rest | {"Whole job": whole_ms})
    rows = ((step, *(f"{each[step]:.2f}" for each in columns)) for step in columns[0])
    bench.details["The profile of a lone job"] = table(
        ("Step, median ms", "WebSocket", "REST"), rows
    )


async def start(bench: Bench) -> None:
    """How long until the Cloud can make an offer, and how long `--help` takes."""
    installation, samples = bench.install("rest"), Samples()
    for _ in range(1 + bench.rounds):
        async with installation.running() as route:
            samples.add(start_s=route.start_s)
        started_s = time.perf_counter()
        subprocess.run([ONCEWARD, "--help"], check=True, capture_output=True)
        samples.add(help_s=time.perf_counter() - started_s)
    for figure in samples.values():
        del figure[0]  # That round wrote the bytecode and the data folder.
    bench.verdicts += [
        at_most("Start until the Cloud can make an offer, s", samples["start_s"], 1),
        at_most("`onceward --help`, s", samples["help_s"], 0.2),
    ]


async def disk(bench: Bench) -> None:
    """Throughput when every sync takes 20 ms more, and how many syncs a job needs."""
    installation, samples = bench.install("rest"), Samples()
    machine = Machine(bench.folder / "panel", installation.data, build_shim(bench.folder))
    machine.dials.sync_delay_us = _SLOW_SYNC_US
    async with installation.running(machine.environment) as route:
        await route.warm_up()
        for _ in range(bench.rounds):
            jobs, before = bench.scaled(960), machine.dials.syncs
            run, syncs = await route.run(jobs, in_flight=IN_FLIGHT), machine.dials.syncs - before
            samples.add_run("busy", run)
            samples.add(shared=2 * jobs / syncs, apart_ms=1000 * jobs / run.jobs_per_s / syncs)
            # Job by job, so that the median leaves out a checkpoint's syncs.
            for _ in range(5):
                before = machine.dials.syncs
                samples.add_run("alone", await route.run(1, in_flight=1))
                samples.add(syncs=machine.dials.syncs - before)
    bench.verdicts += [
        at_most("Syncs from an offer to its receipt", samples["syncs"], 2, ".0f"),
        at_least("Jobs/s with a 20 ms sync, REST", samples["busy.jobs_per_s"], 300, ".0f"),
    ]
    measures = {
        "ms for a lone job": "alone.median_ms",
        "ms for a job, 32 in flight": "busy.median_ms",
        "Jobs that share a sync": "shared",
        "ms from one sync to the next": "apart_ms",
    }
    rows = ((name, f"{samples[key]:.1f}") for name, key in measures.items())
    bench.details["A slow disk"] = table(("With a 20 ms sync", "Figure"), rows)


async def stall(bench: Bench) -> None:
    """A second provider leaves 32 calls unanswered, with more jobs queued behind each."""
    async with VirtualHome() as other:
        names = [f"switch.stalled_{number}" for number in range(IN_FLIGHT)]
        for name in names:
            other.add(name)
        targets = [f"other/{name}" for name in names]
        (bench.folder / "other.token").write_text(other.token)
        installation = bench.install(
            "rest",
            f'[adapters.other]\ntype = "homeassistant"\nurl = "{other.url}"\ntimeout_s = 120\n'
            f'token_file = "{bench.folder}/other.token"\n{grant_table(targets)}',
        )
        cloud, calm, stalled = installation.enrolled, Figure(), Figure()
        async with installation.running() as route:
            with anyio.fail_after(PATIENCE_S):
                await cloud.ready(*targets)
            await route.warm_up()
            for _ in range(bench.rounds):
                calm.append((await route.run(bench.scaled(200), in_flight=1)).median_ms)
                other.fault = "stall"
                other.calls.clear()
                offers = [cloud.power(each, True, lifetime_ms=600_000) for each in targets * 4]
                answered = route.replies_to([offer.job_id for offer in offers])
                for offer in offers:
                    cloud.send(offer)
                with anyio.fail_after(PATIENCE_S):
                    await until(lambda: other.count() == len(targets))
                stalled.append((await route.run(bench.scaled(200), in_flight=1)).median_ms)
                if other.count() != len(targets):
                    raise Unsound("the other provider did not stay stalled")
                other.fault = None
                with anyio.fail_after(PATIENCE_S):
                    await answered
    measure = "Time per job beside a stalled provider, against none"
    bench.verdicts.append(at_most(measure, stalled / calm, 1.2))
