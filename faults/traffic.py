"""The callers of one gateway: the Cloud and HTTP clients, who repeat themselves as real ones do.

Each job has a mark, by which the provider's calls are traced to it.
"""

import random
import time
import uuid
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import anyio
import msgspec
from anyio.abc import TaskGroup

from faults.devices import PLUGS, RELAYS
from faults.poster import BROKEN, Poster
from faults.process import Crashed, until
from faults.verdict import FORBIDDEN, Evidence, Final
from onceward import Refusal, Stage
from onceward_conformance.cloud.drafts import Draft
from onceward_conformance.cloud.enrolled import Enrolled
from onceward_conformance.home.household import Call

POWER, ANNOUNCE = "device.power.set.v1", "voice.announce.v1"
SWITCHES = [f"switch.relay_{number}" for number in range(40)]
SATELLITES = [f"assist_satellite.room_{number}" for number in range(16)]
UNGRANTED, LENT, ASKING, ROAMING, EDITED = OTHERS = [
    f"assist_satellite.{room}" for room in ("room_of_baby", "guest", "hall", "study", "attic")
]
"""Granted never; for a while; with `ask`; through renames; by edits of the file."""
JOBS, GUESTS = "/v1/jobs", "/guest/jobs"

_AT_ONCE = 24
_LIFETIME_MS = 600_000
_CLOUD_PATIENCE_S = 1.5


def mark_of(call: Call) -> str:
    """What tells this call's effect from other jobs'."""
    return f"home/{call.entity_id} {call.data.get('message') or call.action.endswith('turn_on')}"


def _kind(device: str) -> str:
    return "MQTT" if device in PLUGS else "ESPHome"


@dataclass
class Job:
    id: str
    """As in the ledger."""
    message: Draft | dict[str, Any]
    source: str
    route: str = JOBS
    repeats: bool = True
    """A job that is sent only once must get its receipt without a reminder."""
    patient: bool = True
    """Whether it waits for a gateway that is starting."""
    forgotten: bool = False
    """It is older than a loss of data, and no longer on record."""
    consent: str | None = None
    """The request that its receipt names."""


