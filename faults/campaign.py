"""The fault campaign: deals the faults out to the households, runs them and judges the result.

The seed fixes the jobs and the order and parameters of the faults. Timing is the machine's.
"""

import math
import random
import sys
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from operator import countOf
from pathlib import Path

import anyio
import msgspec

from faults.catalogue import Fault
from faults.household import Household, World, household
from faults.launch import Launcher
from faults.process import Crashed, Suspended, until
from faults.verdict import ALARMED, LAPSED, UNRECOVERED, Breach, Final
from onceward_conformance import ReferenceCloud
from tests.support.mosquitto import Mosquitto

_RECOVERY_S = 180
_TRIES_TO_BITE = 5
_SMALLEST_BATCH = 16
_FIRST_PORT, _PORTS_PER_SEED, _SEEDS_APART = 8470, 16, 1000


@dataclass
class Report:
    """A campaign's counts. A fault has `struck` when tried, and `bit` when it was seen to work."""

    figures: Counter[str] = field(default_factory=Counter)
    struck: Counter[str] = field(default_factory=Counter)
    bit: Counter[str] = field(default_factory=Counter)
    sources: Counter[str] = field(default_factory=Counter)
    accepted: Counter[str] = field(default_factory=Counter)
    """By source."""
    stages: Counter[str] = field(default_factory=Counter)
    codes: Counter[str] = field(default_factory=Counter)
    breaches: list[Breach] = field(default_factory=list)

    def add(self, other: "Report") -> None:
        for each in fields(self):
            own, more = getattr(self, each.name), getattr(other, each.name)
            own.update(more) if isinstance(own, Counter) else own.extend(more)

    def result(self) -> dict[str, int]:
        """The rows of the table in docs/faults.md."""
        figures = self.figures
        return {
            "Faults that bit": self.bit.total(),
            "Of those, faults that include a kill": figures["kills"],
            "**Jobs on record**, whose end is in an audit export": figures["jobs on record"],
            **{f"Of those, `{stage}`": count for stage, count in sorted(self.stages.items())},
            "Jobs attempted, and lost before their end": figures["jobs lost while under way"],
            "Jobs with no audit entry": figures["jobs with no audit entry"],
            "Jobs made, which are those three kinds together": figures["jobs"],
            "Sendings, with repeats": figures["sendings"],
            "Jobs made under ended authority": figures["jobs under authority that had ended"],
            "Jobs pruned": figures["jobs pruned"],
            "Jobs on record that were later lost with data": figures["jobs lost with data"],
            "Effects, apart from the lock's": figures["effects"],
            "Calls to the lock": figures["calls to the lock"],
            "Attempts on the lock": figures["attempts on the lock"],
            "Secrets searched for": figures["secrets searched for"],
        }


