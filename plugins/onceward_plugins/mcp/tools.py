"""The three tools. They speak for the request's caller, and have no authority of their own.

`act` is one job. If that needs consent, a yes adds one more, whose id follows from the first's. So
however often a call is repeated, there is at most one effect, and the answer tells what happened.
"""

import secrets
from asyncio import Lock
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any
from weakref import WeakValueDictionary

import anyio
import msgspec

from onceward import Consent, Host, Receipt, Refusal
from onceward_plugins.http import Call, Web
from onceward_plugins.mcp import results
from onceward_plugins.mcp.descriptions import Act, GetReceipt, ListTargets
from onceward_plugins.mcp.results import Result
from onceward_plugins.mcp.settings import McpSettings

_CONSENTED = "+consented"


class Client:
    """Whoever made one request, for as long as they wait for its answer."""

    def __init__(self, call: Call) -> None:
        self.call = call
        self.has_left = False
        self.waiting = anyio.CancelScope()

    def leave(self) -> None:
        """End its wait for consent, so that no door opens after the asker has gone."""
        self.has_left = True
        self.waiting.cancel()


class Tools:
    """Runs tool calls."""

    def __init__(self, host: Host, web: Web, settings: Callable[[], McpSettings]) -> None:
        self._host = host
        self._web = web
        self._settings = settings
        self._under_way: Counter[tuple[str, str]] = Counter()
        self._using: WeakValueDictionary[str, Lock] = WeakValueDictionary()

    async def call(self, client: Client, name: str, given: Mapping[str, Any]) -> Result:
        """A mistake or a refusal is a result too, so that the model can read it."""
        try:
            if name == "list_targets":
                msgspec.convert(given, ListTargets)
                return results.targets(await self._host.allowance(client.call.caller))
            if name == "act":
                return await self._act(client, msgspec.convert(given, Act))
            if name == "get_receipt":
                return await self._get_receipt(client.call, msgspec.convert(given, GetReceipt))
            raise Refusal("NOT_SUPPORTED", "The tools are list_targets, act and get_receipt.")
        except msgspec.ValidationError as error:
            return results.refused(Refusal("INVALID_REQUEST", f"{error}."), given.get("job_id"))
        except Refusal as refusal:
            return results.refused(refusal, given.get("job_id"))

    async def _act(self, client: Client, act: Act) -> Result:
        call, job_id = client.call, act.job_id or f"mcp-{secrets.token_hex(8)}"
        try:
            receipt, is_repeat = await self._submit(call, job_id, act)
            if not (asked := _asked_by(receipt)):
                return await self._result(call, job_id, receipt, act, is_repeat=is_repeat)
            with client.waiting, anyio.move_on_after(self._settings().consent_wait_s):
                await self._host.consents.wait(asked)
            # Two calls may wait for one yes. The loser must not ask the owner again.
            async with self._using.setdefault(asked, Lock()):
                consent = await self._host.consents.get(asked)
                was_sent = await self._web.receipt(call, job_id + _CONSENTED)
                if not (was_sent or (_is_yes(consent) and not client.has_left)):
                    return results.unconsented(job_id, receipt, consent)
                receipt, is_repeat = await self._submit(call, job_id + _CONSENTED, act)
            return await self._result(call, job_id, receipt, act, is_repeat=is_repeat)
        except Refusal as refusal:
            return results.refused(refusal, job_id)

    async def _submit(self, call: Call, job_id: str, act: Act) -> tuple[Receipt, bool]:
        """A job's receipt, and whether an earlier call had made that job."""
        key = call.caller, job_id
        is_repeat = key in self._under_way
        self._under_way[key] += 1
        try:
            is_repeat |= await self._web.receipt(call, job_id) is not None
            receipt = await self._web.submit(
                call, job_id, act.capability, act.target, act.arguments
            )
        finally:
            self._under_way -= Counter([key])
        return receipt, is_repeat

    async def _result(
        self, call: Call, job_id: str, receipt: Receipt, act: Act, *, is_repeat: bool
    ) -> Result:
        instead = None
        if receipt.failure_code in results.ASKED_AMISS:
            instead = results.instead(await self._host.allowance(call.caller), act.target)
        return results.acted(job_id, receipt, is_repeat=is_repeat, instead=instead)

    async def _get_receipt(self, call: Call, asked: GetReceipt) -> Result:
        job_id = asked.job_id
        receipt = await self._web.receipt(call, job_id)
        if receipt is None:
            raise Refusal("JOB_NOT_FOUND", "You have no job with this id.")
        if consent_id := _asked_by(receipt):
            if not (consented := await self._web.receipt(call, job_id + _CONSENTED)):
                consent = await self._host.consents.get(consent_id)
                return results.read_back(results.unconsented(job_id, receipt, consent))
            receipt = consented
        return results.read_back(results.acted(job_id, receipt, is_repeat=True))


def _asked_by(receipt: Receipt) -> str | None:
    return receipt.consent if receipt.failure_code == "CONSENT_REQUIRED" else None


def _is_yes(consent: Consent | None) -> bool:
    return consent is not None and consent.state == "allowed"
