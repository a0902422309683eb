"""The callers of one gateway: the Cloud and an HTTP client, who repeat themselves as real ones do.

No two jobs have the same effect, so each call that the provider counts belongs to one job.
"""

import random
import time
import uuid
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import anyio
import httpx
from anyio.abc import TaskGroup

from faults.process import until
from faults.verdict import Evidence, Final
from onceward import Refusal
from onceward_conformance.cloud.drafts import Draft
from onceward_conformance.cloud.enrolled import Enrolled
from onceward_conformance.home.household import Call

POWER, ANNOUNCE = "device.power.set.v1", "voice.announce.v1"
SWITCHES = [f"switch.relay_{number}" for number in range(60)]
SATELLITES = [f"assist_satellite.room_{number}" for number in range(6)]
UNGRANTED = "assist_satellite.nursery"

_AT_ONCE = 12
_LIFETIME_MS = 600_000
_CLOUD_PATIENCE_S = 1.5


def mark_of(call: Call) -> str:
    """What tells this call's effect from every other job's."""
    return f"{call.entity_id} {call.data.get('message') or call.action.endswith('turn_on')}"


@dataclass
class Job:
    id: str
    """As in the ledger."""
    message: Draft | dict[str, Any]
    repeats: bool
    """A job that is sent only once must get its receipt without a reminder."""
    patient: bool
    """Whether it waits for a gateway that is starting."""


class Traffic:
    """Makes jobs from a seed, sends and repeats them, and notes every receipt."""

    def __init__(
        self,
        seed: str,
        tasks: TaskGroup,
        cloud: Enrolled,
        http: httpx.AsyncClient,
        seen: Evidence,
        is_up: Callable[[], bool],
    ) -> None:
        self.jobs: list[Job] = []
        self.sent = 0
        self.in_flight = 0
        self.untried = 0
        self.unsettled = 0
        self.codes: Counter[str] = Counter()
        """The failure codes in every answer to a job that was allowed."""
        self._random = random.Random(seed)
        self._tasks = tasks
        self._cloud = cloud
        self._http = http
        self._seen = seen
        self._is_up = is_up
        self._room = anyio.Semaphore(_AT_ONCE)
        self._switchings = [(switch, on) for switch in SWITCHES for on in (True, False)]

    def start(self, count: int) -> None:
        """New jobs. Some are sent twice at once, and some older ones come again among them."""
        for _ in range(count):
            job = self._make()
            self.jobs.append(job)
            self.untried += 1
            self.unsettled += 1
            self._tasks.start_soon(self._pursue, job)
            again = self._random.choice((job, self._random.choice(self.jobs)))
            if self._random.random() < 0.25 and again.repeats:
                self._tasks.start_soon(self._send, again)

    def heard(self, job_id: str, stage: str, code: str | None, evidence: str | None) -> None:
        """Note a receipt. Without evidence, it says only that the outcome is not yet on record."""
        if code and code != "JOB_NOT_FOUND" and job_id not in self._seen.forbidden:
            self.codes[code] += 1
        if evidence:
            self._seen.told.setdefault(job_id, set()).add(Final(stage, evidence))

    async def collect(self) -> None:
        """Note which receipts the callers hold, once all is over. No job is sent again."""
        for job in self.jobs:
            if isinstance(job.message, Draft):
                if job.message.job_id in self._cloud.receipts:
                    self._seen.held.add(job.id)
            elif job.id not in self._seen.held:
                self._take(job, await self._http.get(f"/v1/jobs/{job.message['job_id']}"))

    def _make(self) -> Job:
        chance, name = (
            self._random.random,
            str(uuid.UUID(int=self._random.getrandbits(128), version=4)),
        )
        by_cloud, ungranted, expired = chance() < 0.5, chance() < 0.02, chance() < 0.02
        entity, capability = UNGRANTED if ungranted else self._random.choice(SATELLITES), ANNOUNCE
        value: bool | str = name
        if chance() < 0.05 and self._switchings and not ungranted:
            (entity, value), capability = self._switchings.pop(), POWER
        job_id = f"cloud:{name}" if by_cloud else f"api:admin/{name}"
        self._seen.marks[job_id] = f"{entity} {value}"
        if ungranted or expired:
            self._seen.forbidden.add(job_id)

        target, age_ms = f"home/{entity}", 2 * _LIFETIME_MS * expired
        arguments = {"value" if capability == POWER else "message": value}
        options: Any = {"job_id": name, "lifetime_ms": _LIFETIME_MS, "age_ms": age_ms}
        message: Draft | dict[str, Any]
        if not by_cloud:
            message = {"job_id": name, "capability": capability, "target": target}
            message["arguments"] = arguments
            if chance() < 0.5 or expired:
                message["expires_at_ms"] = int(time.time() * 1000) + _LIFETIME_MS - age_ms
        elif isinstance(value, bool):
            message = self._cloud.power(target, value, **options)
        else:
            message = self._cloud.action(capability, target, arguments, **options)
        return Job(job_id, message, repeats=chance() < 0.8, patient=chance() < 0.9)

    async def _pursue(self, job: Job) -> None:
        await self._send(job)
        self.untried -= 1
        while job.repeats and job.id not in self._seen.held:
            await anyio.sleep(0.3)
            await self._send(job)
        self.unsettled -= 1

    async def _send(self, job: Job) -> None:
        async with self._room:
            if job.patient:
                await until(self._is_up, 0.05)
            self.sent += 1
            self.in_flight += 1
            with suppress(httpx.TransportError, Refusal):
                if isinstance(job.message, Draft):
                    with anyio.move_on_after(_CLOUD_PATIENCE_S):
                        await self._cloud.run(job.message)
                        self._seen.held.add(job.id)
                else:
                    self._take(job, await self._http.post("/v1/jobs", json=job.message))
            self.in_flight -= 1

    def _take(self, job: Job, response: httpx.Response) -> None:
        if response.status_code not in (200, 404, 503):
            raise RuntimeError(f"{job.id} got {response.status_code}: {response.text}")
        answer = response.json()
        evidence = answer.get("evidence_digest")
        self.heard(job.id, answer.get("stage", ""), answer.get("failure_code"), evidence)
        if evidence:
            self._seen.held.add(job.id)
