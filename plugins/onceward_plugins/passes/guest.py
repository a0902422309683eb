"""The guest's page and the two routes that its script calls.

Fetching the page does nothing: the secret arrives only in a POST. A guest learns the titles and
states of the pass's own targets, and nothing else of the home.
"""

from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct

from onceward import Request, Stage
from onceward_plugins.http import Call, HttpError, Page
from onceward_plugins.passes.derivation import pass_of
from onceward_plugins.passes.locks import title_of
from onceward_plugins.passes.model import POWER, NamedTarget, Pass, caller_of
from onceward_plugins.passes.parts import Parts

_MAX_BODY_BYTES = 1024


class Visit(Struct, frozen=True, forbid_unknown_fields=True):
    """What the guest's page sends to prove that it has the link."""

    secret: Annotated[str, Meta(max_length=200)]


class Press(Visit, frozen=True):
    """A tap on On or Off."""

    press_id: Annotated[str, Meta(pattern=r"^[A-Za-z0-9_-]{8,64}(?!\n)$")]
    """The same id is the same job, however often it is sent."""
    switch: Annotated[int, Meta(ge=0, le=1000)]
    """Its place in the list of switches, from 0."""
    on: bool


class Switch(Struct, frozen=True):
    title: str
    available: bool
    on: bool | None
    """As last observed. It is no part of a receipt."""


class GuestView(Struct, frozen=True, kw_only=True):
    """All that a guest is told about their pass."""

    name: str
    usable: bool
    notice: str
    has_code: bool
    switches: list[Switch]


class PressAnswer(Struct, frozen=True):
    stage: Stage
    failure_code: str | None


class GuestPage:
    """The handlers that anyone may reach, and that only a link's secret gets past."""

    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._host = parts.host

    def register(self) -> None:
        web = self._parts.web
        web.add_page("GET", "/guest", self.page, roles="anyone", guest=True)
        for path, handler in (("/guest/pass", self.visit), ("/guest/presses", self.press)):
            web.add_route(
                "POST", path, handler, roles="anyone", guest=True, max_body_bytes=_MAX_BODY_BYTES
            )

    async def page(self) -> Page:
        return Page("passes/guest.html")

    async def visit(self, call: Call, body: Visit) -> GuestView:
        """Show a guest their pass. The secret is the fragment of its link."""
        each = await self._admit(call, body.secret)
        clock = self._host.clock
        standing = each.standing(clock.now_ms())
        usable = standing == "active" and not clock.in_doubt
        if usable:
            notice = f"Your pass works until {self._when(each.ends_at_ms)}."
        elif standing == "upcoming" and not clock.in_doubt:
            notice = f"Your pass starts on {self._when(each.starts_at_ms)}."
        else:
            notice = "Your pass is paused. Please ask your host."
        return GuestView(
            name=each.name,
            usable=usable,
            notice=notice,
            has_code=bool(each.codes),
            # Whether a light is on tells who is home, so it is shown only during the stay.
            switches=[self._switch(target, observed=usable) for target in each.targets],
        )

    async def press(self, call: Call, body: Press) -> PressAnswer:
        """Switch one of a pass's targets, as a job of that pass."""
        each = await self._admit(call, body.secret)
        if body.switch >= len(each.targets):
            raise HttpError(404, "TARGET_NOT_FOUND", "This pass has no such switch.")
        receipt = await self._parts.source.submit(
            Request(
                job_id=f"{each.caller}/{body.press_id}",
                caller=each.caller,
                capability=POWER,
                target=each.targets[body.switch].identity,
                arguments={"value": body.on},
                expires_at_ms=each.ends_at_ms,
            )
        )
        return PressAnswer(receipt.stage, receipt.failure_code)

    async def _admit(self, call: Call, secret: str) -> Pass:
        pass_id = pass_of(self._host.digest, secret)
        if pass_id is None:
            raise call.wrong_guess("This link is not complete. Ask your host to send it again.")
        each = await self._host.read(lambda tx: self._parts.passes.find(tx, pass_id))
        if each is None or each.is_over(self._host.clock.now_ms()):
            self._host.audit_refusal("PASS_ENDED", caller=caller_of(pass_id))
            raise HttpError(403, "PASS_ENDED", "This pass has ended. Ask your host for a new one.")
        return each

    def _switch(self, named: NamedTarget, *, observed: bool) -> Switch:
        title, found = title_of(self._host, named), self._host.find_target(named.identity)
        if not (observed and found and found.provider.ready):
            return Switch(title, False, None)
        seen = found.provider.observation(found.target)
        if seen is None:
            return Switch(title, True, None)
        return Switch(title, seen.available, {"on": True, "off": False}.get(seen.state or ""))

    def _when(self, at_ms: int) -> str:
        moment = datetime.fromtimestamp(at_ms / 1000, self._host.time_zone)
        return f"{moment:%A} {moment.day} {moment:%B} at {moment:%H:%M %Z}"
