"""The fleet campaign: many gateways on one Cloud, through each part's death and new keys all round.

Jobs are under way at every fault, and each one's effect is counted in its gateway's home.
"""

import subprocess
import sys
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AsyncExitStack, ExitStack, contextmanager
from functools import partial
from pathlib import Path

import anyio
from anyio.to_thread import run_sync

from faults.fleet_cloud import Deployment, Failed, deployed
from faults.fleet_member import Member
from faults.process import until
from onceward import SecretFile, ask
from onceward_adapters.mqtt import BrokerSettings, PublishDenied, connect
from onceward_conformance import VirtualHome
from onceward_plugins.cloudlink.status import LinkStatus
from onceward_plugins.cloudlink.wire import topic_root

FLEET_SAFEGUARDS = ("acl", "wal")

_STEP_S = 300
_AT_ONCE = 40

Step = Callable[[], Awaitable[None]]


class Fleet:
    """Takes the members through the steps, and times each one."""

    def __init__(
        self, folder: Path, site: Deployment, members: list[Member], processes: int
    ) -> None:
        self.figures: dict[str, int] = {}
        self._folder = folder
        self._site = site
        self._members = members
        self._groups = [members[number::processes] for number in range(processes)]
        self._running = [ExitStack() for _ in self._groups]

    async def run(self) -> None:
        steps: dict[str, Step] = {
            "enrolment": self._enrol,
            "keeping to their own topics": self._keep_to_own_topics,
            "start": self._start,
            "kill -9 of a worker": self._kill_worker,
            "database restart": self._restart_database,
            "broker restart": partial(self._amid_jobs, "broker", self._restart_broker),
            "new Cloud key": self._rotate_cloud_key,
            "new gateway keys": self._rotate_gateway_keys,
            "last acknowledgements": partial(self._each, self._settle),
        }
        with ExitStack() as stack:
            for each in self._running:
                stack.enter_context(each)
            for name, step in steps.items():
                started = time.monotonic()
                with anyio.move_on_after(_STEP_S) as deadline:
                    await step()
                if deadline.cancelled_caught:
                    raise Failed(f"{name}: not over in {_STEP_S} s")
                took_ms = self.figures[f"ms for {name}"] = round((time.monotonic() - started) * 1e3)
                print(f"{name} ({took_ms / 1000:.1f} s)", file=sys.stderr)
        self.figures |= {f"asked again after {why}": n for why, n in self._site.delays.items()}
        self.figures |= {
            "gateways": len(self._members),
            "jobs": sum(member.jobs for member in self._members),
            "receipts": sum(len(member.receipts) for member in self._members),
            "effects": self._effects(),
        }

    async def _each(
        self, act: Callable[[Member], Awaitable[object]], members: list[Member] | None = None
    ) -> None:
        """Gateways that share a process share its processor, so they take turns."""
        turns = anyio.Semaphore(_AT_ONCE)

        async def run(member: Member) -> None:
            async with turns:
                await act(member)

        async with anyio.create_task_group() as tasks:
            for member in members or self._members:
                tasks.start_soon(run, member)

    async def _amid_jobs(self, part: str, fault: Step, members: list[Member] | None = None) -> None:
        """Send round after round of jobs, from before the fault until one has begun after it."""
        members, is_over = members or self._members, anyio.Event()
        halfway = self._effects() + len(members) // 2

        def unanswered() -> int:
            return self._effects() - sum(len(each.receipts) for each in self._members)

        async def strike() -> None:
            await until(lambda: self._effects() >= halfway and unanswered(), 0.001)
            self.figures[f"effects with no receipt yet: {part}"] = unanswered()
            await fault()
            is_over.set()

        async with anyio.create_task_group() as tasks:
            tasks.start_soon(strike)
            while not is_over.is_set():
                await self._each(Member.switch, members)
        await self._each(Member.switch, members)

    async def _enrol(self) -> None:
        await self._site.shared_out()
        await self._each(Member.join)

    async def _keep_to_own_topics(self) -> None:
        """Each login that the Cloud made tries both directions of its neighbour's topics."""
        denied = 0
        for number, member in enumerate(self._members):
            own, other = member.enrolment, self._members[number - 1].enrolment
            password = SecretFile(member.config, own.password or "")
            login = BrokerSettings(
                url=own.broker_url, username=own.username, password_file=password
            )
            async with connect(login, client_id=f"onceward-{own.gateway_id}", version="5") as link:
                for way in ("up", "down"):
                    topic = f"{topic_root(other.prefix, other.gateway_id)}{way}/session"
                    try:
                        await link.publish(topic, b"{}")
                    except PublishDenied:
                        denied += 1
                    else:
                        raise Failed(f"{member.name} could publish to {topic}")
        self.figures["publishes under another's topics denied"] = denied

    def _start_group(self, number: int) -> None:
        log = self._folder / f"gateways-{number}.log"
        self._running[number].enter_context(_process(log, self._groups[number]))

    async def _start(self) -> None:
        for number in range(len(self._groups)):
            self._start_group(number)
        await self._each(Member.ready)

    async def _kill_worker(self) -> None:
        """The other takes its share over, and later hands it back."""
        worker = self._site.workers[0]

        async def start_again() -> None:
            await run_sync(worker.start)
            await self._site.shared_out()

        await self._amid_jobs("worker killed", partial(run_sync, worker.stop))
        await self._amid_jobs("worker back", start_again)

    async def _restart_database(self) -> None:
        async def crash() -> None:
            await self._site.crash_database()
            await self._each(Member.check_receipts)

        await self._amid_jobs("database", crash)

    async def _restart_broker(self) -> None:
        await run_sync(self._site.broker.restart)

    async def _rotate_cloud_key(self) -> None:
        """The homes of one process are off meanwhile, and learn the key when they are back."""
        away = self._groups[0]
        present = [each for each in self._members if each not in away]

        async def rotate() -> None:
            await self._site.cloud.rotate_key()
            await self._each(partial(Member.ready, offer_key=2), present)

        await run_sync(self._running[0].close)
        await self._amid_jobs("Cloud key", rotate, present)
        self._start_group(0)
        await self._each(partial(Member.ready, offer_key=2), away)
        await self._each(Member.switch, away)

    async def _rotate_gateway_keys(self) -> None:
        await self._amid_jobs("gateway keys", partial(self._each, Member.rotate_key))

    async def _settle(self, member: Member) -> None:
        """The gateway holds no receipt back, and the Cloud has them all."""
        read = partial(ask, member.config, "cloudlink.status", LinkStatus)
        while (status := await run_sync(read)).pending_receipts:
            await anyio.sleep(0.2)
        if status.set_aside_receipts:
            raise Failed(f"{member.name} has set {status.set_aside_receipts} receipt(s) aside")
        await member.check_receipts()
        member.check_effects()

    def _effects(self) -> int:
        return sum(len(member.home.calls) for member in self._members)


async def run_fleet(
    folder: Path, size: int, processes: int, *, quick: bool, without: str | None
) -> Fleet:
    """Unless `quick`, every timer is the default. `without` is one of `FLEET_SAFEGUARDS`."""
    async with AsyncExitStack() as stack:
        site = await stack.enter_async_context(deployed(folder, quick=quick, without=without))
        members = [
            Member(folder / f"home-{number}", site, await stack.enter_async_context(VirtualHome()))
            for number in range(size)
        ]
        fleet = Fleet(folder, site, members, processes)
        await fleet.run()
    return fleet


@contextmanager
def _process(log: Path, members: list[Member]) -> Iterator[None]:
    command = [sys.executable, "-m", "faults.fleet_gateways", *(str(m.config) for m in members)]
    with log.open("a") as out, subprocess.Popen(command, stdout=out, stderr=out) as process:
        try:
            yield
            process.terminate()
            if process.wait(_STEP_S) or "Traceback" in log.read_text():
                raise Failed(f"a process of gateways crashed: see {log}")
        finally:
            process.kill()
