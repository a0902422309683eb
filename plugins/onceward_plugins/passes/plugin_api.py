"""What another plugin may do with passes. Get it with `host.contributions(GuestPasses)`.

It acts with the owner's authority, under the same checks as the console, and audits each change.
"""

from collections.abc import Callable, Collection, Iterable
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from msgspec import Struct

from onceward import Grant, Refusal, Transaction
from onceward_plugins.passes.holdings import with_grants
from onceward_plugins.passes.model import NamedTarget, Pass, Standing
from onceward_plugins.passes.orders import Change, Order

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
            locks=list(terms.locks),
        )
        length = self._parts.settings().code_length
        await self._parts.issuer.create(
            order, length, by, also=terms.grants, then=then, ahead_of=ahead_of
        )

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
        differs = {key for key in to.__struct_fields__ if getattr(was, key) != getattr(to, key)}
        added = [grant for grant in to.grants if grant not in was.grants]
        gone = {
            (grant.capability, self._identity(each.targets, name))
            for grant in (*was.grants, *added)
            if grant in added or grant not in to.grants
            for name in grant.targets
        }
        kept = [g for g, named in each.holdings() if (g.capability, named.identity) not in gone]
        lost = {self._identity(each.locks, name) for name in was.locks if name not in to.locks}
        locks = [lock.identity for lock in each.locks if lock.identity not in lost]
        locks += [name for name in to.locks if name not in was.locks]
        change = Change(
            name=to.name if "name" in differs else None,
            starts_at=_written(to.starts_at_ms) if "starts_at_ms" in differs else None,
            ends_at=_written(to.ends_at_ms) if "ends_at_ms" in differs else None,
            grants=[] if "grants" in differs else None,
            locks=locks if "locks" in differs else None,
        )
        also = [*kept, *added] if "grants" in differs else []
        await self._parts.issuer.change(pass_id, change, by, also=also, ahead_of=ahead_of)

    async def objection(self, grant: Grant) -> str | None:
        """Why a new pass cannot hold this grant now. One such grant would refuse the whole pass."""
        try:
            await with_grants(self._parts.host, Pass(id="new", code_length=0), [grant])
        except Refusal as refusal:
            return refusal.detail
        return None

    async def revoke(self, pass_id: str, by: str) -> None:
        """End a pass for good, and start to clear its code."""
        await self._parts.issuer.revoke(pass_id, by)

    def find(self, tx: Transaction, pass_id: str) -> PassState | None:
        """The pass, unless it has been erased."""
        parts = self._parts
        if (each := parts.passes.find(tx, pass_id)) is None:
            return None
        seen = parts.view(each)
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
        """The guest's link and, if the pass has a lock, its code. Showing a code is audited.

        A pass that is over is refused with `PASS_ENDED`.
        """
        issued = self._parts.issued(await self._parts.issuer.show_code(pass_id, by))
        return issued.link, issued.code

    def _identity(self, held: Iterable[NamedTarget], name: str) -> str:
        found = self._parts.host.find_target(name)
        now = found.identity if found else name
        return next((named.identity for named in held if named.name == name), now)


def _written(at_ms: int) -> str:
    return datetime.fromtimestamp(at_ms / 1000, UTC).isoformat()
