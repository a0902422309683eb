"""Finding the grant that allows a request, and spending it.

Deny by default. Authority is read and spent inside the transaction that records the attempt.
"""

from collections.abc import Callable, Mapping
from typing import Any

import msgspec

from onceward.authority import pins
from onceward.authority.arguments import is_listed
from onceward.authority.targets import Resolved
from onceward.clock import Clock, lapsed
from onceward.errors import Refusal
from onceward.store.transaction import Transaction


class Permit(msgspec.Struct, frozen=True):
    """One grant that covers a request, with its set's limits."""

    set_id: str
    name: str
    members: str
    arguments: bytes
    spends: bool
    starts_at_ms: int | None
    ends_at_ms: int | None
    max_uses: int | None
    used: int
    rate_uses: int | None
    rate_per_s: int | None
    suspended: bool

    def check_window(self, clock: Clock) -> None:
        if self.ends_at_ms is not None and clock.now_ms() >= self.ends_at_ms:
            raise lapsed(clock, "GRANT_ENDED", "The grant has ended.")
        if self.starts_at_ms is not None or self.ends_at_ms is not None:
            clock.require_trusted()
        if self.starts_at_ms is not None and clock.now_ms() < self.starts_at_ms:
            raise Refusal("GRANT_NOT_STARTED", "The grant has not started yet.")


# Where several grants would do, one with no use limit is taken first, so that none is wasted.
_CANDIDATES = """
    SELECT s.id, g.target, g.members, g.arguments, g.spends, s.starts_at_ms, s.ends_at_ms,
           s.max_uses, s.used, s.rate_uses, s.rate_per_s, s.suspended
    FROM grants g CROSS JOIN grant_sets s ON s.id = g.set_id
    WHERE {pin} AND g.who = ? AND g.capability = ? AND NOT s.dormant
    ORDER BY s.max_uses IS NOT NULL, s.created_at_ms DESC
"""
_BY_IDENTITY = _CANDIDATES.format(pin="g.identity = ?")
_BY_NAME = _CANDIDATES.format(pin="g.identity IS NULL AND g.target = ?")
_HELD_ELSEWHERE = """
    SELECT g.identity FROM grants g CROSS JOIN grant_sets s ON s.id = g.set_id
    WHERE g.target = ? AND g.who = ? AND g.capability = ? AND g.identity != ?
      AND (s.ends_at_ms IS NULL OR s.ends_at_ms > ?)
"""


def find(
    tx: Transaction,
    clock: Clock,
    who: str,
    capability: str,
    written: str,
    resolved: Resolved,
    arguments: Mapping[str, Any] | None = None,
    must_list: tuple[str, ...] = (),
) -> Permit:
    """The grant that allows this now. With no `arguments`, listed values are not compared."""
    identity = resolved.identity
    permits = [Permit(*row) for row in tx.rows(_BY_IDENTITY, identity, who, capability)]
    # A caller who was granted another device under this name may well mean that one.
    if all(each.name != written for each in permits) and (
        pinned := tx.value(_HELD_ELSEWHERE, written, who, capability, identity, tx.now_ms)
    ):
        raise pins.replaced(written, pinned, resolved)

    def check(permit: Permit) -> None:
        pins.check_members(permit.name, permit.members, resolved)
        if arguments is not None:
            _check_arguments(permit, arguments, must_list)

    if found := _first(tx, clock, permits, check):
        return found
    raise Refusal("CAPABILITY_DENIED", f"No grant gives {who} {capability} on {resolved.name}.")


def find_by_name(
    tx: Transaction, clock: Clock, who: str, capability: str, written: str
) -> Permit | None:
    """Like `find`, among the grants on a name that has never been pinned. None if there is none."""
    permits = [Permit(*row) for row in tx.rows(_BY_NAME, written, who, capability)]
    return _first(tx, clock, permits, lambda _: None)


def spend(tx: Transaction, clock: Clock, permit: Permit) -> None:
    if not permit.spends:
        return
    tx.execute("UPDATE grant_sets SET used = used + 1 WHERE id = ?", permit.set_id)
    if permit.rate_per_s:
        now_ms = clock.wall_ms()
        tx.execute(
            "DELETE FROM grant_uses WHERE set_id = ? AND at_ms <= ?",
            permit.set_id,
            now_ms - permit.rate_per_s * 1000,
        )
        tx.execute("INSERT INTO grant_uses VALUES (?, ?)", permit.set_id, now_ms)


def refund(tx: Transaction, permit: Permit) -> None:
    """Give back the use of an attempt that provably sent nothing. It still counts for the rate."""
    if permit.spends:
        tx.execute("UPDATE grant_sets SET used = max(used - 1, 0) WHERE id = ?", permit.set_id)


def _first(
    tx: Transaction, clock: Clock, permits: list[Permit], check: Callable[[Permit], None]
) -> Permit | None:
    """The first candidate that passes. If all fail, the most telling refusal is raised."""
    refusals = []
    for permit in permits:
        try:
            _check_standing(permit, clock)
            check(permit)
            if permit.spends:
                _check_uses(tx, permit, clock)
        except Refusal as refusal:
            refusals.append(refusal)
        else:
            return permit
    if refusals:
        # A grant of other values says nothing about this request.
        raise min(refusals, key=lambda refusal: refusal.code == "ARGUMENT_DENIED")
    return None


def _check_standing(permit: Permit, clock: Clock) -> None:
    if permit.suspended:
        raise Refusal(
            "GRANT_SUSPENDED",
            "The grant is suspended after a restore or lost data. Review it, then run "
            "`onceward confirm`.",
        )
    permit.check_window(clock)


def _check_arguments(permit: Permit, given: Mapping[str, Any], must_list: tuple[str, ...]) -> None:
    listed = msgspec.json.decode(permit.arguments)
    for field in (*must_list, *listed):
        if field not in given or not is_listed(given[field], listed.get(field, ())):
            raise Refusal("ARGUMENT_DENIED", f"The grant does not list this value of {field}.")


def _check_uses(tx: Transaction, permit: Permit, clock: Clock) -> None:
    if permit.max_uses is not None and permit.used >= permit.max_uses:
        raise Refusal("GRANT_USED_UP", f"The grant's {permit.max_uses} use(s) are spent.")
    if permit.rate_uses and permit.rate_per_s:
        # The gateway's own time stands still while in doubt, which would never free the window.
        now_ms, window_ms = clock.wall_ms(), permit.rate_per_s * 1000
        recent = tx.value(
            "SELECT count(*) FROM grant_uses WHERE set_id = ? AND at_ms > ? AND at_ms < ?",
            permit.set_id,
            now_ms - window_ms,
            now_ms + window_ms,
        )
        if recent >= permit.rate_uses:
            raise Refusal(
                "RATE_LIMITED",
                f"The grant allows {permit.rate_uses} use(s) in {permit.rate_per_s} s.",
            )
