"""The console's pages for passes.

A code is shown to whoever has just made its pass, and after that only with an audit entry.
"""

from collections import deque
from datetime import UTC
from secrets import token_hex
from typing import Any

from msgspec import Struct

from onceward import Refusal, Stage
from onceward_plugins.http import Call, Page, Redirect
from onceward_plugins.passes import forms
from onceward_plugins.passes.findings import LockView
from onceward_plugins.passes.locks import title_of
from onceward_plugins.passes.model import Pass
from onceward_plugins.passes.orders import Change, Extension, Order, Replacement, Time
from onceward_plugins.passes.parts import Parts
from onceward_plugins.passes.routes import Dismissal, PassId, Routes, SlotClearing
from onceward_plugins.passes.times import for_picker, short_span

_RECENT = 20
_USUAL_STAY_MS = 2 * 86_400_000


class Listing(Struct, frozen=True):
    """The list page's query. Without `all`, only recent passes of those that are over show."""

    all: bool = False


class NewEnd(Extension, frozen=True):
    """The form that moves a pass's end, and the end that it came with."""

    shown_end: Time | None = None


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
        add("GET", "/passes/{pass_id}/change", self.filled, roles=("admin",))
        add("POST", "/passes/{pass_id}/change", self.change, roles=("admin",))
        add("POST", "/passes/{pass_id}/show-code", self.show_code, roles=("admin",))
        add("POST", "/passes/{pass_id}/replace-code", self.replace_code, roles=("admin",))
        add("POST", "/passes", self.create, roles=("admin",))
        add("POST", "/passes/clear-slot", self.clear_slot, roles=("admin",))
        add("POST", "/passes/{pass_id}/extend", self.extend, roles=("admin",))
        add("POST", "/passes/{pass_id}/revoke", self.revoke, roles=("admin",))
        add("POST", "/passes/{pass_id}/retry", self.retry, roles=("admin",))
        add("POST", "/passes/{pass_id}/dismiss", self.dismiss, roles=("admin",))
        add("POST", "/passes/{pass_id}/erase", self.erase, roles=("admin",))
        self._parts.web.add_navigation("Passes", "/passes", order=40)

    async def listing(self, call: Call, query: Listing) -> Page:
        found = await self._routes.list_passes(call)
        current = [each for each in found.passes if each.may_still_work or not each.is_over]
        past = [each for each in found.passes if each.is_over and not each.may_still_work]
        stored = await self._host.read(self._parts.passes.all)
        return Page(
            "passes/list.html",
            lost={each.id: self._lost(each) for each in stored},
            current=sorted(current, key=lambda each: (not each.may_still_work, each.starts_at_ms)),
            past=past if query.all else past[:_RECENT],
            past_count=len(past),
            locks=found.locks,
        )

    async def blank(self) -> Page:
        day = for_picker(self._host.clock.now_ms() + _USUAL_STAY_MS, self._host.time_zone)[:10]
        return await self._form(None, "", f"{day}T12:00")

    async def filled(self, pass_id: PassId) -> Page | Redirect:
        each, zone = await self._parts.get(pass_id), self._host.time_zone
        if each.is_over(self._host.clock.now_ms()):
            return Redirect(f"/passes/{pass_id}")
        starts_at, ends_at = for_picker(each.starts_at_ms, zone), for_picker(each.ends_at_ms, zone)
        return await self._form(each, starts_at, ends_at)

    async def one(self, call: Call, pass_id: PassId) -> Page:
        each, made = await self._parts.get(pass_id), (call.caller, pass_id)
        # A viewer's credential can speak for the same caller.
        is_new = call.role == "admin" and call.request.method == "GET" and made in self._unshown
        if is_new:
            self._unshown.remove(made)
        return self._page(call, each, with_code=is_new)

    async def show_code(self, call: Call, pass_id: PassId) -> Page:
        each = await self._parts.issuer.show_code(pass_id, call.caller)
        return self._page(call, each, with_code=True)

    async def replace_code(self, call: Call, pass_id: PassId, form: Replacement) -> Page:
        each = await self._parts.issuer.replace_code(pass_id, form.request_id, call.caller)
        return self._page(call, each, with_code=True, is_replaced=True)

    async def create(self, call: Call, form: forms.PassForm) -> Redirect:
        # By redirecting, neither a reload nor a double click loses the code or doubles the pass.
        parts = self._parts
        order = Order(
            starts_at=form.starts_at,
            ends_at=form.ends_at,
            request_id=form.request_id,
            **await self._terms(call, form),
        )
        each, is_new = await parts.issuer.create(order, parts.settings().code_length, call.caller)
        if is_new and each.locks:
            self._unshown.append((call.caller, each.id))
        return Redirect(f"/passes/{each.id}", "Pass created.")

    async def change(self, call: Call, pass_id: PassId, form: forms.PassForm) -> Redirect:
        starts_at = form.starts_at or for_picker(self._host.clock.now_ms(), UTC) + "Z"
        change = Change(
            starts_at=None if [starts_at] == form.shown_times[:1] else starts_at,
            ends_at=None if [form.ends_at] == form.shown_times[1:] else form.ends_at,
            **await self._terms(call, form),
        )
        each = await self._parts.get(pass_id)
        _check_unchanged(form.seen, self._version(each))
        kept = forms.kept_grants(each, form)
        await self._parts.issuer.change(pass_id, change, call.caller, also=kept)
        return Redirect(f"/passes/{pass_id}", "The pass has been changed.")

    async def extend(self, call: Call, pass_id: PassId, form: NewEnd) -> Redirect:
        each = await self._parts.get(pass_id)
        _check_unchanged(form.shown_end, for_picker(each.ends_at_ms, self._host.time_zone))
        await self._routes.extend_pass(call, pass_id, form)
        return Redirect(f"/passes/{pass_id}", "The end has been moved.")

    async def revoke(self, call: Call, pass_id: PassId) -> Redirect:
        if (await self._routes.revoke_pass(call, pass_id)).state == "ended":
            return Redirect(f"/passes/{pass_id}", "This pass had already ended.")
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

    def _page(self, call: Call, each: Pass, *, with_code: bool, is_replaced: bool = False) -> Page:
        parts, zone, now_ms = self._parts, self._host.time_zone, self._host.clock.now_ms()
        issued = parts.issued(each, with_code=with_code)
        is_open = call.role == "admin" and not issued.is_over
        return Page(
            "passes/pass.html",
            each=self._routes.view_for(call, each),
            lost=self._lost(each),
            link=issued.link if is_open else None,
            code=issued.code if is_open else None,
            has_code=is_open and bool(each.locks),
            code_id=f"code-{self._host.digest(['shown', each.id, each.salt])[:8].hex()}",
            is_replaced=is_replaced,
            link_warning=issued.warning,
            next_hours=[short_span(*window, zone) for window in each.next_hours(now_ms)],
            ends_at=for_picker(each.ends_at_ms, zone),
            zone=str(zone),
            request_id=token_hex(16),
        )

    async def _form(self, each: Pass | None, starts_at: str, ends_at: str) -> Page:
        locks = {lock.lock: lock for lock in await self._parts.lock_views()}
        held = each.locks if each else []
        for lock in held:  # One that is no longer reserved must not be dropped unseen.
            title = title_of(self._host, lock)
            locks.setdefault(lock.name, LockView(lock=lock.name, title=title, problem=None))
        return Page(
            "passes/form.html",
            each=each,
            seen=each and self._version(each),
            offer=await forms.offer(self._host, each),
            locks=list(locks.values()),
            held_locks=[lock.name for lock in held],
            starts_at=starts_at,
            ends_at=ends_at,
            zone=str(self._host.time_zone),
            request_id=token_hex(16),
            link_warning=self._parts.link_warning,
        )

    def _lost(self, each: Pass) -> list[str]:
        """The devices of an open pass that no adapter has now."""
        held = () if each.is_over(self._host.clock.now_ms()) else each.targets
        return [named.name for named in held if not self._host.find_target(named.identity)]

    def _version(self, each: Pass) -> str:
        """It covers what the form saves whether or not it was edited."""
        whole = each.name, each.note, each.hours, each.grants, each.locks
        return self._host.digest(["form", repr(whole)])[:8].hex()

    async def _terms(self, call: Call, form: forms.PassForm) -> dict[str, Any]:
        return {
            "name": form.name,
            "targets": form.targets,
            "grants": await forms.posted_grants(self._host, call, form),
            "locks": form.locks,
            "hours": [line for line in form.hours.splitlines() if line.strip()],
            "note": form.note,
        }


def _check_unchanged(seen: str | None, now: str) -> None:
    if seen not in (None, now):
        detail = "The pass has changed since this page was opened. Open it again."
        raise Refusal("PASS_CONFLICT", detail)
