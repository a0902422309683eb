"""What goes on in a household beside its load: grants, consent, scripts, passes and bookings.

Each errand gives some authority, asks more of it than it allows, ends it and tries it again. It
often waits for the next fault before a step, so that faults meet every step.
"""

import json
import random
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any

import anyio

from faults.owner import SCRIPT, Owner, Stay
from faults.process import until
from faults.traffic import ANNOUNCE, ASKING, GUESTS, LENT, Job, Traffic
from faults.verdict import LAPSED, Evidence, Limit
from onceward_conformance.home.lock import Lock
from onceward_plugins.scripts.step_jobs import step_id
from tests.bookings.feeds import event, feed

_FAULTS_BETWEEN_BOOKINGS = 6
_READ_AGAIN_S = 1
# A feed with no events would count as a site's error.
_BLOCKED = event("blocked", "2020-01-01", "2020-01-02", "Blocked")


class Errands:
    def __init__(
        self, seed: str, owner: Owner, traffic: Traffic, seen: Evidence, lock: Lock, scripts: Path
    ) -> None:
        self.site: Any = None
        """The booking site, in a household that has a calendar."""
        self.lent_identity = ""
        """How a guest's page names its device."""
        self._random = random.Random(seed)
        self._owner, self._traffic, self._seen, self._lock = owner, traffic, seen, lock
        self._script = scripts / "routine.yaml"
        self._fault = anyio.Event()
        self._finishing = False
        self._running: anyio.CancelScope | None = None

    async def run(self) -> None:
        errands: list[Callable[[], Awaitable[None]]] = [self._lend, self._consent]
        errands += [self._approve, self._host, *[self._book] * bool(self.site)]
        try:
            async with anyio.create_task_group() as tasks:
                self._running = tasks.cancel_scope
                for errand in errands:
                    tasks.start_soon(self._repeat, errand)
        finally:
            self._running, self._lock.obeys = None, True

    def fault_begins(self) -> None:
        self._fault.set()
        self._fault = anyio.Event()

    async def finish(self) -> None:
        self._finishing = True
        self._fault.set()
        await until(lambda: not self._running)

    async def drop(self) -> None:
        """Leave each where it is, and empty the calendar."""
        if self._running:
            self._running.cancel()
        await until(lambda: not self._running)
        self.show()

    def show(self, *events: str) -> None:
        if self.site:
            self.site.answer = feed(_BLOCKED, *events)

    async def _repeat(self, errand: Callable[[], Awaitable[None]]) -> None:
        while not self._finishing:
            await errand()
            await self._fault.wait()
        await errand()  # Once with no fault, so that even the shortest campaign has all of it.

    async def _step(self) -> None:
        if self._random.random() < 0.5:
            await self._fault.wait()
            await anyio.sleep(self._random.uniform(0, 0.05))

    async def _lend(self) -> None:
        """Five jobs for two uses, and then a grant that is revoked with a use left."""
        texts = [self._traffic.new_name() for _ in range(5)]
        job = partial(self._traffic.announcement, LENT, "grant")
        if spent := await self._owner.grant(texts, 2):
            await self._step()
            await self._traffic.run(*map(job, texts[:3]))
            await self._step()
            await self._traffic.run(*map(job, texts[3:]))
            await self._owner.revoke(spent)
        texts = [self._traffic.new_name() for _ in range(2)]
        if revoked := await self._owner.grant(texts, 2):
            await self._traffic.run(job(texts[0]))
            await self._step()
            await self._owner.revoke(revoked)
            await self._step()
            await self._traffic.run(job(texts[1], LAPSED))

    async def _consent(self) -> None:
        """One yes, and three jobs that want it. What the others ask for is denied."""
        text = self._traffic.new_name()
        job = partial(self._traffic.announcement, ASKING, "consent", text)
        if not (consent := await self._owner.be_asked(text)):
            return
        await self._step()
        await self._owner.decide(consent, allow=True)
        await self._step()
        await self._traffic.run(*(jobs := [job(), job()]))
        await self._step()
        await self._traffic.run(last := job())
        for asked in {each.consent for each in (*jobs, last) if each.consent} - {consent}:
            await self._owner.decide(asked, allow=False)

    async def _approve(self) -> None:
        """A script of two steps. Three runs for two uses, or a revocation or edit before one."""
        texts = self._write_script()
        shown = (await self._owner.ask("GET", SCRIPT)).json()
        terms = {"snapshot_digest": shown.get("snapshot_digest") or "", "callers": ["api:admin"]}
        await self._step()
        approved = await self._owner.ask("POST", f"{SCRIPT}/approval", json=terms | {"max_uses": 2})
        if not approved.is_success:
            return
        self._seen.limits += [Limit(LAPSED, [f"home/{LENT} {text}"], 2) for text in texts]
        await self._step()
        await self._traffic.run(*(self._run(texts) for _ in range(self._random.choice((1, 3)))))
        await self._step()
        if self._random.random() < 0.5:
            await self._owner.revoke(f"{SCRIPT}/approval")
        else:
            texts = self._write_script()
        await self._step()
        await self._traffic.run(self._run(texts, LAPSED))

    def _write_script(self) -> list[str]:
        texts = [self._traffic.new_name() for _ in range(2)]
        step = {"action": "assist_satellite.announce", "target": {"entity_id": LENT}}
        steps = [{**step, "data": {"message": text}} for text in texts]
        (draft := self._script.with_suffix(".draft")).write_text(json.dumps({"sequence": steps}))
        draft.replace(self._script)
        return texts

    def _run(self, texts: list[str], barred: str | None = None) -> Job:
        """The run answers for its first step's effect. The second step is a job with no caller."""
        name = self._traffic.new_name()
        job = Job(f"api:admin/run/routine/{name}", {"run_id": name}, "script", f"{SCRIPT}/runs")
        second = step_id("routine", job.id, 1)
        self._seen.marks[second] = f"home/{LENT} {texts[1]}"
        self._seen.excused.add(second)
        return self._traffic.add(job, f"home/{LENT} {texts[0]}", barred)

    async def _host(self) -> None:
        await self._owner.tidy_lock()
        await self._step()
        if stay := await self._owner.issue():
            await self._visit(stay, "pass", partial(self._owner.end, stay.id))

    async def _book(self) -> None:
        """A stay comes into the calendar, and is then cancelled there."""
        name, now = self._traffic.new_name(), datetime.now(UTC)
        times = [f":{now + timedelta(hours=hours):%Y%m%dT%H%M%SZ}" for hours in (-1, 24)]
        booked = partial(event, name, *times, f"Reserved - {name}")

        async def read(*events: str) -> list[dict[str, Any]]:
            self.show(*events)
            await self._owner.ask("POST", "/bookings/read", data={"name": "flat"})
            return [each for each in await self._owner.passes() if name in each["name"]]

        async def cancel() -> None:
            while any(
                each["state"] != "revoked" for each in await read(booked("STATUS:CANCELLED"))
            ):
                await anyio.sleep(_READ_AGAIN_S)

        made = await read(booked())
        if made and (stay := await self._owner.show(made[0]["id"])):
            await self._visit(stay, "booking", cancel)
        else:
            await cancel()
        for _ in range(_FAULTS_BETWEEN_BOOKINGS):
            await self._fault.wait()

    async def _visit(self, stay: Stay, source: str, end: Callable[[], Awaitable[None]]) -> None:
        """The lock ignores a clear for a moment, so that there is something to warn of."""
        await self._step()
        await self._traffic.run(*(self._press(stay, source) for _ in range(2)))
        await self._owner.await_code(stay)
        await self._step()
        self._lock.obeys = False
        await end()
        await self._owner.check_ended(stay)
        self._lock.obeys = True
        await self._step()
        await self._traffic.run(self._press(stay, source, LAPSED))

    def _press(self, stay: Stay, source: str, barred: str | None = None) -> Job:
        name = self._traffic.new_name()
        body = {"secret": stay.secret, "job_id": name, "capability": ANNOUNCE}
        body |= {"target": self.lent_identity}
        job = Job(
            f"pass:{stay.id}/{name}", {**body, "arguments": {"message": name}}, source, GUESTS
        )
        return self._traffic.add(job, f"home/{LENT} {name}", barred)
