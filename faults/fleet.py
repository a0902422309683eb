"""The fleet campaign: many gateways on one broker, through its restart and new keys all round.

Each step ends with one job for every gateway, whose effect is counted in that gateway's home.
"""

import re
import subprocess
import sys
import time
import uuid
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AsyncExitStack, contextmanager
from pathlib import Path
from typing import Any

import anyio

from faults.member import LAMP, Failed, Member, new_login
from faults.process import until
from onceward_adapters.mqtt import BrokerSettings, PublishDenied, connect
from onceward_conformance import ReferenceCloud, VirtualHome
from onceward_plugins.cloudlink.wire.signing import Signer
from tests.support.mosquitto import Mosquitto

ACL = """\
pattern write aether/v1/gateways/%u/up/#
pattern read aether/v1/gateways/%u/down/#

user cloud
topic read aether/v1/gateways/+/up/#
topic write aether/v1/gateways/+/down/#
"""
OPEN_ACL = "pattern readwrite aether/#\n"

_STEP_S = 300
_JOBS_AT_ONCE = 40


class Fleet:
    """Takes the members through the steps, and times each one."""

    def __init__(self, broker: Any, cloud: ReferenceCloud, members: list[Member]) -> None:
        self.figures: dict[str, int] = {}
        self._broker = broker
        self._cloud = cloud
        self._members = members
        self._old_keys = cloud._terms.session_signer, cloud._terms.offer_signer
        self._new_keys = (
            cloud._terms.signer("cloud-session-2"),
            cloud._terms.signer("cloud-offer-2"),
        )

    @property
    def steps(self) -> dict[str, Callable[[], Awaitable[None]]]:
        return {
            "start": self._start,
            "one job each": self._switch_all,
            "keeping to their own topics": self._keep_to_own_topics,
            "broker restart": self._restart_broker,
            "new Cloud keys": self._rotate_cloud_keys,
            "offers under the old Cloud key": self._offer_under_old_key,
            "new gateway keys": self._rotate_gateway_keys,
        }

    async def _each(self, act: Callable[[Member], Awaitable[object]]) -> None:
        async def run(member: Member) -> None:
            await act(member)

        async with anyio.create_task_group() as tasks:
            for member in self._members:
                tasks.start_soon(run, member)

    async def _switch_all(self) -> None:
        """Gateways that share a process share its processor, so they take turns."""
        turns = anyio.Semaphore(_JOBS_AT_ONCE)

        async def switch(member: Member) -> None:
            async with turns:
                await member.switch()

        await self._each(switch)

    async def _start(self) -> None:
        await self._each(lambda member: member.cloud.ready(LAMP))
        await self._switch_all()

    async def _restart_broker(self) -> None:
        """The broker dies when half of the homes have acted, with offers and receipts in it."""
        sessions = {member: member.cloud.sessions for member in self._members}
        calls = self._effects() + len(self._members) // 2
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._switch_all)
            await until(lambda: self._effects() >= calls, 0.001)
            self.figures["jobs without a receipt when the broker died"] = sum(
                member.jobs - len(member.cloud.receipts) for member in self._members
            )
            self._broker.restart()
        await self._each(lambda member: member.cloud.ready(LAMP, after=sessions[member]))
        await self._switch_all()

    async def _rotate_cloud_keys(self) -> None:
        """Gateways learn the new keys, the Cloud changes over, and the old ones are withdrawn."""

        async def trust(member: Member, *pairs: tuple[Signer, Signer]) -> None:
            await member.reload(
                session_keys={key.key_id: key.public_key for key, _ in pairs},
                offer_keys={key.key_id: key.public_key for _, key in pairs},
            )

        async def withdraw(member: Member) -> None:
            sessions = member.cloud.sessions
            await trust(member, self._new_keys)
            await member.cloud.ready(LAMP, after=sessions)

        await self._each(lambda member: trust(member, self._old_keys, self._new_keys))
        await self._switch_all()
        self._cloud._terms.session_signer, self._cloud._terms.offer_signer = self._new_keys
        await self._switch_all()
        await self._each(withdraw)
        await self._switch_all()

    async def _offer_under_old_key(self) -> None:
        async def refused(member: Member) -> None:
            member.cloud.send(member.cloud.power(LAMP, True))
            while "AUTHENTICATION_INVALID" not in (await member.ask("cloudlink.status"))["refused"]:
                member.check_effects()
                await anyio.sleep(0.5)

        self._cloud._terms.offer_signer = self._old_keys[1]
        await self._each(refused)
        self._cloud._terms.offer_signer = self._new_keys[1]
        await self._switch_all()

    async def _rotate_gateway_keys(self) -> None:
        async def rotate(member: Member) -> None:
            sessions, (old,) = member.cloud.sessions, member.cloud._handshake.keys
            await member.reload(**member.cloud._rotate_key(member.folder))
            del member.cloud._handshake.keys[old]
            await member.cloud.ready(LAMP, after=sessions)

        await self._each(rotate)
        await self._switch_all()

    async def _keep_to_own_topics(self) -> None:
        """Each login tries its neighbour's topics, and listens to all during a round of jobs."""
        denied = heard = 0
        async with AsyncExitStack() as stack:
            links = {}
            for number, member in enumerate(self._members):
                link = await stack.enter_async_context(connect(member.login, version="5"))
                other = self._members[number - 1].root
                for topic in (other + "up/session", other + "down/session"):
                    try:
                        await link.publish(topic, b"{}")
                    except PublishDenied:
                        denied += 1
                    else:
                        raise Failed(f"{member.folder.name} could publish to {topic}")
                await link.subscribe("#", other + "#")
                links[member] = link
            await self._switch_all()
            for member, link in links.items():
                # It arrives after whatever else the broker would hand this connection.
                self._cloud._publish(last := member.root + "down/last", b"")
                while (topic := (await anext(link)).topic) != last:
                    heard += 1
                    if not topic.startswith(member.root + "down/"):
                        raise Failed(f"{member.folder.name} could read {topic}")
        self.figures["publishes under another's topics denied"] = denied
        self.figures["messages heard on #, all their own"] = heard

    def _effects(self) -> int:
        return sum(len(member.home.calls) for member in self._members)

    async def run(self, workers: list[subprocess.Popen[bytes]]) -> None:
        for name, step in self.steps.items():
            started = time.monotonic()
            with anyio.move_on_after(_STEP_S) as deadline:
                await step()
            if deadline.cancelled_caught:
                raise Failed(f"{name}: not over in {_STEP_S} s")
            took_ms = round((time.monotonic() - started) * 1000)
            self.figures[f"ms for {name}"] = took_ms
            print(f"{name} ({took_ms / 1000:.1f} s)", file=sys.stderr)
        for member in self._members:
            member.check_effects()
        self.figures |= {
            "gateways": len(self._members),
            "processes": len(workers),
            "jobs": sum(member.jobs for member in self._members),
            "effects": self._effects(),
            "sessions": sum(member.cloud.sessions for member in self._members),
            "resident MB of the gateways' processes": sum(map(_resident_kb, workers)) // 1024,
        }


