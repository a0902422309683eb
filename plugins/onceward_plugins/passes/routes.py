"""The HTTP API for passes.

A code is in the answer that creates its pass, and in no other.
"""

from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import asdict

from onceward import Receipt
from onceward_plugins.http import Call, Reply
from onceward_plugins.passes.findings import LockView
from onceward_plugins.passes.orders import Extension, Order, TargetName
from onceward_plugins.passes.parts import Parts
from onceward_plugins.passes.settings import Slot
from onceward_plugins.passes.views import PassView, view

PassId = Annotated[str, Meta(pattern="^[0-9a-f]{16}$", max_length=16)]


class IssuedPass(PassView, frozen=True, kw_only=True):
    """The answer to an order: the pass with its link and door code."""

    link: str
    code: str | None
    """None for a pass with no lock, and for a repeated order."""
    warning: str | None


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
        self._host = parts.host

    def register(self) -> None:
        add = self._parts.web.add_route
        add("GET", "/v1/passes", self.list_passes, roles=("admin", "viewer"))
        add("GET", "/v1/passes/{pass_id}", self.get_pass, roles=("admin", "viewer"))
        add("POST", "/v1/passes", self.create_pass, roles=("admin",))
        add("POST", "/v1/passes/{pass_id}/extension", self.extend_pass, roles=("admin",))
        add("POST", "/v1/passes/{pass_id}/revocation", self.revoke_pass, roles=("admin",))
        add("POST", "/v1/passes/{pass_id}/retry", self.retry_code, roles=("admin",))
        add("POST", "/v1/passes/{pass_id}/dismissal", self.dismiss_code, roles=("admin",))
        add("DELETE", "/v1/passes/{pass_id}", self.erase_pass, roles=("admin",))
        add("POST", "/v1/slot-clearings", self.clear_slot, roles=("admin",))

    async def list_passes(self) -> PassList:
        """List the passes, newest first, and the reserved slots."""
        passes = await self._host.read(self._parts.passes.all)
        views = [view(self._host, self._parts.locks, each) for each in passes]
        return PassList(views, await self._parts.lock_views())

    async def get_pass(self, pass_id: PassId) -> PassView:
        """Show a pass, and what is known of its code."""
        return view(self._host, self._parts.locks, await self._parts.get(pass_id))

    async def create_pass(self, call: Call, body: Order) -> Reply[IssuedPass]:
        """Create a pass. The door code is shown only here."""
        parts = self._parts
        each, is_new = await parts.issuer.create(body, parts.settings().code_length, call.caller)
        issued = IssuedPass(
            **asdict(view(self._host, self._parts.locks, each)),
            link=parts.link(each),
            code=parts.codes.digits(each) if is_new and each.codes else None,
            warning=parts.link_warning,
        )
        return Reply(issued, status=201 if is_new else 200)

    async def extend_pass(self, call: Call, pass_id: PassId, body: Extension) -> PassView:
        """Move the end of a pass that is not over."""
        return view(
            self._host,
            self._parts.locks,
            await self._parts.issuer.extend(pass_id, body.ends_at, call.caller),
        )

    async def revoke_pass(self, call: Call, pass_id: PassId) -> PassView:
        """End a pass for good, and start to clear its code."""
        return view(
            self._host, self._parts.locks, await self._parts.issuer.revoke(pass_id, call.caller)
        )

    async def retry_code(self, call: Call, pass_id: PassId) -> PassView:
        """Allow a new round of attempts to set or clear a code that was given up on."""
        return view(
            self._host, self._parts.locks, await self._parts.issuer.retry(pass_id, call.caller)
        )

    async def dismiss_code(self, call: Call, pass_id: PassId, body: Dismissal) -> PassView:
        """Declare a code gone although its lock never said so."""
        return view(
            self._host,
            self._parts.locks,
            await self._parts.issuer.dismiss(pass_id, body.lock, call.caller),
        )

    async def erase_pass(self, call: Call, pass_id: PassId) -> None:
        """Erase a finished pass, with the guest's name."""
        await self._parts.issuer.erase(pass_id, call.caller)

    async def clear_slot(self, call: Call, body: SlotClearing) -> Receipt:
        """Clear a reserved slot whose code belongs to no pass."""
        lock = await self._parts.issuer.reserved_lock(body.lock)
        receipt = await self._parts.codes.clear_stray(lock, body.slot, call.caller)
        self._parts.scheduler.look_again()
        return receipt
