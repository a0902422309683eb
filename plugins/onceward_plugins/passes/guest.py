"""The guest's page and the routes that its script calls.

Fetching the page does nothing: the secret arrives only in a POST. A guest reaches what their own
pass holds, and learns nothing else of the home.
"""

from typing import Annotated, Any

from msgspec import Meta, Struct

from onceward import Receipt, Request, Stage
from onceward_plugins.http import Call, HttpError, Page
from onceward_plugins.passes.derivation import pass_of
from onceward_plugins.passes.guest_view import GuestView, guest_view
from onceward_plugins.passes.model import POWER, NamedTarget, Pass, caller_of
from onceward_plugins.passes.orders import TargetName
from onceward_plugins.passes.parts import Parts

_MAX_BODY_BYTES = 1024
_MAX_JOB_BYTES = 8192

# A receipt's own detail is written for the owner, and may name what the guest has no part in.
_ABOUT_VALUES = ("ARGUMENT_DENIED", "INVALID_ARGUMENTS")
_REFUSALS = {
    "CONSENT_REQUIRED": "Your host must agree first.",
    "GRANT_NOT_STARTED": "Your pass has not started yet.",
    "GRANT_OUTSIDE_HOURS": "It is outside your hours.",
    "PROVIDER_UNAVAILABLE": "The home is not connected.",
    "RATE_LIMITED": "Too many presses. Wait a minute.",
    "TARGET_UNAVAILABLE": "It is offline.",
}

ShortId = Annotated[str, Meta(pattern=r"^[A-Za-z0-9_-]{8,64}(?!\n)$")]


class Visit(Struct, frozen=True, forbid_unknown_fields=True):
    """What the guest's page sends to prove that it has the link."""

    secret: Annotated[str, Meta(max_length=200)]


class Press(Visit, frozen=True):
    """A tap on On or Off."""

    press_id: ShortId
    """The same id is the same job, however often it is sent."""
    switch: Annotated[int, Meta(ge=0, le=1000)]
    """Its place in the list of switches, from 0."""
    on: bool


class GuestJob(Visit, frozen=True):
    """One use of a control. The same `job_id` is the same job, however often it is sent."""

    job_id: ShortId
    capability: TargetName
    target: TargetName
    arguments: dict[str, Any] = {}


class Waiting(Visit, frozen=True):
    """Names a request for consent that one of the pass's jobs made."""

    consent: Annotated[str, Meta(max_length=64)]


class PressAnswer(Struct, frozen=True):
    stage: Stage
    failure_code: str | None


class JobAnswer(PressAnswer, frozen=True):
    detail: str
    consent: str | None


class HostsAnswer(Struct, frozen=True):
    state: str


class GuestPage:
    """The handlers that anyone may reach, and that only a link's secret gets past."""

    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._host = parts.host

    def register(self) -> None:
        web = self._parts.web
        web.add_page("GET", "/guest", self.page, roles="anyone", guest=True)
        for path, handler, limit in (
            ("/guest/pass", self.visit, _MAX_BODY_BYTES),
            ("/guest/presses", self.press, _MAX_BODY_BYTES),
            ("/guest/jobs", self.send, _MAX_JOB_BYTES),
            ("/guest/consent", self.consent, _MAX_BODY_BYTES),
        ):
            web.add_route("POST", path, handler, roles="anyone", guest=True, max_body_bytes=limit)

    async def page(self) -> Page:
        return Page("passes/guest.html")

    async def visit(self, call: Call, body: Visit) -> GuestView:
        """Show a guest their pass. The secret is the fragment of its link."""
        each = await self._admit(call, body.secret)
        return await guest_view(self._host, self._parts.locks, each)

    async def press(self, call: Call, body: Press) -> PressAnswer:
        """Switch one of a pass's targets, as a job of that pass."""
        each = await self._admit(call, body.secret)
        if body.switch >= len(each.switches):
            raise HttpError(404, "TARGET_NOT_FOUND", "This pass has no such switch.")
        named = each.switches[body.switch]
        receipt = await self._submit(each, body.press_id, POWER, named, {"value": body.on})
        return PressAnswer(receipt.stage, receipt.failure_code)

    async def send(self, call: Call, body: GuestJob) -> JobAnswer:
        """Use anything that a pass holds, as a job of that pass."""
        each = await self._admit(call, body.secret)
        named = next((one for one in each.targets if one.identity == body.target), None)
        if named is None or not each.holds(body.capability, named):
            raise HttpError(404, "TARGET_NOT_FOUND", "This is not part of your pass.")
        receipt = await self._submit(each, body.job_id, body.capability, named, body.arguments)
        code = receipt.failure_code
        detail = _REFUSALS.get(code, "Please ask your host.") if code else ""
        if code in _ABOUT_VALUES:
            detail = receipt.detail.replace("This caller may", "You may")
        return JobAnswer(receipt.stage, code, detail, receipt.consent)

    async def consent(self, call: Call, body: Waiting) -> HostsAnswer:
        """Say whether the host has answered one of this pass's own requests."""
        each = await self._admit(call, body.secret)
        found = await self._host.consents.get(body.consent)
        if found is None or found.caller != each.caller:
            raise HttpError(404, "CONSENT_NOT_FOUND", "This pass has made no such request.")
        return HostsAnswer(found.state)

    async def _submit(
        self, each: Pass, own_id: str, capability: str, named: NamedTarget, given: dict[str, Any]
    ) -> Receipt:
        return await self._parts.source.submit(
            Request(
                job_id=f"{each.caller}/{own_id}",
                caller=each.caller,
                capability=capability,
                target=named.identity,
                arguments=given,
                expires_at_ms=each.ends_at_ms,
            )
        )

    async def _admit(self, call: Call, secret: str) -> Pass:
        pass_id = pass_of(self._host.digest, secret)
        if pass_id is None:
            raise call.wrong_guess("This link is not complete. Ask your host to send it again.")
        each = await self._host.read(lambda tx: self._parts.passes.find(tx, pass_id))
        if each is None or each.is_over(self._host.clock.now_ms()):
            self._host.audit_refusal("PASS_ENDED", caller=caller_of(pass_id))
            raise HttpError(403, "PASS_ENDED", "This pass has ended. Ask your host for a new one.")
        return each