async def run_fleet(folder: Path, size: int, processes: int, *, quick: bool, acl: str) -> Fleet:
    """Unless `quick`, the gateways' timers and the Cloud's limits are their defaults."""
    names = [str(uuid.UUID(int=number, version=4)) for number in range(size)]
    passwords = {name: new_login(folder / name) for name in ("cloud", *names)}
    users = {name: password.text for name, password in passwords.items()}
    settings = {"handshake_retry_s": 1} if quick else {}
    async with AsyncExitStack() as stack:
        broker = stack.enter_context(Mosquitto(folder / "broker", users=users, acl=acl))
        logins = {
            name: BrokerSettings(url=broker.url, username=name, password_file=password)
            for name, password in passwords.items()
        }
        cloud = ReferenceCloud(logins["cloud"], requests_per_minute=None if quick else 4)
        await stack.enter_async_context(cloud)
        homes = [await stack.enter_async_context(VirtualHome()) for _ in names]
        members = [
            Member(logins[name], cloud.enrol(name), home, settings)
            for name, home in zip(names, homes, strict=True)
        ]
        workers = [
            stack.enter_context(_worker(folder / f"worker-{n}.log", members[n::processes]))
            for n in range(processes)
        ]
        fleet = Fleet(broker, cloud, members)
        await fleet.run(workers)
    return fleet


@contextmanager
def _worker(log: Path, members: list[Member]) -> Iterator[subprocess.Popen[bytes]]:
    command = [sys.executable, "-m", "faults.fleet_worker", *(str(m.config) for m in members)]
    with log.open("w") as out, subprocess.Popen(command, stdout=out, stderr=out) as process:
        try:
            yield process
            process.terminate()
            if process.wait(_STEP_S) or "Traceback" in log.read_text():
                raise Failed(f"a process of gateways crashed: see {log}")
        finally:
            process.kill()


def _resident_kb(process: subprocess.Popen[bytes]) -> int:
    return int(re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[0])
