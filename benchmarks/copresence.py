"""The benchmark of `GET /identity/co-presence`: its time grows no faster than its answer."""

import math
import random
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from tempfile import mkdtemp

import httpx

from benchmarks.bench import Bench
from benchmarks.figures import Figure, at_most, table
from onceward import Transaction, open_gateway
from onceward_conformance import VirtualHome
from onceward_plugins.http import Web

RUNS = 7
HOUR_MS = 3_600_000
TOKEN = "a-token-for-this-benchmark-only-0123456789"
NOW_MS = int(time.time() * 1000)
QUERIES: dict[str, dict[str, int]] = {
    "Everyone, ms": {},
    "One person, ms": {"person_id": 1},
    "Everyone over 30 days, ms": {"since": NOW_MS // 1000 - 30 * 86_400},
}


async def copresence(bench: Bench) -> None:
    """A household, one with ten times the people, and one with ten times the history."""
    year, rows, everyone_ms = bench.scaled(365), [], []
    for people, days in ((20, year), (200, year), (20, bench.scaled(3653))):
        stored, times = await household(Path(mkdtemp(dir=bench.folder)), people, days)
        counts = (f"{count:,}" for count in (people, days, stored, math.comb(people, 2)))
        rows.append((*counts, *(f"{each.median:,.0f}" for each in times)))
        everyone_ms.append(times[0])
    measure = "Co-presence with ten times the people: time against before"
    more_pairs = round(math.comb(200, 2) / math.comb(20, 2))
    bench.verdicts += [
        at_most(measure, everyone_ms[1] / everyone_ms[0], more_pairs, ".0f"),
        at_most("The slowest co-presence, ms", max(everyone_ms, key=median), 1000, ",.0f"),
    ]
    bench.details["Co-presence"] = table(("People", "Days", "Visits", "Pairs", *QUERIES), rows)


def visits(chance: random.Random, days: int) -> Iterator[tuple[int, int]]:
    """A resident who goes out twice a day, and is in for two thirds of the time."""
    at_ms = NOW_MS - days * 24 * HOUR_MS
    while (until_ms := at_ms + chance.randint(HOUR_MS, 15 * HOUR_MS)) < NOW_MS:
        yield at_ms, until_ms
        at_ms = until_ms + chance.randint(HOUR_MS, 7 * HOUR_MS)


def store_visits(tx: Transaction, people: int, days: int) -> int:
    chance = random.Random(1)
    rows = sorted((*visit, who) for who in range(1, people + 1) for visit in visits(chance, days))
    for row in rows:
        tx.execute(
            "INSERT INTO identity_visits (arrived_at_ms, last_seen_at_ms, person_id, close_reason)"
            " VALUES (?, ?, ?, 'departed')",
            *row,
        )
    return len(rows)


async def times_ms(client: httpx.AsyncClient, query: dict[str, int]) -> Figure:
    figure = Figure()
    for _ in range(RUNS):
        started_s = time.perf_counter()
        (await client.get("co-presence", params=query)).raise_for_status()
        figure.append((time.perf_counter() - started_s) * 1000)
    return figure


async def household(folder: Path, people: int, days: int) -> tuple[int, list[Figure]]:
    """How many visits so many people make in so many days, and the times of `QUERIES`."""
    async with VirtualHome() as home:
        (folder / "admin.token").touch(0o600)
        (folder / "admin.token").write_text(TOKEN)
        (folder / "gateway.toml").write_text(
            f'{home.adapter_table(folder)}\n[plugins.identity]\nadapter = "home"\n'
            '[plugins.http]\nlisten = "127.0.0.1:0"\nadmin_token_file = "admin.token"\n'
        )
        async with (
            open_gateway(folder / "gateway.toml") as host,
            httpx.AsyncClient(
                base_url=host.need(Web).link("/identity/"),
                headers={"Authorization": f"Bearer {TOKEN}"},
                trust_env=False,
                timeout=60,
            ) as client,
        ):
            for _ in range(people):
                (await client.post("register/guest")).raise_for_status()
            stored = await host.write(lambda tx: store_visits(tx, people, days))
            return stored, [await times_ms(client, query) for query in QUERIES.values()]
