"""One gateway of the fault campaign, with its machine, its home, its callers and their wires."""

import json
import random
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import anyio
import httpx
from anyio.abc import TaskGroup

from faults.configuration import LOCK, PROVIDER_TIMEOUT_S, TOKEN, Configuration, at_home
from faults.devices import BROKER_PASSWORD, DEVICE_KEY, Devices, devices
from faults.errands import Errands
from faults.launch import Launcher
from faults.machine import Machine, small_disk
from faults.owner import Owner
from faults.poster import Poster
from faults.process import GatewayProcess, until
from faults.records import Records
from faults.traffic import ANNOUNCE, LENT, OTHERS, SATELLITES, SWITCHES, Traffic, mark_of
from faults.verdict import UNRECOVERED, Breach, Evidence, judge, lock_mark
from onceward_conformance import ReferenceCloud, VirtualHome
from onceward_conformance.home.household import Call
from onceward_conformance.kit.proxy import Proxy
from tests.bookings import site as booking
from tests.support import inbox as notices

_MOST_BATCHES = 40


@dataclass(frozen=True)
class World:
    """What the households of one campaign share."""

    folder: Path
    seed: int
    first_port: int
    launcher: Launcher
    shim: Path
    broker: Any
    cloud: ReferenceCloud


@dataclass(frozen=True)
class Wires:
    """The proxies through which each of the gateway's connections can be held or cut."""

    provider: Proxy
    broker: Proxy
    http: Proxy
    plugs: Proxy
    porch: Proxy


