"""Finding the grant that allows a request, and spending it.

Deny by default. Authority is read and spent inside the transaction that records the attempt.
"""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import msgspec

from onceward.authority import pins
from onceward.authority.targets import Resolved
from onceward.clock import Clock, lapsed
from onceward.errors import TO_CONFIRM, Refusal
from onceward.hours import WeeklyHours
from onceward.model import limits
from onceward.model.capability import Capability
from onceward.model.controls import HIDDEN
from onceward.model.grant import GrantSet
from onceward.model.limits import Values
from onceward.store.transaction import Transaction

_decode_limits = msgspec.json.Decoder(dict[str, Values]).decode


class Asked(NamedTuple):
    """A job's arguments, with keyed digests in place of secrets."""

    capability: Capability[Any]
    arguments: Mapping[str, Any]
    consented_set_id: str | None = None
    """The set under which a person has said yes to them."""


class Permit(msgspec.Struct, frozen=True):
    """One grant on one target, with its set's limits."""

    set_id: str
    capability: str
    name: str
    identity: str | None
    members: str
    limits: bytes
    spends: bool
    ask: bool
    starts_at_ms: int | None
    ends_at_ms: int | None
    hours: str | None
    max_uses: int | None
    used: int
    rate_uses: int | None
    rate_per_s: int | None
    suspended: bool

    def check_window(self, clock: Clock) -> None:
        now_ms = clock.now_ms()
        if self.ends_at_ms is not None and now_ms >= self.ends_at_ms:
            raise lapsed(clock, "GRANT_ENDED", "The grant has ended.")
        if self.starts_at_ms is not None or self.ends_at_ms is not None or self.hours or self.ask:
            clock.require_trusted()
        if self.starts_at_ms is not None and now_ms < self.starts_at_ms:
            raise Refusal("GRANT_NOT_STARTED", "The grant has not started yet.")
        lines = self.hours.split("\n") if self.hours else []
        if lines and not WeeklyHours(lines).contains(now_ms, clock.zone):
            detail = f"The grant holds only in these hours: {'; '.join(lines)}."
            raise Refusal("GRANT_OUTSIDE_HOURS", detail)

    def check_in_force(self, clock: Clock, resolved: Resolved | None) -> None:
        """Raise `Refusal` unless it allows anything just now. Its rate is left aside."""
        if self.suspended:
            raise Refusal(
                "GRANT_SUSPENDED",
                "The grant is suspended after a restore or lost data. Review it, then "
                f"{TO_CONFIRM}.",
            )
        self.check_window(clock)
        if resolved:
            pins.check_members(self.name, self.members, resolved)
        if self.spends and self.max_uses is not None and self.used >= self.max_uses:
            raise Refusal("GRANT_USED_UP", f"The grant's {self.max_uses} use(s) are spent.")

    def is_in_force(self, clock: Clock, resolved: Resolved) -> bool:
        try:
            self.check_in_force(clock, resolved)
        except Refusal:
            return False
        return True

    def covers(self, asked: Asked, resolved: Resolved) -> bool:
        allowed = resolved.within(asked.capability, _decode_limits(self.limits))
        given = asked.arguments
        return all(
            name in given and limits.allows(allowed.get(name, ()), given[name])
            for name in (*asked.capability.pinned_fields, *allowed)
        )


# Where several grants would do, one that asks nobody is taken first, and then one with no use
# limit, so that none is wasted.
_PERMITS = """
    SELECT s.id, g.capability, g.target, g.identity, g.members, g.arguments, g.spends, g.ask,
           s.starts_at_ms, s.ends_at_ms, s.hours, s.max_uses, s.used, s.rate_uses, s.rate_per_s,
           s.suspended
    FROM {} AND s.id = g.set_id AND NOT s.dormant AND NOT g.withheld
    ORDER BY g.ask, s.max_uses IS NOT NULL, s.created_at_ms DESC, g.rowid
"""
_ON_ONE_TARGET = "grants g CROSS JOIN grant_sets s WHERE g.who = ? AND g.capability = ? AND "
_BY_IDENTITY = _PERMITS.format(_ON_ONE_TARGET + "g.identity = ?")
_BY_NAME = _PERMITS.format(_ON_ONE_TARGET + "g.identity IS NULL AND g.target = ?")
# Each set is looked up once and not for each of its targets, since among many that is slow.
_BY_CALLER = _PERMITS.format("""
    grant_sets s CROSS JOIN grants g INDEXED BY grants_set
    WHERE s.id IN (SELECT set_id FROM grants WHERE who = ?1) AND g.who = ?1
      AND g.identity IS NOT NULL
""")
_HELD_ELSEWHERE = """
    SELECT g.identity FROM grants g CROSS JOIN grant_sets s ON s.id = g.set_id
    WHERE g.target = ? AND g.who = ? AND g.capability = ? AND g.identity != ?
      AND (s.ends_at_ms IS NULL OR s.ends_at_ms > ?)
"""
_REVOKED_SINCE = """
    SELECT body FROM grant_sets WHERE revoked_at_ms IS NOT NULL AND instr(CAST(body AS TEXT), ?3)
      AND created_at_ms > (
        SELECT max(s.created_at_ms) FROM grants g CROSS JOIN grant_sets s ON s.id = g.set_id
        WHERE g.who = ?1 AND g.identity = ?2 AND g.capability = ?3
    )
"""
_OVER = ("GRANT_ENDED", "GRANT_USED_UP")


