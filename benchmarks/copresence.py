"""How long `GET /identity/co-presence` takes, and how that grows with ten times the people.

Run `python -m benchmarks.copresence`. It exits 1 if any median takes a second or more, or if the
time for everyone grows faster than the number of pairs.
"""

import math
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import anyio
import httpx

from onceward import Transaction, open_gateway
from onceward_conformance import VirtualHome
from onceward_plugins.http import Web

RUNS = 7
HOUR_MS = 3_600_000
TOKEN = "a-token-for-this-benchmark-only-0123456789"
NOW_MS = int(time.time() * 1000)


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


async def measure(client: httpx.AsyncClient, title: str, **query: int) -> float:
    walls, cpus = [], []
    for _ in range(RUNS):
        wall, cpu = time.perf_counter(), time.process_time()
        reply = await client.get("co-presence", params=query)
        walls.append(time.perf_counter() - wall)
        cpus.append(time.process_time() - cpu)
    pairs, median = len(reply.raise_for_status().json()["pairs"]), statistics.median(walls)
    print(
        f"{title:<24}{pairs:>4} pairs  median {median * 1000:4.0f} ms  "
        f"slowest {max(walls) * 1000:4.0f} ms  CPU {statistics.median(cpus) * 1000:4.0f} ms"
    )
    return median


async def household(folder: Path, people: int, days: int) -> list[float]:
    """Measure a gateway with so many people and days of visits. Everyone's figure is first."""
    folder.mkdir()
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
            print(f"{stored:,} visits by {people} people in {days:,} days")
            return [
                await measure(client, "everyone"),
                await measure(client, "one person", person_id=1),
                await measure(client, "everyone, 30 days", since=NOW_MS // 1000 - 30 * 86_400),
            ]


async def main(folder: Path) -> bool:
    small = await household(folder / "small", 20, 365)
    large = await household(folder / "large", 200, 365)
    long = await household(folder / "long", 20, 3_653)
    growth, more_pairs = large[0] / small[0], math.comb(200, 2) / math.comb(20, 2)
    print(f"Ten times the people: {growth:.1f} times as long, for {more_pairs:.0f} times the pairs")
    return max(*small, *large, *long) < 1 and growth <= more_pairs


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(0 if anyio.run(main, Path(scratch)) else 1)
