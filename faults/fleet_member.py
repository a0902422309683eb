"""One gateway of a fleet, with a home and a data folder of its own.

Its home must have had exactly the calls of its jobs, and the Cloud must keep each receipt it gave.
"""

from pathlib import Path

import anyio
from anyio.to_thread import run_sync

from faults.fleet_cloud import Deployment, Failed
from onceward import Stage, edit_config
from onceward_cloud.model import Job
from onceward_conformance import VirtualHome
from onceward_plugins.cloudlink import joining, rotation
from onceward_plugins.cloudlink.wire import POWER, Enrolment

LAMP = "home/light.lamp"

_GRANT = f"""
[[grants]]
who = "cloud:admin"
capability = "{POWER}"
targets = ["{LAMP}"]
"""
_QUICK = {"handshake_retry_s": 1, "resend_s": 0.3}
_LOOK_S = 0.2


class Member:
    """Enrols one gateway, sends it jobs, and checks its home's calls against them."""

    enrolment: Enrolment

    def __init__(self, folder: Path, site: Deployment, home: VirtualHome) -> None:
        folder.mkdir()
        self.name, self.home, self.config = folder.name, home, folder / "gateway.toml"
        self.config.write_text(home.adapter_table(folder) + _GRANT)
        self.jobs = 0
        self.receipts: list[Job] = []
        self._site = site

    async def join(self) -> None:
        invitation = (await self._site.cloud.invite(self.name)).invitation
        self.enrolment = await run_sync(lambda: joining.join(self.config, invitation, control=True))
        if self._site.quick:
            edit_config(self.config, {"plugins.cloudlink": _QUICK})

    async def ready(self, offer_key: int = 1) -> None:
        """Wait until the Cloud has its lamp's state, and knows that it trusts this key."""
        cloud = self._site.cloud
        while not (
            any(each.current for each in await cloud.targets(self.name))
            and (await cloud.gateway(self.name)).offer_key == offer_key
        ):
            await anyio.sleep(_LOOK_S)

    async def rotate_key(self) -> None:
        new = (await run_sync(rotation.rotate_key, self.config)).public_key
        if new == self.enrolment.public_key:
            raise Failed(f"{self.name} kept its key")
        while (await self._site.cloud.gateway(self.name)).public_key != new:
            await anyio.sleep(_LOOK_S)

    async def switch(self) -> None:
        """One job, asked for until its receipt comes and then once more. It must act once, here."""
        self.jobs += 1
        order = {"job_id": f"job-{self.jobs}", "capability": POWER, "target": LAMP}
        asked = {**order, "arguments": {"value": bool(self.jobs % 2)}}
        job = await self._site.receipt(self.name, asked)
        if job.stage != Stage.PROVIDER_ACCEPTED:
            raise Failed(f"{self.name}: {job.stage}, {job.failure_code}")
        self.receipts.append(job)
        if await self._site.receipt(self.name, asked) != job:
            raise Failed(f"{self.name}: the Cloud has lost the receipt of {job.job_id}")
        self.check_effects()

    def check_effects(self) -> None:
        wanted = [f"light.turn_{'off' if number % 2 else 'on'}" for number in range(self.jobs)]
        if (got := [call.action for call in self.home.calls]) != wanted:
            raise Failed(f"{self.name}: after {self.jobs} jobs, its home has had {got}")

    async def check_receipts(self) -> None:
        given = list(self.receipts)
        stored = await self._site.cloud.jobs(self.name, limit=10_000)
        if lost := [job.job_id for job in given if job not in stored]:
            raise Failed(f"{self.name}: the Cloud has lost the receipt of {lost[0]}")
