"""The owner of one gateway, who gives and takes back authority, and keeps an eye on the lock.

The owner asks until there is an answer. Authority counts as revoked only once the gateway says so.
"""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import anyio
import httpx

from faults.configuration import ADMIN, LOCK, at_home
from faults.process import Crashed, GatewayProcess, until
from faults.records import Records
from faults.traffic import ANNOUNCE, ASKING, LENT, Traffic
from faults.verdict import FORBIDDEN, LAPSED, REUSED, UNWARNED, Breach, Evidence, Limit
from onceward import OncewardError
from onceward_conformance.home.lock import Lock

SCRIPT = "/v1/scripts/routine"

_LOOK_S = 0.2
_SET_WITHIN_S = 5
_WARN_WITHIN_S = 20
"""After a loss of data, the gateway must first read the lock."""


@dataclass(frozen=True)
class Stay:
    """A pass, as its guest knows it."""

    id: str
    secret: str
    code: str


class Owner:
    def __init__(
        self,
        gateway: GatewayProcess,
        http: httpx.AsyncClient,
        traffic: Traffic,
        records: Records,
        lock: Lock,
        seen: Evidence,
    ) -> None:
        self.warnings = 0
        """How often a code that should be gone was found in the lock, and warned of."""
        self._gateway, self._http, self._traffic = gateway, http, traffic
        self._records, self._lock, self._seen = records, lock, seen
        self._codes: dict[str, str] = {}
        self._ended: set[str] = set()

    async def ask(self, method: str, route: str, **options: Any) -> httpx.Response:
        while True:
            await until(lambda: self._gateway.up, 0.05)
            with suppress(httpx.TransportError):
                answer = await self._http.request(method, route, **options)
                if answer.status_code == 500:
                    raise Crashed(f"{method} {route} got 500: {answer.text}")
                if answer.status_code != 503:
                    return answer
            await anyio.sleep(_LOOK_S)

    async def grant(self, texts: list[str], most: int) -> str | None:
        """Let the admin announce so many of these texts. Returns the grant's route."""
        (target,) = at_home(LENT)
        self._seen.limits.append(Limit(LAPSED, [f"{target} {text}" for text in texts], most))
        body = {"who": ADMIN, "capability": ANNOUNCE, "targets": [target], "name": texts[0]}
        terms = {"arguments": {"message": texts}, "max_uses": most}
        made = await self.ask("POST", "/v1/grants", json=body | terms)
        return f"/v1/grants/console:{texts[0]}" if made.is_success else None

    async def revoke(self, route: str) -> None:
        answer = await self.ask("DELETE", route)
        if not (answer.is_success or answer.status_code == 404):
            raise Crashed(f"DELETE {route} got {answer.status_code}: {answer.text}")

    async def be_asked(self, text: str) -> str | None:
        """Have a job ask for consent. It gets one yes at most, and returns the request."""
        self._seen.limits.append(Limit(REUSED, [f"home/{ASKING} {text}"], 1))
        await self._traffic.run(
            job := self._traffic.announcement(ASKING, "consent", text, FORBIDDEN)
        )
        return job.consent

    async def decide(self, consent: str, *, allow: bool) -> None:
        await self.ask("POST", f"/v1/consents/{consent}/decision", json={"allow": allow})

    async def issue(self) -> Stay | None:
        """A pass with a door code. There is none while the clock is wrong or the lock is full."""
        name, ends_at = self._traffic.new_name(), datetime.now(UTC) + timedelta(hours=2)
        body = {"name": name, "request_id": name, "ends_at": f"{ends_at:%Y-%m-%dT%H:%M:%SZ}"}
        holds = {"grants": [{"targets": at_home(LENT), "capability": ANNOUNCE}]}
        made = await self.ask("POST", "/v1/passes", json=body | holds | {"locks": at_home(LOCK)})
        return await self.show(made.json()["id"]) if made.is_success else None

    async def show(self, pass_id: str) -> Stay | None:
        answer = await self.ask("POST", f"/v1/passes/{pass_id}/showing", json={})
        if not answer.is_success:
            await self.end(pass_id)
            return None
        stay = Stay(pass_id, answer.json()["link"].partition("#")[2], answer.json()["code"])
        self._codes[pass_id] = stay.code
        self._records.secrets[stay.secret.removeprefix(pass_id)] = "a guest's link"
        self._records.secrets[stay.code] = "a door code"
        return stay

    async def await_code(self, stay: Stay) -> None:
        with anyio.move_on_after(_SET_WITHIN_S):
            await until(lambda: stay.code in self._lock.codes.values(), 0.05)

    async def passes(self) -> list[dict[str, Any]]:
        return list((await self.ask("GET", "/v1/passes")).json()["passes"])

    async def end(self, pass_id: str) -> None:
        answer = await self.ask("POST", f"/v1/passes/{pass_id}/revocation", json={})
        if not answer.is_success:
            raise Crashed(f"revoking {pass_id} got {answer.status_code}: {answer.text}")
        self._ended.add(pass_id)

    async def revoke_everything(self) -> None:
        """What the manual asks for before `onceward confirm`, at its simplest."""
        await self.revoke(f"{SCRIPT}/approval")
        for each in await self.passes():
            if each["state"] != "revoked":
                await self.end(each["id"])
        for ended in (False, True):
            listed = await self.ask("GET", "/v1/grants", params={"ended": ended})
            for each in listed.json()["grants"]:
                if each["id"].startswith("console:") and each["state"] != "revoked":
                    await self.revoke(f"/v1/grants/{each['id']}")

    async def tidy_lock(self) -> None:
        """Do what the warnings advise."""
        listed = (await self.ask("GET", "/v1/passes")).json()
        for each in listed["passes"]:
            if any(code["may_still_work"] and code["can_retry"] for code in each["codes"]):
                await self.ask("POST", f"/v1/passes/{each['id']}/retry", json={})
        for lock in listed["locks"]:
            for slot in (slot["slot"] for slot in lock["slots"] if slot["state"] == "stray"):
                await self.ask(
                    "POST", "/v1/slot-clearings", json={"lock": lock["lock"], "slot": slot}
                )

    async def check_ended(self, stay: Stay) -> None:
        """From the moment that its pass is revoked, a code is gone or warned of."""
        self._ended.add(stay.id)
        slots = {slot: code for slot, code in self._lock.codes.items() if code == stay.code}
        for slot in await self._unwarned(slots):
            self._records.breaches.add(Breach(UNWARNED, f"slot {slot}, of the pass {stay.id}"))

    async def check_lock(self) -> None:
        """Each code in the lock is that of a pass that is on, or is soon warned of."""
        deadline, slots = anyio.current_time() + _WARN_WITHIN_S, dict(self._lock.codes)
        while slots:
            ended = set(self._ended)
            for each in await self.passes():
                slot = each["codes"][0]["slot"] if each["codes"] else None
                is_own = self._codes.get(each["id"]) in (None, slots.get(slot or 0))
                if each["state"] == "active" and each["id"] not in ended and is_own:
                    slots.pop(slot or 0, None)
            slots = await self._unwarned(slots)
            if slots and anyio.current_time() > deadline:
                self._records.breaches.add(Breach(UNWARNED, f"slots {list(slots)}, for a while"))
                return
            await anyio.sleep(_LOOK_S * bool(slots))

    async def _unwarned(self, slots: dict[int, str]) -> dict[int, str]:
        """Those of these codes that stayed in the lock while the findings said nothing of them."""
        while slots:
            try:
                findings = await self._gateway.ask("findings", probe=False)
            except OncewardError:
                await anyio.sleep(_LOOK_S)
                continue
            said = " ".join(f["detail"] for f in findings if "may still work" in f["detail"])
            warned = {int(slot) for slot in re.findall(r"slot (\d+)", said)}
            left = {
                slot: code for slot, code in slots.items() if self._lock.codes.get(slot) == code
            }
            self.warnings += len(left.keys() & warned)
            return {slot: code for slot, code in left.items() if slot not in warned}
        return {}
