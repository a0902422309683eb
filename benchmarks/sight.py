"""The benchmark of `GET /v1/me/targets`: what one caller sees costs the same in a home of any size.

The two homes must exist at once to take turns, so they are virtual. No request reaches a home.
"""

import re
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from pathlib import Path

import anyio
import httpx

from benchmarks.bench import Bench
from benchmarks.figures import Figure, at_most
from benchmarks.governed import ONCEWARD, grant_table
from benchmarks.load import Unsound
from benchmarks.peers import PATIENCE_S
from benchmarks.processes import spawned
from faults.process import until
from onceward_conformance import VirtualHome

_OWN = [f"home/switch.s{number}" for number in range(50)]
_TURNS = 10

Turn = Callable[[int], Awaitable[float]]
"""Makes so many requests, and gives the gateway's processor time for them in seconds."""


async def sight(bench: Bench) -> None:
    """One caller's 50 targets, among 5,000 entities and 10,000 other grants, against alone."""
    entities, grants = max(bench.scaled(5000), len(_OWN)), bench.scaled(10_000)
    requests = bench.scaled(200)
    alone_ms, crowded_ms = Figure(), Figure()
    async with (
        _gateway(bench.folder / "alone", len(_OWN), 0) as alone,
        _gateway(bench.folder / "crowded", entities, grants) as crowded,
    ):
        for _ in range(bench.rounds):
            used_s = dict.fromkeys((alone, crowded), 0.0)
            for number in range(_TURNS):
                for turn in (alone, crowded) if number % 2 else (crowded, alone):
                    used_s[turn] += await turn(requests // _TURNS)
            count = requests // _TURNS * _TURNS
            alone_ms.append(used_s[alone] * 1000 / count)
            crowded_ms.append(used_s[crowded] * 1000 / count)
    crowd = f"{entities:,} entities and {grants:,} other grants"
    measure = f"`/v1/me/targets` with {crowd}: CPU time against none"
    bench.verdicts.append(at_most(measure, crowded_ms / alone_ms, 1.2))
    bench.details["What a caller can see"] = (
        f"`/v1/me/targets` for 50 targets takes {alone_ms:.1f} ms of CPU time alone, "
        f"and {crowded_ms:.1f} with {crowd}."
    )


@asynccontextmanager
async def _gateway(folder: Path, entities: int, grants: int) -> AsyncIterator[Turn]:
    folder.mkdir()
    config, log, token = folder / "gateway.toml", folder / "gateway.log", secrets.token_hex()
    (folder / "admin.token").write_text(token)
    others = (grant_table([_OWN[n % len(_OWN)]], f"api:other-{n}") for n in range(grants))
    async with VirtualHome() as home:
        for number in range(entities):
            home.add(f"switch.s{number}")
        config.write_text(
            f'{home.adapter_table(folder)}[plugins.http]\nlisten = "127.0.0.1:0"\n'
            f'admin_token_file = "admin.token"\n{grant_table(_OWN, "api:admin")}{"".join(others)}'
        )
        async with (
            spawned((ONCEWARD, "run", "-c", config), log) as meter,
            httpx.AsyncClient(
                headers={"Authorization": f"Bearer {token}"}, trust_env=False, timeout=PATIENCE_S
            ) as client,
        ):

            def addresses() -> list[str]:
                return re.findall(r"Serving HTTP on (http://[\d.:]+)", log.read_text())

            async def is_whole() -> bool:
                return len((await client.get("/v1/me/targets")).json()["targets"]) == len(_OWN)

            async def turn(requests: int) -> float:
                before_s = meter.cpu_s
                for _ in range(requests):
                    if not await is_whole():
                        raise Unsound("the caller was not shown its 50 targets")
                return meter.cpu_s - before_s

            with anyio.fail_after(PATIENCE_S):
                await until(addresses)
                client.base_url = httpx.URL(addresses()[0])
                while not await is_whole():
                    await anyio.sleep(0.1)
            await turn(20)
            yield turn
