"""Creates, extends, revokes and erases passes.

A change to a pass, to its grants and to the audit is one commit.
"""

from collections.abc import Callable, Collection
from contextlib import suppress

import anyio
import msgspec
from msgspec.structs import replace

from onceward import Host, Refusal, Transaction
from onceward_plugins.passes import orders, store
from onceward_plugins.passes.codes import Codes
from onceward_plugins.passes.derivation import door_code, is_obvious, new_id
from onceward_plugins.passes.locks import Locks
from onceward_plugins.passes.model import Code, NamedTarget, Pass, most_at_once
from onceward_plugins.passes.scheduler import CodeScheduler
from onceward_plugins.passes.states import OPEN
from onceward_plugins.passes.switches import named_switch

MAX_UNFINISHED = 200
_CLEAR_WAIT_S = 6
_SOON_MS = 10 * 60_000


class Issuer:
    """Does what an admin asks of a pass, for both the API and the console."""

    def __init__(
        self, host: Host, passes: store.Passes, locks: Locks, codes: Codes, scheduler: CodeScheduler
    ) -> None:
        self._host = host
        self._passes = passes
        self._locks = locks
        self._codes = codes
        self._scheduler = scheduler

    async def create(
        self,
        order: orders.Order,
        code_length: int,
        by: str,
        *,
        then: Callable[[Transaction, str], object] | None = None,
        ahead_of: Collection[str] = (),
    ) -> tuple[Pass, bool]:
        """The pass, and whether it is new. A repeated order gets the first one's.

        `then` and `ahead_of` are as `GuestPasses` describes them.
        """
        host = self._host
        request = host.digest(["order", msgspec.to_builtins(order)]) if order.request_id else None
        if made := await host.read(lambda tx: self._passes.made_by(tx, request)):
            return made, False
        draft = await self._draft(order, code_length)

        def work(tx: Transaction) -> tuple[Pass, bool]:
            if made := self._passes.made_by(tx, request):
                return made, False
            others = [each for each in self._make_room(tx, by) if each.id not in ahead_of]
            self._check_slots(draft, others, tx.now_ms)
            self._passes.add(tx, draft, request)
            host.grants.put(tx, draft.grant_set(self._codes.digits(draft)), by=by)
            if host.grants.targets(tx, draft.caller) != {each.identity for each in draft.targets}:
                raise Refusal(
                    "TARGET_REPLACED",
                    "One of these names has just come to mean another device. Choose them again.",
                )
            self._audit(tx, "pass.created", draft, by, starts_at_ms=draft.starts_at_ms)
            if then:
                then(tx, draft.id)
            return draft, True

        return await host.write(work)

    async def extend(
        self,
        pass_id: str,
        ends_at: str,
        by: str,
        *,
        starts_at_ms: int | None = None,
        ahead_of: Collection[str] = (),
    ) -> Pass:
        """Move the end, and perhaps the start. The link and the code stay the same."""
        self._host.clock.require_trusted()
        ends_at_ms = orders.checked_time("end", ends_at, self._host.time_zone)

        def work(tx: Transaction) -> Pass:
            before = self._passes.get(tx, pass_id)
            if before.is_over(tx.now_ms):
                raise Refusal("PASS_ENDED", "This pass is over, and stays so. Make a new one.")
            after = replace(before, ends_at_ms=ends_at_ms)
            if starts_at_ms and max(starts_at_ms, before.starts_at_ms) > tx.now_ms:
                after = replace(after, starts_at_ms=max(starts_at_ms, tx.now_ms))
            orders.check_window(after.starts_at_ms, ends_at_ms, tx.now_ms)
            for added in (
                replace(after, ends_at_ms=min(ends_at_ms, before.starts_at_ms)),
                replace(after, starts_at_ms=max(after.starts_at_ms, before.ends_at_ms)),
            ):
                if added.starts_at_ms < added.ends_at_ms:
                    self._check_slots(added, self._others(tx, pass_id, ahead_of), tx.now_ms)
            if after != before:
                self._host.grants.put(tx, after.grant_set(self._codes.digits(after)), by=by)
                self._audit(tx, "pass.extended", after, by, was_ms=before.ends_at_ms)
            return after

        return await self._host.write(work)

    async def check_slots(self, pass_id: str, ahead_of: Collection[str]) -> None:
        """Refuse as if this pass were being made now."""
        each, others = await self._host.read(
            lambda tx: (self._passes.get(tx, pass_id), self._others(tx, pass_id, ahead_of))
        )
        self._check_slots(each, others, self._host.clock.now_ms())

    async def revoke(self, pass_id: str, by: str) -> Pass:
        """End the link at once, and start to clear the code. It needs no trusted clock."""

        def work(tx: Transaction) -> Pass:
            each = self._passes.get(tx, pass_id)
            if self._host.grants.revoke(tx, each.caller, by=by):
                self._audit(tx, "pass.revoked", each, by)
            tx.after_commit(self._scheduler.wake)
            return self._passes.get(tx, pass_id)

        return await self._host.write(work)

    async def retry(self, pass_id: str, by: str) -> Pass:
        """Give each code that was given up on a new round of attempts."""

        def work(tx: Transaction) -> Pass:
            each = self._passes.get(tx, pass_id)
            codes = [code for code in each.codes if each.can_retry(code, tx.now_ms)]
            if not codes:
                raise Refusal("PASS_CONFLICT", "No code of this pass has been given up on.")
            for code in codes:
                store.move(tx, code, "retry", by, sets=0, clears=0, trouble="")
            if not each.is_over(tx.now_ms):
                # A code that was found in its slot, and never sent, has no grant yet.
                self._codes.regrant(tx, pass_id, by)
            tx.after_commit(lambda: self._scheduler.start_over(pass_id))
            return self._passes.get(tx, pass_id)

        return await self._host.write(work)

    async def dismiss(self, pass_id: str, lock: str, by: str) -> Pass:
        """Take the owner's word that a code is gone, say because its lock was replaced."""

        def work(tx: Transaction) -> Pass:
            each = self._passes.get(tx, pass_id)
            for code in each.codes:
                if code.lock.name == lock and each.may_still_work(code, tx.now_ms):
                    store.move(tx, code, "over")
                    store.move(tx, code, "dismiss", by)
                    tx.after_commit(self._scheduler.look_again)
                    return self._passes.get(tx, pass_id)
            raise Refusal("PASS_CONFLICT", "This pass has no code to remove from that lock.")

        return await self._host.write(work)

    async def erase(self, pass_id: str, by: str) -> None:
        """Delete the guest's name. The record keeps what was done, under the pass's id."""

        def work(tx: Transaction) -> None:
            each = self._passes.get(tx, pass_id)
            if not store.is_finished(each, tx.now_ms):
                raise Refusal("PASS_CONFLICT", "Revoke it first, and wait until its code is gone.")
            self._passes.erase(tx, pass_id, by)
            tx.audit("pass.erased", who=each.caller, by=by)

        await self._host.erase(work)

    async def reserved_lock(self, name: str) -> NamedTarget:
        await self._locks.resolve()
        for lock in self._locks.reserved:
            if name in (lock.name, lock.identity):
                return lock
        if fault := self._locks.unfit.get(name):
            raise Refusal("TARGET_UNAVAILABLE", f"{name} cannot take a code now. {fault}")
        if refusal := await self._locks.recognise(name):
            raise Refusal("INVALID_PASS", refusal.detail)
        raise Refusal(
            "INVALID_PASS", f"{name} has no reserved slots. Add it to [[plugins.passes.locks]]."
        )

    async def _draft(self, order: orders.Order, code_length: int) -> Pass:
        host = self._host
        host.clock.require_trusted()
        name = orders.checked_name(order.name)
        if not (order.targets or order.locks):
            raise Refusal("INVALID_PASS", "Choose something to switch, or a door code.")
        starts_at_ms = now_ms = host.clock.now_ms()
        if order.starts_at:
            starts_at_ms = max(
                now_ms, orders.checked_time("start", order.starts_at, host.time_zone)
            )
        ends_at_ms = orders.checked_time("end", order.ends_at, host.time_zone)
        orders.check_window(starts_at_ms, ends_at_ms, now_ms)
        for written in order.targets:  # Such a lock would only be refused again as a door code.
            found = host.find_target(written)
            is_lock = found and found.target.traits.kind == "lock"
            if is_lock and (refusal := await self._locks.recognise(written)):
                raise Refusal("INVALID_PASS", f"A pass never unlocks a door. {refusal.detail}")
        targets = tuple(dict.fromkeys(named_switch(host, written) for written in order.targets))
        locks = list(dict.fromkeys([await self.reserved_lock(written) for written in order.locks]))
        if starts_at_ms < now_ms + _SOON_MS:
            await self._let_clears_finish(locks)
        for lock in locks:
            if host.find_target(lock.identity):
                await self._locks.survey(lock, refresh=bool(self._locks.unusable(lock)))
        pass_id = await self._fresh_id(locks, code_length)
        return Pass(
            id=pass_id,
            name=name,
            targets=targets,
            codes=tuple(Code(pass_id, lock) for lock in locks),
            code_length=code_length,
            starts_at_ms=starts_at_ms,
            ends_at_ms=ends_at_ms,
        )

    async def _let_clears_finish(self, locks: list[NamedTarget]) -> None:
        """A pass that was revoked a moment ago is about to free its slot, or to show why not."""
        identities = {lock.identity for lock in locks}
        with anyio.move_on_after(_CLEAR_WAIT_S):
            while any(
                code.held_slot and code.lock.identity in identities and not code.trouble
                for each in await self._host.read(self._passes.with_open_codes)
                if each.is_over(self._host.clock.now_ms())
                for code in each.codes
            ):
                await anyio.sleep(0.05)

    async def _fresh_id(self, locks: list[NamedTarget], code_length: int) -> str:
        """An id whose code is not obvious, and that no other pass or slot is known to have."""
        others = await self._host.read(self._passes.with_open_codes)
        taken = {self._codes.digits(each) for each in others}
        while True:
            pass_id = new_id()
            digits = door_code(self._host.digest, pass_id, code_length)
            clash = is_obvious(digits) or digits in taken
            for lock in locks:
                with suppress(Refusal):  # It is checked again before the code is set.
                    clash = clash or bool(await self._locks.reader.find(lock, (), digits))
            if not clash:
                return pass_id

    def _make_room(self, tx: Transaction, by: str) -> list[Pass]:
        """Forget the oldest finished passes, by count and never by age. Returns the unfinished."""
        everything = self._passes.all(tx)
        finished = [each for each in everything if store.is_finished(each, tx.now_ms)]
        if len(everything) - len(finished) >= MAX_UNFINISHED:
            raise Refusal("LIMIT_REACHED", f"{MAX_UNFINISHED} passes are open. Revoke some.")
        for each in finished[store.KEEP_FINISHED :]:
            self._passes.erase(tx, each.id, by)
        return [each for each in everything if not store.is_finished(each, tx.now_ms)]

    def _others(self, tx: Transaction, pass_id: str, ahead_of: Collection[str]) -> list[Pass]:
        left_out = {pass_id, *ahead_of}
        return [each for each in self._passes.with_open_codes(tx) if each.id not in left_out]

    def _check_slots(self, wanted: Pass, others: list[Pass], now_ms: int) -> None:
        """Refuse now what would otherwise leave a guest at the door."""
        is_soon = wanted.starts_at_ms < now_ms + _SOON_MS
        for lock in (code.lock for code in wanted.codes):
            reserved, windows, blocked = self._locks.slots(lock.identity), [], {}
            for slot, seen in self._locks.unusable(lock).items():
                blocked[slot] = "holds another code" if seen else "does not exist on this lock"
            for each in others:
                for code in each.codes:
                    if code.lock.identity != lock.identity or code.state not in OPEN:
                        continue
                    if not each.is_over(now_ms):
                        windows.append((each.starts_at_ms, each.ends_at_ms))
                    elif code.held_slot in reserved and (is_soon or code.trouble):
                        blocked[code.held_slot] = "holds a code that could not be cleared yet"
            busiest = most_at_once(windows, wanted.starts_at_ms, wanted.ends_at_ms)
            if busiest + len(blocked) >= len(reserved):
                reasons = [f"slot {slot} {why}" for slot, why in sorted(blocked.items())]
                reasons += [f"other passes need {busiest}"] * bool(busiest)
                raise Refusal(
                    "NO_FREE_SLOT",
                    f"{lock.name} has no reserved slot free for that time: "
                    f"{', '.join(reasons) or 'none is reserved'}. Free one, or reserve more.",
                )

    def _audit(self, tx: Transaction, kind: str, each: Pass, by: str, **details: int) -> None:
        reach = [named.name for named in (*each.targets, *(code.lock for code in each.codes))]
        tx.audit(kind, who=each.caller, by=by, targets=reach, ends_at_ms=each.ends_at_ms, **details)
        tx.after_commit(self._scheduler.wake)