class Traffic:
    """Makes jobs from a seed, sends and repeats them, and notes every receipt."""

    def __init__(
        self,
        seed: str,
        tasks: TaskGroup,
        cloud: Enrolled,
        http: Poster,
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
        self.answers = bytearray()
        """All that the HTTP callers were told."""
        self._random = random.Random(seed)
        self._names = random.Random(f"{seed} names")
        self._tasks = tasks
        self._cloud = cloud
        self._http = http
        self._seen = seen
        self._is_up = is_up
        self._room = anyio.Semaphore(_AT_ONCE)
        self._watching = anyio.Lock()
        self._posting = 0

    def new_name(self) -> str:
        return str(uuid.UUID(int=self._names.getrandbits(128), version=4))

    def start(self, count: int) -> None:
        """New jobs. Some are sent twice at once, and some older ones come again among them."""
        for _ in range(count):
            self._queue(job := self._make())
            again = self._random.choice((job, self._random.choice(self.jobs)))
            if self._random.random() < 0.25 and again.repeats:
                self._tasks.start_soon(self._send_in_turn, again)

    def switch(self, targets: Sequence[str], count: int) -> None:
        """New jobs for so many of these devices."""
        for target in self._random.sample(targets, count):
            self._queue(self._local(target, self._random.random() < 0.5, _kind(target)))

    def announcement(
        self, entity: str, source: str, text: str = "", barred: str | None = None
    ) -> Job:
        """A job of the admin's. `barred` is the promise that its effect would break."""
        return self._local(f"home/{entity}", text or self.new_name(), source, barred)

    def add(self, job: Job, mark: str, barred: str | None = None) -> Job:
        self.jobs.append(job)
        self._seen.marks[job.id] = mark
        if barred:
            self._seen.barred[job.id] = barred
        return job

    async def run(self, *jobs: Job) -> None:
        """Send these HTTP jobs at once, each of them twice, and wait for their final answers."""
        async with anyio.create_task_group() as tasks:
            for job in jobs:
                tasks.start_soon(self._send, job)
                tasks.start_soon(self._insist, job, self._send)

    async def replay(self, jobs: Iterable[Job]) -> None:
        async with anyio.create_task_group() as tasks:
            for job in jobs:
                if job.repeats:
                    tasks.start_soon(self._send_in_turn, job)

    async def forget(self) -> None:
        """Before a loss of data. A local caller stops, since a forgotten id would run again.

        The Cloud's offers still come again, and must be refused.
        """
        for job in self.jobs:
            job.forgotten = True
        await until(lambda: not self._posting)

    def remember(self, ledger: Collection[str]) -> None:
        """After it. What is still on record may be repeated, and is owed its receipt."""
        for job in self.jobs:
            job.forgotten = job.id not in ledger
            if job.forgotten or job.route != JOBS:
                self._seen.excused.add(job.id)

    def owed_to_cloud(self, ledger: Collection[str]) -> bool:
        return any(
            job.id in ledger and job.message.job_id not in self._cloud.receipts
            for job in self.jobs
            if isinstance(job.message, Draft)
        )

    def heard(self, job_id: str, code: str | None, final: Final | None) -> None:
        if code and code != "JOB_NOT_FOUND" and job_id not in self._seen.barred:
            self.codes[code] += 1
        if final:
            self._seen.told.setdefault(job_id, set()).add(final)

    async def collect(self) -> None:
        """Note which receipts the callers hold, once all is over. No job is sent again."""
        for job in self.jobs:
            if isinstance(job.message, Draft):
                if job.message.job_id in self._cloud.receipts:
                    self._seen.held.add(job.id)
            elif job.id not in self._seen.held and job.route == JOBS:
                self._take(job, *await self._http.send(f"{JOBS}/{job.message['job_id']}"))

    def _make(self) -> Job:
        chance, choose = self._random.random, self._random.choice
        by_cloud, ungranted, expired = chance() < 0.5, chance() < 0.02, chance() < 0.02
        target, source = f"home/{UNGRANTED if ungranted else choose(SATELLITES)}", "HTTP"
        value: bool | str = self.new_name()
        if chance() < (0.05 if by_cloud else 0.2) and not ungranted:
            target, value = f"home/{choose(SWITCHES)}", chance() < 0.5
            if not by_cloud and chance() < 0.8:
                target = choose(PLUGS + RELAYS)
                source = _kind(target)
        barred = FORBIDDEN if ungranted or expired else None
        if by_cloud:
            job = self._offer(target, value, expired, barred)
        else:
            timed = chance() < 0.5 or expired
            expiry = {"expires_at_ms": int(time.time() * 1000) + _LIFETIME_MS * (1 - 2 * expired)}
            job = self._local(target, value, source, barred, **(expiry if timed else {}))
        # An offer that is dated before a restore gets no receipt, however often it is sent.
        job.repeats, job.patient = chance() < 0.8 and not (by_cloud and expired), chance() < 0.9
        return job

    def _offer(self, target: str, value: bool | str, expired: bool, barred: str | None) -> Job:
        name = self.new_name()
        options: Any = {"job_id": name, "lifetime_ms": _LIFETIME_MS}
        if expired:
            options |= {"lifetime_ms": 1, "age_ms": 2000}
        if isinstance(value, bool):
            draft = self._cloud.power(target, value, **options)
        else:
            draft = self._cloud.action(ANNOUNCE, target, {"message": value}, **options)
        return self.add(Job(f"cloud:{name}", draft, "Cloud"), f"{target} {value}", barred)

    def _local(
        self, target: str, value: bool | str, source: str, barred: str | None = None, **more: int
    ) -> Job:
        name = self.new_name()
        capability, key = (POWER, "value") if isinstance(value, bool) else (ANNOUNCE, "message")
        body = {"job_id": name, "capability": capability, "target": target, **more}
        job = Job(f"api:admin/{name}", {**body, "arguments": {key: value}}, source)
        return self.add(job, f"{target} {value}", barred)

    def _queue(self, job: Job) -> None:
        self.untried += 1
        self.unsettled += 1
        self._tasks.start_soon(self._pursue, job)

    async def _pursue(self, job: Job) -> None:
        await self._send_in_turn(job)
        self.untried -= 1
        if job.repeats and job.id not in self._seen.held:
            await anyio.sleep(0.3)
            await self._insist(job, self._send_in_turn)
        self.unsettled -= 1

    async def _insist(self, job: Job, send: Callable[[Job], Any]) -> None:
        def is_over() -> bool:
            return job.forgotten or job.id in self._seen.held or job.id in self._seen.excused

        while not is_over():
            await send(job)
            if not is_over():
                await anyio.sleep(0.3)

    async def _send_in_turn(self, job: Job) -> None:
        async with self._room:
            await self._send(job)

    async def _send(self, job: Job) -> None:
        if job.patient and not self._is_up():
            async with self._watching:  # One looks for all.
                await until(self._is_up, 0.05)
        is_local = isinstance(job.message, dict)
        if is_local and job.forgotten:
            return
        self.sent += 1
        self.in_flight += 1
        self._posting += is_local
        try:
            with suppress(*BROKEN, Refusal):
                if not isinstance(job.message, Draft):
                    self._take(job, *await self._http.send(job.route, job.message))
                elif job.forgotten:
                    self._cloud.send(job.message)
                else:
                    with anyio.move_on_after(_CLOUD_PATIENCE_S):
                        await self._cloud.run(job.message)
                        self._seen.held.add(job.id)
        finally:
            self.in_flight -= 1
            self._posting -= is_local

    def _take(self, job: Job, status: int, content: bytes) -> None:
        self.answers += content
        if job.route == GUESTS and status == 403:
            self._seen.excused.add(job.id)  # The link has ended.
            return
        if status not in (200, 404, 503):
            raise Crashed(f"{job.id} got {status}: {content.decode()}")
        answer = msgspec.json.decode(content)
        stage, code, evidence = map(answer.get, ("stage", "failure_code", "evidence_digest"))
        is_bare = job.route == GUESTS or "Only the stage" in answer.get("detail", "")
        if not (evidence or (is_bare and stage and code != "AUDIT_INCOMPLETE")):
            self.heard(job.id, code, None)
            return
        # A guest cannot tell a final `unknown` from one that is not yet on record.
        is_sure = evidence or stage != Stage.UNKNOWN
        self.heard(job.id, code, Final(stage, evidence) if is_sure else None)
        self._seen.held.add(job.id)
        job.consent = answer.get("consent")