class Campaign:
    """One run of these faults, with about `jobs` jobs that get a receipt spread among them."""

    def __init__(
        self, faults: Sequence[Fault], jobs: int, seed: int, without: Sequence[str]
    ) -> None:
        self.report = Report()
        self._faults = random.Random(seed).sample(faults, len(faults))
        self._jobs = jobs
        self._seed = seed
        self._without = without
        self._houses: dict[str, Household] = {}

    def run(self, folder: Path, shim: Path, homes: int) -> Report:
        anyio.run(self._run, folder, shim, Launcher(shim, self._without), homes)
        return self.report

    async def _run(self, folder: Path, shim: Path, launcher: Launcher, homes: int) -> None:
        port = _FIRST_PORT + self._seed % _SEEDS_APART * _PORTS_PER_SEED
        with Mosquitto(folder / f"broker-{self._seed}") as broker:
            async with (
                ReferenceCloud(
                    broker.url, heartbeat_interval_ms=1000, requests_per_minute=None
                ) as cloud,
                anyio.create_task_group() as tasks,
            ):
                cloud.relay = self._relay
                world = World(folder, self._seed, port, launcher, shim, broker, cloud)
                for number in range(homes):
                    tasks.start_soon(self._run_home, world, number, self._faults[number::homes])

    async def _run_home(self, world: World, number: int, faults: Sequence[Fault]) -> None:
        try:
            await self._judge_home(world, number, faults)
        except* Crashed as errors:  # An errand or a caller got an answer that nothing explains.
            self.report.breaches.append(
                Breach(UNRECOVERED, f"seed {self._seed}: {errors.exceptions}")
            )

    async def _judge_home(self, world: World, number: int, faults: Sequence[Fault]) -> None:
        async with household(world, number) as house:
            self._houses[house.cloud.gateway_id] = house
            with house.until_repeat:
                await self._put_through(house, faults)
            house.gateway.kill()
            await house.errands.drop()
            await until(lambda: house.gateway.status is not None)
            found = await house.breaches()
            self.report.breaches += found
            self._count(house)

    async def _put_through(self, house: Household, faults: Sequence[Fault]) -> None:
        during = "the first start"
        try:
            with anyio.fail_after(_RECOVERY_S):
                await house.move_in()
            share = math.ceil(self._jobs * len(faults) / len(self._faults))
            for done, fault in enumerate(faults):
                during = fault.name
                # Errands and some faults bring jobs of their own, which count. A job that was
                # lost on its way does not.
                left = share - len(house.seen.told)
                house.batch = max(math.ceil(left / (len(faults) - done)), _SMALLEST_BATCH)
                await self._strike(house, fault)
            during = "the end"
            with anyio.fail_after(_RECOVERY_S):
                await house.wind_down()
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
                house.errands.fault_begins()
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
        house = self._houses[topic.split("/")[3]]
        if "/up/" in topic:
            house.uplinks += payload
        if b'"receipt_sequence"' in payload:
            receipt = msgspec.json.decode(payload)["payload"]
            final = Final(receipt["stage"], receipt["evidence_digest"])
            house.traffic.heard(f"cloud:{receipt['job_id']}", receipt.get("failure_code"), final)
            if strike := house.on_receipt:
                house.on_receipt = None
                strike()
                return
        carry()

    def _count(self, house: Household) -> None:
        seen, dials, jobs = house.seen, house.machine.dials, house.traffic.jobs
        stages = {job: {each.stage for each in finals} for job, finals in seen.audited.items()}
        sharing = Counter(seen.marks.values())
        unended = [job.id for job in jobs if job.id not in stages]
        self.report.figures.update(
            {
                "jobs": len(jobs),
                "jobs on record": sum(job.id in stages for job in jobs),
                "jobs lost while under way": sum(seen.attempts[job] > 0 for job in unended),
                "jobs with no audit entry": sum(not seen.attempts[job] for job in unended),
                "jobs pruned": house.records.count("pruned_jobs"),
                "jobs lost with data": sum(job.forgotten and job.id in stages for job in jobs),
                "jobs under authority that had ended": countOf(seen.barred.values(), LAPSED),
                "sendings": house.traffic.sent,
                "effects": seen.effects.total(),
                "effects of unknown jobs": sum(
                    seen.effects[mark]
                    for job, mark in seen.marks.items()
                    if stages.get(job) == {"unknown"} and sharing[mark] == 1
                ),
                "calls to the lock": seen.lock_calls.total(),
                "attempts on the lock": len(seen.lock_jobs),
                "warnings of a code seen": house.owner.warnings,
                "secrets searched for": len(house.records.secrets),
                "notices": len(house.inbox.taken),
                "failed syncs": dials.failed_syncs,
                "writes that met a full disk": dials.failed_writes,
                "writes lost to power cuts": house.machine.undone_writes,
            }
        )
        for job in jobs:
            self.report.sources[job.source] += 1
            self.report.accepted[job.source] += "provider-accepted" in stages.get(job.id, ())
            self.report.stages.update(sorted(stages.get(job.id, ()))[:1])
        self.report.codes.update(house.traffic.codes)
