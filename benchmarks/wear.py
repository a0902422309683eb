"""The benchmark of what a job writes, which wears an SD card, and of which tables it goes to."""

import struct
from collections import Counter
from contextlib import closing
from pathlib import Path

import apsw

from benchmarks.bench import IN_FLIGHT, Bench
from benchmarks.figures import Samples, at_most, table
from benchmarks.load import Route, Unsound
from onceward.store.folder import DATABASE_FILE

_LOG_HEAD, _FRAME_HEAD = 32, 24
_TRACED_JOBS = 64
"""So few that the log is not merged meanwhile."""


async def wear(bench: Bench) -> None:
    """Each round is long enough to include a merge of the log into the database."""
    installation, samples = bench.install(), Samples()
    async with installation.running() as route:
        # The outbox first fills up to the number of receipts that it keeps.
        for _ in range(3):
            samples.add_run("busy", await route.run(bench.scaled(640), in_flight=IN_FLIGHT))
        for _ in range(bench.rounds):
            samples.add_run("alone", await route.run(bench.scaled(400), in_flight=1))
        pages, page_bytes = await _pages_logged(route, installation.data / DATABASE_FILE)
    alone_kb, busy_kb = samples["alone.written_kb"], samples["busy.written_kb"]
    bench.verdicts.append(at_most("Bytes written for a lone job, kB", alone_kb, 32, ".1f"))
    rows = [
        (name, f"{count / _TRACED_JOBS:.1f}", f"{count * page_bytes / _TRACED_JOBS / 1000:.1f}")
        for name, count in (*pages.most_common(), ("The whole log", pages.total()))
    ]
    rows += [
        ("All that reaches the disk", "", f"{alone_kb.median:.1f}"),
        ("The same with 32 in flight", "", f"{busy_kb.median:.1f}"),
    ]
    bench.details.append(table(("Written for a lone job", "Pages", "kB"), rows))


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
