"""The HTTP API for passes.

A code is in an answer only when it is new, or when the audit says to whom it was shown.
"""

from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from onceward import Receipt, Refusal
from onceward_plugins.http import Call, Reply, Role
from onceward_plugins.passes.findings import LockView
from onceward_plugins.passes.model import Pass
from onceward_plugins.passes.orders import Change, Extension, Order, Replacement, TargetName
from onceward_plugins.passes.parts import Parts
from onceward_plugins.passes.settings import Slot
from onceward_plugins.passes.views import IssuedPass, PassView

PassId = Annotated[str, Meta(pattern="^[0-9a-f]{16}$", max_length=16)]

_MANAGING: tuple[Role, ...] = ("admin", "pass-manager")
_READING: tuple[Role, ...] = (*_MANAGING, "viewer")


class PassList(Struct, frozen=True):
    passes: list[PassView]
    locks: list[LockView]


class Dismissal(Struct, frozen=True, forbid_unknown_fields=True):
    """Names the lock from which the owner says that a code is gone."""

    lock: TargetName


class SlotClearing(Struct, frozen=True, forbid_unknown_fields=True):
    """Names a reserved slot whose code belongs to no pass."""

    lock: TargetName
    slot: Slot


class Routes:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._issuer = parts.issuer

    def register(self) -> None:
        add, one = self._parts.web.add_route, "/v1/passes/{pass_id}"
        add("GET", "/v1/passes", self.list_passes, roles=_READING)
        add("GET", one, self.get_pass, roles=_READING)
        add("POST", "/v1/passes", self.create_pass, roles=_MANAGING)
        add("PATCH", one, self.change_pass, roles=_MANAGING)
        add("POST", f"{one}/extension", self.extend_pass, roles=_MANAGING)
        add("POST", f"{one}/showing", self.show_code, roles=_MANAGING)
        add("POST", f"{one}/code", self.replace_code, roles=_MANAGING)
        add("POST", f"{one}/revocation", self.revoke_pass, roles=_MANAGING)
        add("POST", f"{one}/retry", self.retry_code, roles=_MANAGING)
        add("POST", f"{one}/dismissal", self.dismiss_code, roles=("admin",))
        add("DELETE", one, self.erase_pass, roles=_MANAGING)
        add("POST", "/v1/slot-clearings", self.clear_slot, roles=("admin",))

    async def list_passes(self, call: Call) -> PassList:
        """List the passes, newest first, and the reserved slots. A manager gets only its own."""
        parts, manager = self._parts, _manager(call)
        passes = await parts.host.read(parts.passes.all)
        views = [self.view_for(call, each) for each in passes if manager in ("", each.manager)]
        return PassList(views, [] if manager else await parts.lock_views())

    async def get_pass(self, call: Call, pass_id: PassId) -> PassView:
        """Show a pass, and what is known of its code."""
        return self.view_for(call, await self._own(call, pass_id))

    async def create_pass(self, call: Call, body: Order) -> Reply[IssuedPass]:
        """Create a pass. The answer has its link and door code."""
        length = self._parts.settings().code_length
        each, is_new = await self._issuer.create(body, length, call.caller, manager=_manager(call))
        return Reply(self._parts.issued(each, with_code=is_new), status=201 if is_new else 200)

    async def change_pass(self, call: Call, pass_id: PassId, body: Change) -> PassView:
        """Change a pass that is not over. Its link and code stay the same."""
        await self._own(call, pass_id)
        each = await self._issuer.change(pass_id, body, call.caller, manager=_manager(call))
        return self._parts.view(each)

    async def extend_pass(self, call: Call, pass_id: PassId, body: Extension) -> PassView:
        """Move the end of a pass that is not over."""
        return await self.change_pass(call, pass_id, Change(ends_at=body.ends_at))

    async def show_code(self, call: Call, pass_id: PassId) -> IssuedPass:
        """Give a pass's link and door code again. That is audited."""
        await self._own(call, pass_id)
        each = await self._issuer.show_code(pass_id, call.caller, manager=_manager(call))
        return self._parts.issued(each)

    async def replace_code(self, call: Call, pass_id: PassId, body: Replacement) -> IssuedPass:
        """Give a pass a new door code, and take the old one out of its locks."""
        await self._own(call, pass_id)
        by, manager = call.caller, _manager(call)
        each = await self._issuer.replace_code(pass_id, body.request_id, by, manager=manager)
        return self._parts.issued(each)

    async def revoke_pass(self, call: Call, pass_id: PassId) -> PassView:
        """End a pass for good, and start to clear its code."""
        await self._own(call, pass_id)
        return self._parts.view(await self._issuer.revoke(pass_id, call.caller))

    async def retry_code(self, call: Call, pass_id: PassId) -> PassView:
        """Allow a new round of attempts to set or clear a code that was given up on."""
        await self._own(call, pass_id)
        return self._parts.view(await self._issuer.retry(pass_id, call.caller, _manager(call)))

    async def dismiss_code(self, call: Call, pass_id: PassId, body: Dismissal) -> PassView:
        """Declare a code gone although its lock never said so."""
        return self._parts.view(await self._issuer.dismiss(pass_id, body.lock, call.caller))

    async def erase_pass(self, call: Call, pass_id: PassId) -> None:
        """Erase a finished pass, with the guest's name."""
        await self._own(call, pass_id)
        await self._issuer.erase(pass_id, call.caller)

    async def clear_slot(self, call: Call, body: SlotClearing) -> Receipt:
        """Clear a reserved slot whose code belongs to no pass."""
        lock = await self._issuer.reserved_lock(body.lock)
        receipt = await self._parts.codes.clear_stray(lock, body.slot, call.caller)
        self._parts.scheduler.look_again()
        return receipt

    def view_for(self, call: Call, each: Pass) -> PassView:
        """A viewer does not read the note, which may hold a password."""
        view = self._parts.view(each)
        return replace(view, note="") if call.role == "viewer" else view

    async def _own(self, call: Call, pass_id: str) -> Pass:
        """To a manager, another's pass does not exist."""
        each = await self._parts.get(pass_id)
        if _manager(call) not in ("", each.manager):
            raise Refusal("PASS_NOT_FOUND", "There is no such pass.")
        return each


def _manager(call: Call) -> str:
    return call.caller if call.role == "pass-manager" else ""
