"""The console's pages for passes.

A new code is shown once, to whoever made its pass.
"""

from collections import deque
from datetime import datetime, timedelta
from secrets import token_hex

from msgspec import Struct

from onceward import Refusal, Stage
from onceward_plugins.http import Call, Page, Redirect
from onceward_plugins.passes.orders import Extension, Order
from onceward_plugins.passes.parts import Parts
from onceward_plugins.passes.routes import Dismissal, PassId, Routes, SlotClearing
from onceward_plugins.passes.switches import switches
from onceward_plugins.passes.views import view

_RECENT = 20


class Choice(Struct, frozen=True, order=True):
    """A target that the form for a new pass offers."""

    area: str
    title: str
    target: str
    caution: str


class Listing(Struct, frozen=True):
    """The list page's query. Without `all`, only recent passes of those that are over show."""

    all: bool = False


class Pages:
    def __init__(self, parts: Parts, routes: Routes) -> None:
        self._parts = parts
        self._routes = routes
        self._host = parts.host
        self._unshown: deque[tuple[str, str]] = deque(maxlen=50)
        """The maker and id of each new pass whose code is still to be shown."""

    def register(self) -> None:
        add = self._parts.web.add_page
        add("GET", "/passes", self.listing, roles=("admin", "viewer"))
        add("GET", "/passes/new", self.blank, roles=("admin",))
        add("GET", "/passes/{pass_id}", self.one, roles=("admin", "viewer"))
        add("POST", "/passes", self.create, roles=("admin",))
        add("POST", "/passes/clear-slot", self.clear_slot, roles=("admin",))
        add("POST", "/passes/{pass_id}/extend", self.extend, roles=("admin",))
        add("POST", "/passes/{pass_id}/revoke", self.revoke, roles=("admin",))
        add("POST", "/passes/{pass_id}/retry", self.retry, roles=("admin",))
        add("POST", "/passes/{pass_id}/dismiss", self.dismiss, roles=("admin",))
        add("POST", "/passes/{pass_id}/erase", self.erase, roles=("admin",))
        self._parts.web.add_navigation("Passes", "/passes", order=40)

    async def listing(self, query: Listing) -> Page:
        found = await self._routes.list_passes()
        current = [each for each in found.passes if each.may_still_work or not each.is_over]
        past = [each for each in found.passes if each.is_over and not each.may_still_work]
        return Page(
            "passes/list.html",
            current=sorted(current, key=lambda each: (not each.may_still_work, each.starts_at_ms)),
            past=past if query.all else past[:_RECENT],
            past_count=len(past),
            locks=found.locks,
        )

    async def blank(self) -> Page:
        choices = sorted(
            Choice(
                each.target.area.title if each.target.area else "",
                each.target.title,
                each.name,
                each.target.caution or "",
            )
            for each in switches(self._host)
        )
        ends_at = self._local(self._host.clock.now_ms()) + timedelta(days=2)
        return Page(
            "passes/new.html",
            choices=choices,
            locks=await self._parts.lock_views(),
            ends_at=f"{ends_at:%Y-%m-%d}T12:00",
            zone=str(self._host.time_zone),
            request_id=token_hex(16),
            link_warning=self._parts.link_warning,
        )

    async def one(self, call: Call, pass_id: PassId) -> Page:
        parts = self._parts
        each = await parts.get(pass_id)
        seen, code = view(self._host, self._parts.locks, each), None
        is_admin = call.role == "admin"  # A viewer's credential can speak for the same caller.
        if is_admin and call.request.method == "GET" and (call.caller, pass_id) in self._unshown:
            self._unshown.remove((call.caller, pass_id))
            code = parts.codes.digits(each)
        return Page(
            "passes/pass.html",
            each=seen,
            code=code,
            link=parts.link(each) if is_admin and not seen.is_over else None,
            link_warning=parts.link_warning,
            ends_at=f"{self._local(each.ends_at_ms):%Y-%m-%dT%H:%M}",
            zone=str(self._host.time_zone),
        )

    async def create(self, call: Call, form: Order) -> Redirect:
        # By redirecting, neither a reload nor a double click loses the code or doubles the pass.
        parts = self._parts
        each, is_new = await parts.issuer.create(form, parts.settings().code_length, call.caller)
        if is_new and each.codes:
            self._unshown.append((call.caller, each.id))
        return Redirect(f"/passes/{each.id}", "Pass created.")

    async def extend(self, call: Call, pass_id: PassId, form: Extension) -> Redirect:
        await self._parts.issuer.extend(pass_id, form.ends_at, call.caller)
        return Redirect(f"/passes/{pass_id}", "The end has been moved.")

    async def revoke(self, call: Call, pass_id: PassId) -> Redirect:
        await self._parts.issuer.revoke(pass_id, call.caller)
        return Redirect(f"/passes/{pass_id}", "Pass revoked. Its link no longer works.")

    async def retry(self, call: Call, pass_id: PassId) -> Redirect:
        await self._parts.issuer.retry(pass_id, call.caller)
        return Redirect(f"/passes/{pass_id}", "The gateway is trying again.")

    async def dismiss(self, call: Call, pass_id: PassId, form: Dismissal) -> Redirect:
        await self._parts.issuer.dismiss(pass_id, form.lock, call.caller)
        return Redirect(f"/passes/{pass_id}", "The code is marked as gone.")

    async def erase(self, call: Call, pass_id: PassId) -> Redirect:
        await self._parts.issuer.erase(pass_id, call.caller)
        return Redirect("/passes", "The pass and its name are erased.")

    async def clear_slot(self, call: Call, form: SlotClearing) -> Redirect:
        receipt = await self._routes.clear_slot(call, form)
        if receipt.stage in (Stage.EDGE_REJECTED, Stage.PROVIDER_REJECTED):
            raise Refusal(receipt.failure_code or "PROVIDER_REJECTED", receipt.detail)
        return Redirect("/passes", "Sent. The slot reads empty once the lock reports it.")

    def _local(self, at_ms: int) -> datetime:
        return datetime.fromtimestamp(at_ms / 1000, self._host.time_zone)
