"""One gateway of the fault campaign, with its machine, its home, its callers and their wires."""

import json
import random
import subprocess
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import anyio
import httpx
from anyio.abc import TaskGroup

from faults.machine import Machine, small_disk
from faults.process import GatewayProcess, until
from faults.traffic import ANNOUNCE, POWER, SATELLITES, SWITCHES, UNGRANTED, Traffic, mark_of
from faults.verdict import UNRECORDED, UNRECOVERED, UNVERIFIED, Breach, Evidence, Final, judge
from onceward.store.folder import check_whole, reading
from onceward_conformance import ReferenceCloud, VirtualHome
from onceward_conformance.home.household import Call
from onceward_conformance.kit.proxy import Proxy

ONCEWARD = str(Path(sys.executable).with_name("onceward"))
PROVIDER_TIMEOUT_S = 3

_TOKEN = "the-campaign's-admin-token"
_FIRST_HTTP_PORT = 8470
_MOST_BATCHES = 40


@dataclass(frozen=True)
class World:
    """What the households of one campaign share."""

    folder: Path
    seed: int
    batch: int
    program: Sequence[str]
    shim: Path
    broker: Any
    cloud: ReferenceCloud


@dataclass(frozen=True)
class Wires:
    """The proxies through which each of the gateway's connections can be held or cut."""

    provider: Proxy
    broker: Proxy
    http: Proxy


