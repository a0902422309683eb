"""The load generator, which is the same for every path that is measured.

Each lane sends a job, gets its reply, acknowledges that, and sends the next. A run counts only if
Home Assistant saw exactly one effect for each job.
"""

import asyncio
import time
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from itertools import cycle
from statistics import median

import anyio

from benchmarks.peers import PATIENCE_S, SWITCHES, Home
from benchmarks.processes import Meter


class Unsound(Exception):
    """The run did not do the work that it was timed for."""


@dataclass(frozen=True)
class Run:
    """What one batch of jobs measured."""

    jobs_per_s: float
    median_ms: float
    cpu_ms: float
    """For each job, as are the next two."""
    home_cpu_ms: float
    written_kb: float


Job = tuple[str, Callable[[], object]]
"""Its id, and how to send it."""


class Route(ABC):
    """One way from an MQTT message to a switch and back."""

    def __init__(self, home: Home, meter: Meter) -> None:
        self.meter = meter
        self._home = home
        self._switches = cycle(SWITCHES)
        self._replies: dict[str, asyncio.Future[None]] = {}

    @abstractmethod
    def prepare(self, switch: str, on: bool) -> Job: ...

    def verify(self, job_ids: list[str]) -> None:  # noqa: B027
        """Check the replies, once the clock has stopped."""

    def on_reply(self, job_id: str) -> None:
        if reply := self._replies.pop(job_id, None):
            reply.set_result(None)

    def replies_to(self, job_ids: list[str]) -> Awaitable[object]:
        """Call it before the jobs are sent."""
        return asyncio.gather(*map(self._reply_to, job_ids))

    async def warm_up(self) -> None:
        await self.run(4 * len(SWITCHES), in_flight=len(SWITCHES))

    async def run(self, count: int, *, in_flight: int, changes: bool = True) -> Run:
        """With `changes`, each job turns its switch over. Without, it asks for the state it has."""
        jobs = [self._next(changes) for _ in range(count)]
        times_s: list[float] = []

        async def one_by_one(share: list[Job]) -> None:
            for job_id, send in share:
                reply = self._reply_to(job_id)
                sent_s = time.perf_counter()
                send()
                await reply
                times_s.append(time.perf_counter() - sent_s)

        calls, home_cpu_s = await self._home.calls(), self._home.meter.cpu_s
        cpu_s, written, started_s = self.meter.cpu_s, self.meter.written_bytes, time.perf_counter()
        with anyio.fail_after(PATIENCE_S):
            async with anyio.create_task_group() as tasks:
                for lane in range(in_flight):
                    tasks.start_soon(one_by_one, jobs[lane::in_flight])
        run = Run(
            jobs_per_s=count / (time.perf_counter() - started_s),
            median_ms=median(times_s) * 1000,
            cpu_ms=(self.meter.cpu_s - cpu_s) * 1000 / count,
            home_cpu_ms=(self._home.meter.cpu_s - home_cpu_s) * 1000 / count,
            written_kb=(self.meter.written_bytes - written) / 1000 / count,
        )
        self.verify([job_id for job_id, _ in jobs])
        if (effects := await self._home.calls() - calls) != count:
            raise Unsound(f"{count} jobs had {effects} effects")
        return run

    def _reply_to(self, job_id: str) -> asyncio.Future[None]:
        reply = self._replies[job_id] = asyncio.get_running_loop().create_future()
        return reply

    def _next(self, changes: bool) -> Job:
        switch = next(self._switches)
        self._home.is_on[switch] ^= changes
        return self.prepare(switch, self._home.is_on[switch])
