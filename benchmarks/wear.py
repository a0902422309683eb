"""The benchmark of what a job writes, which wears an SD card, and of which tables it goes to."""

import struct
from collections import Counter
from contextlib import closing
from functools import partial
from pathlib import Path

import apsw

from benchmarks import filling
from benchmarks.bench import IN_FLIGHT, Bench
from benchmarks.figures import Figure, at_most, table
from benchmarks.load import Route, Unsound
from onceward.model.settings import Retention
from onceward.store.folder import DATABASE_FILE

_LOG_HEAD, _FRAME_HEAD = 32, 24
_FIRST_RELEASE_PAGE_BYTES = 2048
_TRACED_JOBS = 64
"""So few that the log is not merged meanwhile."""


async def wear(bench: Bench) -> None:
    """Each run is long enough to include some merges of the log into the database."""
    new, upgraded = bench.install(), bench.install()
    lone = partial(Route.run, count=bench.scaled(1500), in_flight=1)
    async with new.running() as route:
        # The outbox first fills up to the number of receipts that it keeps.
        await route.run(bench.scaled(1280), in_flight=IN_FLIGHT)
        alone_kb = Figure([(await lone(route)).written_kb for _ in range(min(bench.rounds, 3))])
        pages, page_bytes = await _pages_logged(route, new.data / DATABASE_FILE)
        runs = {"With 32 in flight": await route.run(bench.scaled(3200), in_flight=IN_FLIGHT)}
    jobs = max(bench.scaled(Retention().jobs), filling.ledger_length(new.data))
    filling.fill_ledger(new.data, jobs)
    async with new.running() as route:
        runs[f"Alone, with {jobs:,} jobs on record"] = await lone(route)
    async with upgraded.running() as route:
        await route.run(bench.scaled(1280), in_flight=IN_FLIGHT)
    _repage(upgraded.data / DATABASE_FILE, _FIRST_RELEASE_PAGE_BYTES)
    async with upgraded.running() as route:
        runs["Alone, in a database made by 0.1"] = await lone(route)
    bench.verdicts.append(at_most("Bytes written for a lone job, kB", alone_kb, 32, ".1f"))
    rows = [
        (name, f"{count / _TRACED_JOBS:.1f}", f"{count * page_bytes / _TRACED_JOBS / 1000:.1f}")
        for name, count in (*pages.most_common(), ("The whole log", pages.total()))
    ]
    wholes = ((name, f"{run.written_kb:.1f}") for name, run in runs.items())
    bench.details["Bytes written"] = table(("A job", "kB"), wholes)
    bench.details["What a lone job logs"] = table(("Table or index", "Pages", "kB"), rows)


def _repage(path: Path, page_bytes: int) -> None:
    with closing(apsw.Connection(str(path))) as connection:
        connection.pragma("journal_mode", "DELETE")
        connection.pragma("page_size", page_bytes)
        connection.execute("VACUUM")


async def _pages_logged(route: Route, path: Path) -> tuple[Counter[str], int]:
    """Whose pages some lone jobs add to the write-ahead log, and the bytes that each takes."""
    with closing(apsw.Connection(str(path))) as connection:
        connection.set_busy_timeout(5_000)
        connection.pragma("wal_checkpoint", "TRUNCATE")
        await route.run(_TRACED_JOBS, in_flight=1)
        log = path.with_name(f"{path.name}-wal").read_bytes()
        names = dict(connection.execute("SELECT pageno, '`' || name || '`' FROM dbstat"))
        page_bytes = connection.pragma("page_size") + _FRAME_HEAD
    names[1] = "The file's header"
    starts = range(_LOG_HEAD, len(log) - page_bytes + 1, page_bytes)
    frames = [struct.unpack_from(">IIQ", log, start) for start in starts]
    if len({salt for _, _, salt in frames}) != 1:
        raise Unsound("the log was merged while its pages were counted")
    return Counter(names.get(number, "Free pages") for number, _, _ in frames), page_bytes
