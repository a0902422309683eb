"""The routes that list, await and decide requests for consent.

Only an admin decides, or learns that another caller's request exists.
"""

from collections import defaultdict
from typing import Annotated

import anyio
from msgspec import Meta, Struct
from msgspec.structs import replace

from onceward import Consent, Host, Receipt, Refusal
from onceward_plugins.http.calls import Call
from onceward_plugins.http.errors import HttpError
from onceward_plugins.wording import Words

MAX_WAITS_PER_CALLER = 20

ConsentId = Annotated[str, Meta(max_length=64)]


class Patience(Struct, frozen=True, forbid_unknown_fields=True):
    """How long to hold the answer back while the request is `pending`."""

    wait_s: Annotated[float, Meta(ge=0, le=60)] = 0


class Decision(Struct, frozen=True, forbid_unknown_fields=True):
    """Yes or no. A no also takes back a yes that no job has used."""

    allow: bool


class ConsentList(Struct, frozen=True):
    """The open requests and the latest others, newest first."""

    consents: list[Consent]


class ConsentRoutes:
    """The handlers under `/v1/consents`."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._consents = host.consents
        self._waits: defaultdict[str, set[anyio.CancelScope]] = defaultdict(set)

    async def all(self, call: Call) -> ConsentList:
        """List requests for consent: everyone's for an admin, and otherwise the caller's own."""
        return ConsentList(await self._consents.all(None if call.role == "admin" else call.caller))

    async def one(self, call: Call, consent_id: ConsentId, query: Patience) -> Consent:
        """Read a request for consent. With `wait_s`, wait that long for its answer."""
        await self._visible(call, consent_id)
        if query.wait_s:
            await self._wait(call.caller, consent_id, query.wait_s)
        return await self._visible(call, consent_id)

    async def decide(self, call: Call, consent_id: ConsentId, body: Decision) -> Consent:
        """Allow or deny a request. A yes sends nothing: the caller must send a new job."""
        return await self._consents.decide(consent_id, allow=body.allow, by=call.caller)

    async def askers(self) -> dict[str, str]:
        """For `onceward consents list`: people's names, by caller."""
        return dict((await Words.now(self._host)).names)

    def end_waits(self) -> None:
        """Answer everyone who waits, so that they hold up no stop."""
        for waits in self._waits.values():
            for scope in waits:
                scope.cancel()

    async def _wait(self, caller: str, consent_id: str, wait_s: float) -> None:
        # Each holds one of the listener's places, which other callers need too.
        waits = self._waits[caller]
        if len(waits) >= MAX_WAITS_PER_CALLER:
            detail = f"{MAX_WAITS_PER_CALLER} of this caller's calls are waiting already."
            raise HttpError(429, "RATE_LIMITED", detail)
        with anyio.move_on_after(wait_s) as scope:
            waits.add(scope)
            try:
                await self._consents.wait(consent_id)
            finally:
                waits.remove(scope)

    async def _visible(self, call: Call, consent_id: str) -> Consent:
        found = await self._consents.get(consent_id)
        if not found or (call.role != "admin" and found.caller != call.caller):
            raise Refusal("CONSENT_NOT_FOUND", "There is no such request.")
        return found


def with_way_to_wait(receipt: Receipt) -> Receipt:
    """A receipt that, if its job has asked for consent, names the route that gives the answer."""
    if receipt.failure_code != "CONSENT_REQUIRED" or not receipt.consent:
        return receipt
    way = f"To wait: GET /v1/consents/{receipt.consent}?wait_s=30"
    return replace(receipt, detail=f"{receipt.detail} {way}")
