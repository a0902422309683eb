"""Creates, changes, revokes and erases passes.

A change to a pass, to its grants and to the audit is one commit.
"""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from typing import Any

import anyio
from msgspec.structs import replace

from onceward import Grant, Host, Refusal, Transaction
from onceward_plugins.passes import orders, store
from onceward_plugins.passes.codes import Codes
from onceward_plugins.passes.derivation import is_obvious, new_id
from onceward_plugins.passes.holdings import with_grants
from onceward_plugins.passes.locks import Locks
from onceward_plugins.passes.managers import Managers
from onceward_plugins.passes.model import NamedTarget, Pass
from onceward_plugins.passes.scheduler import CodeScheduler
from onceward_plugins.passes.slots import SOON_MS, check_slots

MAX_UNFINISHED = 200
_CLEAR_WAIT_S = 6
_CHANGEABLE = ("name", "note", "starts_at_ms", "hours", "grants", "locks")


class Issuer:
    """Does what is asked of a pass, for the API, the console, commands and other plugins.

    `by` is who is audited, and `manager` is that caller again if its list limits it. `also` holds
    grants beside a request's own. `then` and `ahead_of` are as `GuestPasses` describes them.
    """

    def __init__(
        self,
        host: Host,
        passes: store.Passes,
        locks: Locks,
        codes: Codes,
        scheduler: CodeScheduler,
        managers: Managers,
    ) -> None:
        self._host = host
        self._passes = passes
        self._locks = locks
        self._codes = codes
        self._scheduler = scheduler
        self._managers = managers

    async def create(
        self,
        order: orders.Order,
        code_length: int,
        by: str,
        *,
        manager: str = "",
        also: Sequence[Grant] = (),
        then: Callable[[Transaction, str], object] | None = None,
        ahead_of: Collection[str] = (),
    ) -> tuple[Pass, bool]:
        """The pass, and whether it is new. A repeated order gets the first one's."""
        host = self._host
        request = orders.request_of(host.digest, order, manager)

        def repeated(tx: Transaction) -> Pass | None:
            if made := self._passes.made_by(tx, request):
                self._managers.check(tx, manager, made)
            return made

        if made := await host.read(repeated):
            return made, False
        now_ms, zone = host.clock.now_ms(), host.time_zone
        blank = Pass(id=new_id(), code_length=code_length, manager=manager, zone=zone)
        asked = order.as_change()
        prepared = await self._prepare(replace(blank, starts_at_ms=now_ms), asked, manager, also)

        def work(tx: Transaction) -> tuple[Pass, bool]:
            if made := repeated(tx):
                return made, False
            others = [each for each in self._make_room(tx, by) if each.id not in ahead_of]
            self._managers.check(tx, manager, prepared)
            check_slots(host, self._locks, prepared, others)
            self._passes.add(tx, prepared, request)
            self._grant(tx, prepared, by)
            self._audit(tx, "pass.created", prepared, by, starts_at_ms=prepared.starts_at_ms)
            if then:
                then(tx, prepared.id)
            return prepared, True

        return await host.write(work)

    async def change(
        self,
        pass_id: str,
        change: orders.Change,
        by: str,
        *,
        manager: str = "",
        also: Sequence[Grant] = (),
        ahead_of: Collection[str] = (),
    ) -> Pass:
        """Change what is given. The link and the code stay the same."""
        seen = await self._host.read(lambda tx: self._open(tx, pass_id))
        prepared = await self._prepare(seen, change, manager, also)

        def work(tx: Transaction) -> Pass:
            before = self._open(tx, pass_id)
            if _terms(before) not in (_terms(seen), _terms(prepared)):
                raise Refusal("PASS_CONFLICT", "The pass has just been changed. Look, and retry.")
            # Its codes may have moved on meanwhile, so only the list of locks is carried over.
            after = replace(prepared, codes=before.codes).with_locks(prepared.locks)
            self._managers.check(tx, manager, after)
            if _terms(after) == _terms(before):
                return before
            others = self._others(tx, pass_id, ahead_of)
            check_slots(self._host, self._locks, after, others, before)
            self._passes.update(tx, after)
            self._grant(tx, after, by)
            store.renew(tx, after, [c for c in after.codes if not before.has_lock(c.lock)])
            if after.ends_at_ms != before.ends_at_ms:
                self._audit(tx, "pass.extended", after, by, was_ms=before.ends_at_ms)
            if changed := [k for k in _CHANGEABLE if getattr(after, k) != getattr(before, k)]:
                more = {"changed": changed, "starts_at_ms": after.starts_at_ms}
                self._audit(tx, "pass.changed", after, by, **more)
            return self._passes.get(tx, pass_id)

        return await self._host.write(work)

    async def show_code(self, pass_id: str, by: str, *, manager: str = "") -> Pass:
        """Record that its code is about to be shown. A pass that is over has none to show."""

        def work(tx: Transaction) -> Pass:
            each = self._open(tx, pass_id)
            self._managers.check(tx, manager, each)
            if each.locks:
                tx.audit("code.shown", who=each.caller, by=by)
            return each

        return await self._host.write(work)

    async def replace_code(
        self, pass_id: str, request_id: str | None, by: str, *, manager: str = ""
    ) -> Pass:
        """Give it a new code, which goes in once the old one is out. A repeat only shows it."""
        seen = await self._host.read(lambda tx: self._open(tx, pass_id))
        tag = self._host.digest(["replacement", request_id or new_id()])[:8].hex()
        salt = await self._fresh_salt(seen, tag)

        def work(tx: Transaction) -> Pass:
            each = self._open(tx, pass_id)
            self._managers.check(tx, manager, each)
            if not each.locks:
                raise Refusal("PASS_CONFLICT", "This pass has no door code.")
            if not each.salt.startswith(tag):
                each = replace(each, salt=salt)
                self._passes.update(tx, each)
                store.renew(tx, each, each.codes)
                self._codes.regrant(tx, pass_id, by)
                self._audit(tx, "code.changed", each, by)
            tx.audit("code.shown", who=each.caller, by=by)
            return self._passes.get(tx, pass_id)

        return await self._host.write(work)

    async def check_slots(self, pass_id: str, ahead_of: Collection[str]) -> None:
        """Refuse as if this pass were being made now."""
        each, others = await self._host.read(
            lambda tx: (self._passes.get(tx, pass_id), self._others(tx, pass_id, ahead_of))
        )
        check_slots(self._host, self._locks, each, others)

    async def revoke(self, pass_id: str, by: str) -> Pass:
        """End the link at once, and start to clear the code. It needs no trusted clock."""

        def work(tx: Transaction) -> Pass:
            each = self._passes.get(tx, pass_id)
            # One that has ended is sealed all the same, in case a wrong clock ended it.
            if self._host.grants.revoke(tx, each.caller, by=by) and not each.is_over(tx.now_ms):
                self._audit(tx, "pass.revoked", each, by)
            tx.after_commit(self._scheduler.wake)
            return self._passes.get(tx, pass_id)

        return await self._host.write(work)

    async def retry(self, pass_id: str, by: str, manager: str = "") -> Pass:
        """Give each code that was given up on a new round of attempts."""

        def work(tx: Transaction) -> Pass:
            each = self._passes.get(tx, pass_id)
            codes = [code for code in each.codes if each.can_retry(code, tx.now_ms)]
            if not codes:
                raise Refusal("PASS_CONFLICT", "No code of this pass has been given up on.")
            for code in codes:
                salt = code.salt if code.held_slot else each.salt
                store.move(tx, code, "retry", by, sets=0, clears=0, trouble="", salt=salt)
            if not each.is_over(tx.now_ms):
                self._managers.check(tx, manager, each)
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
                    store.renew(tx, each, [code])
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
            raise Refusal(fault.code, f"{name} cannot take a code now. {fault.detail}")
        if refusal := await self._locks.recognise(name):
            raise Refusal("INVALID_PASS", refusal.detail)
        raise Refusal(
            "INVALID_PASS",
            f"{name} has no reserved slots. Reserve some under Settings > Door codes.",
        )

    async def _prepare(
        self, each: Pass, change: orders.Change, manager: str, also: Sequence[Grant]
    ) -> Pass:
        """The pass as it is asked for. All that needs a provider's answer is checked here."""
        host = self._host
        host.clock.require_trusted()
        wanted = [*orders.wanted_grants(change, host.capabilities), *also]
        names = [*(name for grant in wanted for name in grant.targets), *(change.locks or ())]
        await host.read(lambda tx: self._managers.check_names(tx, manager, names))
        before, each = each, orders.with_terms(each, change, host.clock.now_ms())
        for written in change.targets or ():  # Such a lock would be refused again as a door code.
            found = host.find_target(written)
            is_lock = found and found.target.traits.kind == "lock"
            if is_lock and (refusal := await self._locks.recognise(written)):
                raise Refusal("INVALID_PASS", f"A pass never unlocks a door. {refusal.detail}")
        if also or change.targets is not None or change.grants is not None:
            each = await with_grants(host, each, wanted)
        if change.locks is not None:
            held = {key: lock for lock in each.locks for key in (lock.name, lock.identity)}
            locks = [held.get(name) or await self.reserved_lock(name) for name in change.locks]
            each = each.with_locks(locks)
        if not (each.grants or each.locks):
            raise Refusal("INVALID_PASS", "Choose something for the guest to use, or a door code.")
        added = [lock for lock in each.locks if not before.has_lock(lock)]
        if each.starts_at_ms < host.clock.now_ms() + SOON_MS:
            await self._let_clears_finish(added)
        for lock in added:
            if host.find_target(lock.identity):
                await self._locks.survey(lock, refresh=bool(self._locks.unusable(lock)))
        if added and not before.codes:
            each = replace(each, salt=await self._fresh_salt(each), codes=()).with_locks(added)
        return each

    async def _let_clears_finish(self, locks: list[NamedTarget]) -> None:
        """A pass that was revoked a moment ago is about to free its slot, or to show why not."""
        identities = {lock.identity for lock in locks}
        with anyio.move_on_after(_CLEAR_WAIT_S):
            while identities and any(
                code.held_slot and code.lock.identity in identities and not code.trouble
                for each in await self._host.read(self._passes.with_open_codes)
                for code in each.codes
                if each.is_done_with(code, self._host.clock.now_ms())
            ):
                await anyio.sleep(0.05)

    async def _fresh_salt(self, each: Pass, tag: str = "") -> str:
        """One whose code is not obvious, and that no pass or slot is known to have."""
        others = await self._host.read(self._passes.with_open_codes)
        taken = {
            self._codes.digits(other, code) for other in others for code in (None, *other.codes)
        }
        while True:
            salt = tag + new_id()
            digits = self._codes.digits(replace(each, salt=salt))
            clash = is_obvious(digits) or digits in taken
            for lock in each.locks:
                with suppress(Refusal):  # It is checked again before the code is set.
                    clash = clash or bool(await self._locks.reader.find(lock, (), digits))
            if not clash:
                return salt

    def _open(self, tx: Transaction, pass_id: str) -> Pass:
        each = self._passes.get(tx, pass_id)
        if each.is_over(self._host.clock.now_ms()):
            raise Refusal("PASS_ENDED", "This pass is over, and stays so. Make a new one.")
        return each

    def _grant(self, tx: Transaction, each: Pass, by: str) -> None:
        self._host.grants.put(tx, each.grant_set(self._codes.digits(each)), by=by)
        if self._passes.get(tx, each.id).targets != each.targets:
            raise Refusal(
                "TARGET_REPLACED",
                "One of these names has just come to mean another device. Choose them again.",
            )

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

    def _audit(self, tx: Transaction, kind: str, each: Pass, by: str, **details: Any) -> None:
        reach = [named.name for named in (*each.targets, *each.locks)]
        tx.audit(kind, who=each.caller, by=by, targets=reach, ends_at_ms=each.ends_at_ms, **details)
        tx.after_commit(self._scheduler.wake)


def _terms(each: Pass) -> list[object]:
    """What two writers must not overwrite for each other."""
    return [getattr(each, key) for key in (*_CHANGEABLE, "ends_at_ms", "salt")]
