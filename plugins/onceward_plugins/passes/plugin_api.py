"""What another plugin may do with passes. Get it with `host.contributions(GuestPasses)`.

It acts with the owner's authority, under the same checks as the console, and audits each change.
"""

from collections.abc import Callable, Collection
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from msgspec import Struct

from onceward import Grant, Transaction
from onceward_plugins.passes.model import POWER, Standing
from onceward_plugins.passes.orders import Order
from onceward_plugins.passes.views import view

if TYPE_CHECKING:
    from onceward_plugins.passes.parts import Parts


class PassTerms(Struct, frozen=True, kw_only=True):
    """Whose a pass is, when it works, and what it holds."""

    name: str
    starts_at_ms: int
    ends_at_ms: int
    grants: tuple[Grant, ...] = ()
    """What the guest may do. Their `who` is not read."""
    locks: tuple[str, ...] = ()
    """The locks that get its door code."""


class PassState(Struct, frozen=True, kw_only=True):
    """How a pass stands now. It holds neither the link nor the code."""

    state: Standing
    starts_at_ms: int
    ends_at_ms: int
    code_trouble: str
    """A few words if its code is not as it should be in some lock."""


class GuestPasses:
    """Issues, changes, revokes and looks up passes. What it will not do raises `Refusal`.

    `by` is who is audited. `ahead_of` lists passes that are left out of the count of a lock's
    slots: a slot goes to whichever pass starts first, so one of those may have to wait for its own.
    """

    def __init__(self, parts: "Parts") -> None:
        self._parts = parts

    async def issue(
        self,
        terms: PassTerms,
        by: str,
        *,
        then: Callable[[Transaction, str], object],
        ahead_of: Collection[str] = (),
    ) -> None:
        """Make a pass. `then(tx, pass_id)` runs in the same commit, so no crash can lose the id."""
        order = Order(
            name=terms.name,
            starts_at=_written(terms.starts_at_ms),
            ends_at=_written(terms.ends_at_ms),
            targets=[t for each in terms.grants if each.capability == POWER for t in each.targets],
            locks=list(terms.locks),
        )
        length = self._parts.settings().code_length
        await self._parts.issuer.create(order, length, by, then=then, ahead_of=ahead_of)

    async def change(
        self,
        pass_id: str,
        was: PassTerms,
        to: PassTerms,
        by: str,
        *,
        ahead_of: Collection[str] = (),
    ) -> None:
        """Change what differs between two terms. The rest stays, even if the owner changed it."""
        each = await self._parts.get(pass_id)
        ends_at_ms = each.ends_at_ms if was.ends_at_ms == to.ends_at_ms else to.ends_at_ms
        starts_at_ms = None if was.starts_at_ms == to.starts_at_ms else to.starts_at_ms
        await self._parts.issuer.extend(
            pass_id, _written(ends_at_ms), by, starts_at_ms=starts_at_ms, ahead_of=ahead_of
        )

    async def revoke(self, pass_id: str, by: str) -> None:
        """End a pass for good, and start to clear its code."""
        await self._parts.issuer.revoke(pass_id, by)

    def find(self, tx: Transaction, pass_id: str) -> PassState | None:
        """The pass, unless it has been erased."""
        parts = self._parts
        if (each := parts.passes.find(tx, pass_id)) is None:
            return None
        seen = view(parts.host, parts.locks, each)
        return PassState(
            state=seen.state,
            starts_at_ms=each.starts_at_ms,
            ends_at_ms=each.ends_at_ms,
            code_trouble=next((code.summary for code in seen.codes if code.level != "ok"), ""),
        )

    async def check_slots(self, pass_id: str, ahead_of: Collection[str] = ()) -> None:
        """Refuse with `NO_FREE_SLOT` if others leave this pass no slot for some of its time."""
        await self._parts.issuer.check_slots(pass_id, ahead_of)

    async def locks(self) -> dict[str, str]:
        """The title of each lock that has slots reserved for passes, by its name."""
        return {each.lock: each.title for each in await self._parts.lock_views()}

    async def secrets(self, pass_id: str, by: str) -> tuple[str, str | None]:
        """The guest's link and, if the pass has a lock, its code. Showing a code is audited."""
        parts = self._parts
        each = await parts.get(pass_id)
        if not each.codes:
            return parts.link(each), None
        await parts.host.write(lambda tx: tx.audit("code.shown", who=each.caller, by=by))
        return parts.link(each), parts.codes.digits(each)


def _written(at_ms: int) -> str:
    return datetime.fromtimestamp(at_ms / 1000, UTC).isoformat()
