"""The measured path through the gateway, with default settings, behind the reference Cloud.

A real Cloud does not share the gateway's processor. So offers are signed before the clock starts,
and receipts are acknowledged at once and given the Cloud's full checks after it has stopped.
"""

import json
import sys
import time
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

import anyio
import msgspec

from benchmarks.load import Job, Route, Unsound
from benchmarks.peers import HOME_URL, PATIENCE_S, SWITCHES, Home
from benchmarks.processes import Meter, spawned
from onceward import Stage
from onceward_conformance import ReferenceCloud
from onceward_conformance.cloud.drafts import Draft
from onceward_plugins.cloudlink.wire.control import POWER
from onceward_plugins.cloudlink.wire.session import opening

ONCEWARD = Path(sys.executable).with_name("onceward")
TARGETS = [f"home/{switch}" for switch in SWITCHES]

_ECHOED = ("protocol_version", "gateway_id", "session_id", "session_epoch", "credential_generation")


def grant_table(targets: Sequence[str], who: str = "cloud:user-homeowner") -> str:
    return f'[[grants]]\nwho = "{who}"\ncapability = "{POWER}"\ntargets = {json.dumps(targets)}\n'


class Installation:
    """One configuration and its data folder. `more` is added to the configuration."""

    def __init__(
        self, home: Home, cloud: ReferenceCloud, folder: Path, transport: str, more: str = ""
    ) -> None:
        self.home, self.cloud = home, cloud
        self.enrolled = cloud.enrol()
        self.config, self.data = folder / "gateway.toml", folder / "data"
        (folder / "ha.token").write_text(home.token)
        self.config.write_text(
            f'[adapters.home]\ntype = "homeassistant"\nurl = "{HOME_URL}"\n'
            f'token_file = "ha.token"\ntransport = "{transport}"\n'
            f"{self.enrolled.table(folder)}{grant_table(TARGETS)}{more}"
        )

    @asynccontextmanager
    async def running(
        self, environment: Mapping[str, str] | None = None, program: Sequence[object] = (ONCEWARD,)
    ) -> AsyncIterator["Governed"]:
        """It is ready once the Cloud has its topology, and so can make an offer."""
        command, log = (*program, "run", "-c", self.config), self.config.with_suffix(".log")
        sessions, started_s = self.enrolled.sessions, time.perf_counter()
        async with spawned(command, log, environment) as meter:
            with anyio.fail_after(PATIENCE_S):
                await self.enrolled.ready(*TARGETS, after=sessions)
            yield Governed(self, meter, time.perf_counter() - started_s)


class Governed(Route):
    """The route through a running gateway: a signed offer in, a signed receipt out."""

    def __init__(self, installation: Installation, meter: Meter, start_s: float) -> None:
        super().__init__(installation.home, meter)
        self.start_s = start_s
        self._cloud, self._enrolled = installation.cloud, installation.enrolled
        self._offers: dict[str, Draft] = {}
        self._held: list[Callable[[], None]] = []
        self._unchecked: list[Callable[[], None]] = []
        self._cloud.relay = self._relay

    def prepare(self, switch: str, on: bool) -> Job:
        offer = self._enrolled.power(f"home/{switch}", on, lifetime_ms=600_000)
        self._offers[offer.job_id] = offer
        self._with_downlinks_held(lambda: self._enrolled.send(offer))
        return offer.job_id, self._held.pop()

    def verify(self, job_ids: list[str]) -> None:
        for check in self._unchecked:
            self._with_downlinks_held(check)
        self._unchecked.clear()
        self._held.clear()
        for job_id in job_ids:
            receipt = self._enrolled.receipts.get(job_id)
            if not receipt or receipt.stage is not Stage.PROVIDER_ACCEPTED:
                raise Unsound(f"a job ended as {receipt}; the Cloud refused {self._cloud.refusals}")
            self._enrolled._discard(self._offers.pop(job_id))

    def _with_downlinks_held(self, work: Callable[[], None]) -> None:
        self._cloud.relay = lambda _topic, _payload, carry: self._held.append(carry)
        try:
            work()
        finally:
            self._cloud.relay = self._relay

    def _relay(self, topic: str, payload: bytes, carry: Callable[[], None]) -> None:
        if not topic.endswith("/receipts"):
            carry()
            return
        receipt = msgspec.json.decode(payload)
        place = receipt["delivery"]
        acknowledgement = {
            **opening("durable-ack"),
            **{name: receipt[name] for name in _ECHOED},
            "acknowledged_position": place.pop("position"),
            **place,
            "receipt_id": place["batch_id"],
            "acknowledged_at_ms": receipt["sent_at_ms"],
        }
        root = topic.partition("/up/")[0]
        self._cloud._publish(f"{root}/down/ack", msgspec.json.encode(acknowledgement))
        self._unchecked.append(carry)
        self.on_reply(receipt["payload"]["job_id"])
