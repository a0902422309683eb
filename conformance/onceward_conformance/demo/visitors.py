"""Who comes to the demo's home: a guest with a pass, and a cleaner who needs consent.

Both use only the gateway's HTTP API, so what the console shows of them really happened.
"""

import uuid
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

import anyio
import httpx

from onceward import OncewardError
from onceward_conformance.demo.furnishing import BLIND, DIMMER, HEATING
from onceward_conformance.demo.running import LAMP, LOCK, RunningDemo

_CODE_WAIT_S = 20
_UNLOCK = {"capability": "lock.state.set.v1", "target": LOCK, "arguments": {"locked": False}}


async def receive_guest(demo: RunningDemo, owner: httpx.AsyncClient) -> str:
    """Issue a pass and use its door code, so that the timeline has a stay to tell. Its link."""
    order = {
        "name": "Weekend guest",
        "ends_at": (datetime.now(UTC) + timedelta(days=2)).isoformat(" ", "minutes"),
        "grants": [
            {"targets": [LAMP, DIMMER, BLIND]},
            {
                "targets": [HEATING],
                "capability": "climate.temperature.set.v1",
                "arguments": {"celsius": {"min": 17, "max": 22}},
            },
            {"targets": [LOCK], "capability": _UNLOCK["capability"], "ask": True},
        ],
        "locks": [LOCK],
    }
    issued = (await owner.post("/v1/passes", json=order)).raise_for_status().json()
    lock = LOCK.partition("/")[2]
    with anyio.move_on_after(_CODE_WAIT_S):
        while True:
            (code,) = (await owner.get(f"/v1/passes/{issued['id']}")).json()["codes"]
            if code["state"] == "set":
                demo.home.press_keypad(code["slot"], lock)
                demo.home.set_state(lock, "locked")
                return str(issued["link"])
            await anyio.sleep(0.1)
    raise OncewardError(f"The guest's door code was not set in {_CODE_WAIT_S} s.")


async def try_the_door(cleaner: httpx.AsyncClient) -> Any:
    """The receipt of one new job to unlock it."""
    answer = await cleaner.post("/v1/jobs", json={"job_id": str(uuid.uuid4()), **_UNLOCK})
    return answer.raise_for_status().json()


async def wait_at_the_door(cleaner: httpx.AsyncClient, receipt: Any) -> str:
    """Do as any caller does after `CONSENT_REQUIRED`, until the owner answers. What came of it."""
    while receipt["failure_code"] == "CONSENT_REQUIRED":
        state = "pending"
        # A change under Settings restarts the gateway. Asking how a request stands is no effect.
        with suppress(httpx.TransportError):
            answer = await cleaner.get(f"/v1/consents/{receipt['consent']}?wait_s=30")
            state = answer.raise_for_status().json()["state"]
        if state == "denied":
            return "You said no, so the cleaner sent nothing more."
        if state == "pending":
            await anyio.sleep(1)
        else:
            receipt = await try_the_door(cleaner)
    return f"The cleaner tried the door again: {receipt['failure_code'] or receipt['stage']}."