class Household:
    """What a fault strikes. It also gathers the evidence for the verdict."""

    def __init__(
        self,
        world: World,
        machine: Machine,
        home: VirtualHome,
        devices: Devices,
        inbox: Any,
        wires: Wires,
        http: httpx.AsyncClient,
        poster: Poster,
        tasks: TaskGroup,
    ) -> None:
        self.world, self.machine, self.home, self.wires = world, machine, home, wires
        self.devices, self.inbox, self.tasks = devices, inbox, tasks
        self.folder = folder = machine.disk.parent
        self.name = folder.name
        seed = f"{world.seed} {self.name}"
        self.random = random.Random(f"{seed} faults")
        self.seen = seen = Evidence()
        self.config = Configuration(
            folder / "gateway.toml", wires.plugs.port, wires.porch.port, wires.http.upstream_port
        )
        self.cloud = world.cloud.enrol()
        self.gateway = gateway = GatewayProcess(world.launcher, self.config.path, machine)
        self.traffic = Traffic(seed, tasks, self.cloud, poster, seen, lambda: gateway.up)
        self.records = Records(gateway, machine.disk, seen)
        self.owner = Owner(gateway, http, self.traffic, self.records, home.lock, seen)
        self.errands = Errands(
            f"{seed} errands", self.owner, self.traffic, seen, home.lock, folder / "scripts"
        )
        self.batch = 0
        """How many jobs a fault starts at a time."""
        self.uplinks = bytearray()
        """All that the gateway has sent to the Cloud."""
        self.on_call: Callable[[Call], Awaitable[object]] | None = None
        self.on_receipt: Callable[[], object] | None = None
        """Called in place of the next receipt's delivery to the Cloud."""
        self.until_repeat = anyio.CancelScope()
        """Cancelled by the first repeated effect, after which there is nothing left to learn."""
        home.on_call = self._called

    def configure(self, transport: str, site: Any) -> None:
        folder, wires, home = self.folder, self.wires, self.home
        ids = {entity: home.add(entity) for entity in (*SWITCHES, *SATELLITES, *OTHERS)}
        self.errands.lent_identity, self.errands.site = f"home/#{ids[LENT]}", site
        adapter = home.adapter_table(folder, transport=transport)
        self.config.tables += [
            adapter.replace(home.url, f"http://127.0.0.1:{wires.provider.port}"),
            f"timeout_s = {PROVIDER_TIMEOUT_S}",
            self.cloud.table(
                folder,
                url=f"mqtt://127.0.0.1:{wires.broker.port}",
                expose=["home/switch.relay_*", "home/assist_satellite.room_*"],
                offer_capabilities=[ANNOUNCE],
                handshake_retry_s=0.5,
                resend_s=0.5,
            ),
            self.inbox.table(folder) + "poll_s = 3",
        ]
        if site:
            self.errands.show()
            self.config.write_secret("flat.url", site.url)
            self.config.tables.append(
                '[plugins.bookings.calendars.flat]\nurl_file = "flat.url"\n'
                f"targets = {at_home(LENT)}\nlocks = {at_home(LOCK)}"
            )
        self.config.write_first()
        self.records.secrets |= {
            home.token: "Home Assistant's token",
            TOKEN: "the admin token",
            BROKER_PASSWORD: "the broker's password",
            DEVICE_KEY: "the ESPHome key",
            (folder / "gateway.key").read_text().strip(): "the gateway's Cloud key",
            booking.SECRET: "the feed's address",
            notices.SECRET: "the notices' address",
        }

    async def move_in(self) -> None:
        await self.recover()
        await self.cloud.ready(*at_home(SATELLITES[0]))
        issued = await self.gateway.ask("tokens.issue", name="sitter")
        self.records.secrets[issued["token"]] = "a caller's token"
        self.tasks.start_soon(self.errands.run)

    async def load_until(self, struck: Callable[[], object]) -> bool:
        """Send batches of jobs until the fault strikes. False if it never does."""
        for _ in range(_MOST_BATCHES):
            self.traffic.start(self.batch)
            await until(lambda: struck() or not self.traffic.untried, 0.005)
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
        await self.owner.check_lock()
        self.records.search_latest_commits()

    async def wind_down(self) -> None:
        """Finish the errands, let the outbox drain, and stop the gateway."""
        await self.errands.finish()
        await self.owner.check_lock()
        while True:
            link = await self.gateway.ask("cloudlink.status")
            is_busy = self.records.count("jobs WHERE open") or self.traffic.in_flight
            # After a restore, a second receipt for one job is set aside, but only slowly.
            is_owing = link["pending_receipts"] and self.traffic.owed_to_cloud(
                self.records.ledger()
            )
            if not (is_busy or is_owing):
                break
            await anyio.sleep(0.1)
        await self.traffic.collect()
        await self.records.search("the metrics", (await self.owner.ask("GET", "/metrics")).content)
        await self.gateway.stop()

    async def breaches(self) -> list[Breach]:
        """Read what the dead gateway has left, and hold it against what the others saw."""
        records, log = self.records, self.gateway.log
        await records.read_audit()
        records.check_pages()
        self.seen.ledger = records.ledger()
        self.seen.effects.update(self.devices.effects())
        await records.search_folder()
        await records.search("the log", log.read_bytes())
        await records.search("a notice", json.dumps(self.inbox.taken).encode())
        await records.search("a receipt", bytes(self.traffic.answers))
        await records.search("a message to the Cloud", bytes(self.uplinks))
        if "Traceback" in log.read_text():
            records.breaches.add(Breach(UNRECOVERED, f"{log} holds a traceback"))
        return [*records.breaches, *judge(self.seen)]

    async def _called(self, call: Call) -> None:
        if call.action.startswith("zwave_js."):
            self.seen.lock_calls[lock_mark(call.action, call.data)] += 1
            if code := call.data.get("usercode"):
                self.records.secrets[code] = "a door code"
            return
        self.seen.effects[mark := mark_of(call)] += 1
        if self.seen.effects[mark] > 1 and call.entity_id in SATELLITES:
            self.until_repeat.cancel()
        if self.on_call:
            await self.on_call(call)


@asynccontextmanager
async def household(world: World, number: int) -> AsyncIterator[Household]:
    folder = world.folder / f"home-{world.seed}.{number}"
    folder.mkdir()
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        machine = Machine(
            folder / "panel", stack.enter_context(small_disk(folder / "disk")), world.shim
        )
        home, others = await enter(VirtualHome()), await enter(devices(folder))
        inbox = stack.enter_context(notices.Inbox())
        # Each start parses the feed in a new process, which costs more than the start itself.
        site = None if number % 4 else stack.enter_context(booking.booking_site())
        ports = (home.port, world.broker.port, world.first_port + number)
        wires = Wires(
            *[await enter(Proxy(p)) for p in (*ports, others.broker.port, others.porch.port)]
        )
        http = httpx.AsyncClient(
            base_url=f"http://127.0.0.1:{wires.http.port}",
            headers={"Authorization": f"Bearer {TOKEN}"},
            timeout=30,
            trust_env=False,
        )
        await enter(http)
        poster = await enter(aclosing(Poster(wires.http.port, TOKEN)))
        tasks = await enter(anyio.create_task_group())
        stack.callback(tasks.cancel_scope.cancel)
        made = Household(world, machine, home, others, inbox, wires, http, poster, tasks)
        stack.callback(made.gateway.kill)
        made.configure("websocket" if number % 2 else "rest", site)
        yield made
