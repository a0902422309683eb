"""The fault campaign: deals the faults out to the households, runs them and judges the result.

The seed fixes the jobs and the order and parameters of the faults. Timing is the machine's.
"""

import math
import random
import sys
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import anyio
import anyio.to_thread
import msgspec

from faults.catalogue import Fault
from faults.household import ONCEWARD, Household, World, household
from faults.machine import build_shim
from faults.process import Crashed, Suspended
from faults.traffic import SATELLITES
from faults.verdict import ALARMED, UNRECOVERED, Breach
from onceward_conformance import ReferenceCloud
from tests.support.mosquitto import Mosquitto

_RECOVERY_S = 180
_TRIES_TO_BITE = 3


@dataclass
class Report:
    """A campaign's counts. A fault has `struck` when tried, and `bit` when it was seen to work."""

    figures: Counter[str] = field(default_factory=Counter)
    struck: Counter[str] = field(default_factory=Counter)
    bit: Counter[str] = field(default_factory=Counter)
    stages: Counter[str] = field(default_factory=Counter)
    codes: Counter[str] = field(default_factory=Counter)
    breaches: list[Breach] = field(default_factory=list)


class Campaign:
    """One run of these faults, with about `jobs` jobs spread among them."""

    def __init__(self, faults: Sequence[Fault], jobs: int, seed: int, without: str | None) -> None:
        self.report = Report()
        self._faults = random.Random(seed).sample(faults, len(faults))
        self._jobs = jobs
        self._seed = seed
        self._program = (
            [sys.executable, "-m", "faults.sabotage", without] if without else [ONCEWARD]
        )
        self._houses: dict[str, Household] = {}

    async def run(self, folder: Path, homes: int) -> Report:
        started, batch = time.monotonic(), math.ceil(self._jobs / len(self._faults))
        shim = build_shim(folder)
        with Mosquitto(folder / "broker") as broker:
            async with (
                ReferenceCloud(
                    broker.url, heartbeat_interval_ms=1000, requests_per_minute=None
                ) as cloud,
                anyio.create_task_group() as tasks,
            ):
                cloud.relay = self._relay
                world = World(folder, self._seed, batch, self._program, shim, broker, cloud)
                for number in range(homes):
                    tasks.start_soon(self._run_home, world, number, self._faults[number::homes])
        self.report.figures["seconds"] = round(time.monotonic() - started)
        return self.report

    async def _run_home(self, world: World, number: int, faults: Sequence[Fault]) -> None:
        async with household(world, number) as house:
            self._houses[house.cloud.gateway_id] = house
            with house.until_repeat:
                await self._put_through(house, faults)
            house.gateway.kill()
            self.report.breaches += await anyio.to_thread.run_sync(house.breaches)
            self._count(house)

    async def _put_through(self, house: Household, faults: Sequence[Fault]) -> None:
        during = "the first start"
        try:
            with anyio.fail_after(_RECOVERY_S):
                await house.recover()
                await house.cloud.ready(f"home/{SATELLITES[0]}")
            for fault in faults:
                during = fault.name
                await self._strike(house, fault)
            during = "the end"
            with anyio.fail_after(_RECOVERY_S):
                set_aside = await house.wind_down()
            self.report.figures["receipts set aside"] += set_aside
        except Suspended as alarm:
            self.report.breaches.append(Breach(ALARMED, f"{house.name}, {during}: {alarm}"))
        except (Crashed, TimeoutError) as error:
            why = str(error) or f"not over in {_RECOVERY_S} s"
            self.report.breaches.append(Breach(UNRECOVERED, f"{house.name}, {during}: {why}"))

    async def _strike(self, house: Household, fault: Fault) -> None:
        """A fault that finds nothing to bite does not count, and is tried again."""
        for _ in range(_TRIES_TO_BITE):
            started = time.monotonic()
            with anyio.fail_after(_RECOVERY_S):
                bit = await fault.strike(house)
                await house.recover()
            self.report.struck[fault.name] += 1
            self.report.bit[fault.name] += bit
            self.report.figures["kills"] += bit and fault.kills
            progress = f"{self.report.bit.total()}/{len(self._faults)} {house.name}: {fault.name}"
            took = f"{time.monotonic() - started:.1f} s{'' if bit else ', did not bite'}"
            print(f"{progress} ({took})", file=sys.stderr)
            if bit:
                return

    def _relay(self, topic: str, payload: bytes, carry: Callable[[], None]) -> None:
        """Note each receipt on the wire, including those that the Cloud drops or holds already."""
        if b'"receipt_sequence"' in payload:
            house = self._houses[topic.split("/")[3]]
            receipt = msgspec.json.decode(payload)["payload"]
            house.traffic.heard(
                f"cloud:{receipt['job_id']}",
                *map(receipt.get, ("stage", "failure_code", "evidence_digest")),
            )
            if strike := house.on_receipt:
                house.on_receipt = None
                strike()
                return
        carry()

    def _count(self, house: Household) -> None:
        seen, dials = house.seen, house.machine.dials
        self.report.figures.update(
            {
                "jobs": len(seen.marks),
                "jobs from the Cloud": sum(job.startswith("cloud:") for job in seen.marks),
                "jobs on record": len(seen.ledger),
                "sendings": house.traffic.sent,
                "effects": seen.effects.total(),
                "effects of unknown jobs": sum(
                    seen.effects[seen.marks[job]]
                    for job, final in seen.audited.items()
                    if final.stage == "unknown"
                ),
                "failed syncs": dials.failed_syncs,
                "writes that met a full disk": dials.failed_writes,
                "writes lost to power cuts": house.machine.undone_writes,
            }
        )
        self.report.stages.update(final.stage for final in seen.audited.values())
        self.report.codes.update(house.traffic.codes)