def find(
    tx: Transaction,
    clock: Clock,
    who: str,
    capability: str,
    written: str,
    resolved: Resolved,
    asked: Asked | None = None,
) -> Permit:
    """The grant that allows this now. With nothing `asked`, its values are not compared."""
    identity = resolved.identity
    permits = [Permit(*row) for row in tx.rows(_BY_IDENTITY, who, capability, identity)]
    # A caller who was granted another device under this name may well mean that one.
    if all(each.name != written for each in permits) and (
        pinned := tx.value(_HELD_ELSEWHERE, written, who, capability, identity, tx.now_ms)
    ):
        raise pins.replaced(written, pinned, resolved)
    if not permits:
        raise _denied(who, capability, resolved, ".")
    try:
        return _best(tx, clock, permits, resolved, asked)
    except Refusal as refusal:
        # A revoked grant leaves no permit, so an older one that is over would get the blame.
        if refusal.code in _OVER and _latest_was_revoked(tx, who, capability, resolved):
            raise _denied(who, capability, resolved, " now. The latest was revoked.") from None
        raise


def find_by_name(
    tx: Transaction, clock: Clock, who: str, capability: str, written: str
) -> Permit | None:
    """Like `find`, among the grants on a name that has never been pinned. None if there is none."""
    permits = [Permit(*row) for row in tx.rows(_BY_NAME, who, capability, written)]
    return _first(tx, clock, permits, None) if permits else None


def held_by(tx: Transaction, who: str) -> list[Permit]:
    """Each of a caller's grants that has found its device, whether or not it is in force."""
    return [Permit(*row) for row in tx.rows(_BY_CALLER, who)]


def choices(
    capability: Capability[Any], resolved: Resolved, permits: Iterable[Permit]
) -> list[dict[str, Values]]:
    """What each of these grants leaves of what the device takes. Secret values are hidden."""
    taken, found = resolved.limits_for(capability), []
    for each in permits:
        granted = resolved.within(capability, _decode_limits(each.limits))
        hidden = dict.fromkeys(granted.keys() & {*capability.secret_fields}, (HIDDEN,))
        choice = limits.narrowed(granted, taken) | hidden
        if choice not in found and not any(map(limits.is_empty, choice.values())):
            found.append(choice)
    return found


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


def _latest_was_revoked(tx: Transaction, who: str, capability: str, resolved: Resolved) -> bool:
    names = {resolved.name, resolved.identity}
    return any(
        (grant.who, grant.capability) == (who, capability) and names.intersection(grant.targets)
        for (body,) in tx.rows(_REVOKED_SINCE, who, resolved.identity, capability)
        for grant in msgspec.json.decode(body, type=GrantSet).grants
    )


def _denied(who: str, capability: str, resolved: Resolved, ending: str) -> Refusal:
    detail = f"No grant gives {who} {capability} on {resolved.name}{ending}"
    return Refusal("CAPABILITY_DENIED", detail)


def _best(
    tx: Transaction, clock: Clock, permits: list[Permit], resolved: Resolved, asked: Asked | None
) -> Permit:
    covering = [each for each in permits if asked is None or each.covers(asked, resolved)]
    if asked and not covering:
        raise _other_values(clock, asked.capability, resolved, permits)
    if asked and asked.consented_set_id:
        covering.sort(
            key=lambda each: (each.ask, each.ask and each.set_id != asked.consented_set_id)
        )
    return _first(tx, clock, covering, resolved)


def _first(
    tx: Transaction, clock: Clock, permits: list[Permit], resolved: Resolved | None
) -> Permit:
    """The first that can be used now. If none can, one that is not over says why."""
    refusals = []
    for permit in permits:
        try:
            permit.check_in_force(clock, resolved)
            _check_rate(tx, permit, clock)
        except Refusal as refusal:
            refusals.append(refusal)
        else:
            return permit
    raise min(refusals, key=lambda each: each.code in _OVER)


def _other_values(
    clock: Clock, capability: Capability[Any], resolved: Resolved, permits: list[Permit]
) -> Refusal:
    """Say what the caller may do instead, or why it may do nothing."""
    in_force = [each for each in permits if each.is_in_force(clock, resolved)]
    if not in_force:
        permits[0].check_in_force(clock, resolved)
    title = resolved.target.title
    may = [capability.describe_limits(title, c) for c in choices(capability, resolved, in_force)]
    if not may:
        return Refusal("ARGUMENT_DENIED", f"{title} takes none of the values that are granted.")
    return Refusal("ARGUMENT_DENIED", f"This caller may only {', or '.join(may)}.")


def _check_rate(tx: Transaction, permit: Permit, clock: Clock) -> None:
    if permit.spends and permit.rate_uses and permit.rate_per_s:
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