class Household:
    """What a fault strikes. It also gathers the evidence for the verdict."""

    def __init__(
        self,
        world: World,
        folder: Path,
        machine: Machine,
        home: VirtualHome,
        wires: Wires,
        http: httpx.AsyncClient,
        tasks: TaskGroup,
    ) -> None:
        self.world, self.machine, self.home, self.wires = world, machine, home, wires
        self.name = folder.name
        self.random = random.Random(f"{world.seed} {self.name} faults")
        self.seen = Evidence()
        self.config = folder / "gateway.toml"
        self.cloud = world.cloud.enrol()
        self.gateway = GatewayProcess(world.program, self.config, machine)
        self.traffic = Traffic(
            f"{world.seed} {self.name}", tasks, self.cloud, http, self.seen, lambda: self.gateway.up
        )
        self.on_call: Callable[[Call], Awaitable[object]] | None = None
        self.on_receipt: Callable[[], object] | None = None
        """Called in place of the next receipt's delivery to the Cloud."""
        self.until_repeat = anyio.CancelScope()
        """Cancelled by the first repeated effect, after which there is nothing left to learn."""
        home.on_call = self._called

    def configure(self, transport: str) -> None:
        folder, wires = self.config.parent, self.wires
        for entity in (*SWITCHES, *SATELLITES, UNGRANTED):
            self.home.add(entity)
        (folder / "admin.token").touch(0o600)
        (folder / "admin.token").write_text(_TOKEN)
        adapter = self.home.adapter_table(folder, transport=transport)
        tables = [
            'data_dir = "disk"',
            adapter.replace(self.home.url, f"http://127.0.0.1:{wires.provider.port}"),
            f"timeout_s = {PROVIDER_TIMEOUT_S}",
            f'[plugins.http]\nlisten = "127.0.0.1:{wires.http.upstream_port}"',
            'admin_token_file = "admin.token"\nrequests_per_s = 100000',
            self.cloud.table(
                folder,
                url=f"mqtt://127.0.0.1:{wires.broker.port}",
                expose=["home/switch.*", "home/assist_satellite.*"],
                offer_capabilities=[ANNOUNCE],
                handshake_retry_s=0.5,
                resend_s=0.5,
            ),
        ]
        for who in ("api:admin", "cloud:user-homeowner"):
            for capability, entities in ((POWER, SWITCHES), (ANNOUNCE, SATELLITES)):
                targets = json.dumps([f"home/{entity}" for entity in entities])
                tables.append(f'[[grants]]\nwho = "{who}"\ncapability = "{capability}"')
                tables.append(f"targets = {targets}")
        self.config.write_text("\n".join(tables) + "\n")

    async def load_until(self, struck: Callable[[], object]) -> bool:
        """Send batches of jobs until the fault strikes. False if it never does."""
        for _ in range(_MOST_BATCHES):
            self.traffic.start(self.world.batch)
            await until(lambda: struck() or not self.traffic.untried, 0.002)
            if struck():
                return True
        return False

    async def recover(self) -> None:
        """End every fault, and wait for the answer to each job whose caller insists on one."""
        self.on_call = self.on_receipt = None
        self.machine.repair()
        if not self.gateway.up and self.gateway.status is not None:
            self.gateway.start()
        await self.gateway.ready()
        await until(lambda: not self.traffic.unsettled or self.gateway.status is not None)
        await self.gateway.ready()

    async def wind_down(self) -> int:
        """Let the outbox drain, and stop the gateway. Returns how many receipts are set aside."""
        while True:
            link = await self.gateway.ask("cloudlink.status")
            with reading(self.machine.disk) as database:
                still_open = database.execute("SELECT count(*) FROM jobs WHERE open").get
            if not (still_open or link["pending_receipts"] or self.traffic.in_flight):
                break
            await anyio.sleep(0.1)
        await self.traffic.collect()
        await self.gateway.stop()
        return int(link["set_aside_receipts"])

    def breaches(self) -> list[Breach]:
        """Read what the dead gateway has left, and hold it against what the others saw."""
        found, export = [], self.config.with_name("audit.jsonl")
        for verb in ("export", "verify"):
            command = [ONCEWARD, "audit", verb, "-c", str(self.config), str(export)]
            result = subprocess.run(command, capture_output=True, text=True)
            if result.returncode:
                found.append(Breach(UNVERIFIED, result.stderr.strip()))
        for line in export.read_text().splitlines()[:-1] if export.exists() else ():
            self._note_audited(json.loads(line))
        with reading(self.machine.disk) as database:
            check_whole(database)
            self.seen.ledger = {job for (job,) in database.execute("SELECT id FROM jobs")}
        if "Traceback" in self.gateway.log.read_text():
            found.append(Breach(UNRECOVERED, f"{self.gateway.log} holds a traceback"))
        if len(self.home.calls) != self.seen.effects.total():
            found.append(Breach(UNRECORDED, f"{self.name} got calls that were not well formed"))
        return [*found, *judge(self.seen)]

    def _note_audited(self, entry: dict[str, Any]) -> None:
        details = entry["details"]
        if entry["kind"] == "job.attempted":
            self.seen.attempts[details["job"]] += 1
        elif entry["kind"] in ("job.finished", "job.refused"):
            self.seen.audited[details["job"]] = Final(details["stage"], f"sha256:{entry['hash']}")

    async def _called(self, call: Call) -> None:
        self.seen.effects[mark := mark_of(call)] += 1
        if self.seen.effects[mark] > 1:
            self.until_repeat.cancel()
        if self.on_call:
            await self.on_call(call)


@asynccontextmanager
async def household(world: World, number: int) -> AsyncIterator[Household]:
    folder = world.folder / f"home-{number}"
    folder.mkdir()
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        disk = stack.enter_context(small_disk(folder / "disk"))
        home = await enter(VirtualHome())
        ports = (home.port, world.broker.port, _FIRST_HTTP_PORT + number)
        wires = Wires(*[await enter(Proxy(port)) for port in ports])
        http = httpx.AsyncClient(
            base_url=f"http://127.0.0.1:{wires.http.port}",
            headers={"Authorization": f"Bearer {_TOKEN}"},
            timeout=30,
            trust_env=False,
        )
        machine = Machine(folder / "panel", disk, world.shim)
        await enter(http)
        tasks = await enter(anyio.create_task_group())
        stack.callback(tasks.cancel_scope.cancel)
        made = Household(world, folder, machine, home, wires, http, tasks)
        stack.callback(made.gateway.kill)
        made.configure("websocket" if number % 2 else "rest")
        yield made
