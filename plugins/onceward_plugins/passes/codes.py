"""Sets and clears the door codes of passes, one look at a time.

A look reads the lock, moves the code's state and sends at most one job. So every job follows a
fresh reading of its slot, and a further attempt is always a new job.
"""

from contextlib import suppress
from functools import partial
from secrets import token_hex
from typing import Any

import msgspec

from onceward import Host, Receipt, Refusal, Request, Source, Stage, StorageError, Transaction
from onceward_capabilities.locks import Reading
from onceward_plugins.passes import evidence, store
from onceward_plugins.passes.derivation import door_code
from onceward_plugins.passes.locks import Locks
from onceward_plugins.passes.model import CODE_CALLER, Code, NamedTarget, Pass
from onceward_plugins.passes.states import (
    HOLDING,
    LEAVING,
    LINGERING,
    MAX_SETS,
    OPEN,
    State,
    after,
    next_step,
)

_NEVER_TOOK = (
    f"The lock did not take it in {MAX_SETS} attempts. Locks silently drop a code that they "
    "already hold, or one of the wrong length (see `code_length`)."
)
_LOST = {
    "empty": "It was in the lock, but its slot now reads empty.",
    "inactive": "It was in the lock, but has been switched off or removed there.",
}
_LEFT = {"match": "this code", "masked": "a masked code", "inactive": "a user or a disabled code"}
_MAY_ARRIVE = (
    "A call to set it had no answer, and may still arrive. The gateway watches the slot for "
    f"{evidence.OVERDUE_MS // 60_000} minutes after that call."
)
_OUT_OF_REACH = ("PROVIDER_UNAVAILABLE", "TARGET_UNAVAILABLE")


def on_final(tx: Transaction, receipt: Receipt, context: bytes) -> None:
    """Count an attempt in the commit that ends it, so that no crash loses or doubles one."""
    code = store.current(tx, msgspec.json.decode(context, type=Code))
    accepted = receipt.stage is Stage.PROVIDER_ACCEPTED
    sent = receipt.stage is not Stage.EDGE_REJECTED
    if receipt.capability == code.set_code:
        store.revise(tx, code, partial(evidence.after_set, stage=receipt.stage, now_ms=tx.now_ms))
        store.amend(tx, code, sets=code.sets + sent, trouble="" if accepted else receipt.detail)
        return
    is_done = accepted or receipt.failure_code == "SLOT_EMPTY"
    store.amend(tx, code, clears=code.clears + sent, trouble="" if is_done else receipt.detail)
    if is_done:
        store.move(tx, code, "cleared")


class Codes:
    """Brings what a lock holds into line with a pass. `CodeScheduler` decides when."""

    def __init__(self, host: Host, source: Source, passes: store.Passes, locks: Locks) -> None:
        self._host = host
        self._source = source
        self._passes = passes
        self._locks = locks
        self._reader = locks.reader

    def digits(self, each: Pass, code: Code | None = None) -> str:
        """The pass's door code, or the one in a lock, which may be older."""
        return door_code(self._host.digest, each.id, each.code_length, (code or each).salt)

    async def tend(
        self, each: Pass, code: Code, *, earliest_ms: int, may_send: bool
    ) -> tuple[Code, Receipt | None]:
        """The code as this look leaves it, and the receipt of the job that it led to, if any."""
        write, receipt = self._host.write, None
        try:
            if code.state is State.UNSURE:
                code = await self._search(each, code)
            if each.evicts(code, earliest_ms):
                code = await self._evict(each, code, earliest_ms)
            is_due = each.wants_code(self._host.clock.now_ms()) and not code.dropped
            if code.state is State.WAITING and is_due:
                code = await self._claim(each, code)
            elif code.state in HOLDING | LINGERING:
                code = await self._observe(each, code, earliest_ms)
            if may_send:
                receipt = await self._act(each, code)
        except StorageError:
            raise
        except Refusal as refusal:
            if code.state is not State.MISSING:  # Why it is missing matters more.
                await write(partial(store.amend, code=code, trouble=refusal.detail))
        return await self._host.read(lambda tx: store.current(tx, code)), receipt

    async def holder(self, lock: str, slot: int) -> str | None:
        """The pass whose code is in this slot, unless the lock says that it holds another."""
        code = (await self._host.read(lambda tx: store.holders(tx, lock))).get(slot)
        if code is None:
            return None
        each = await self._host.read(lambda tx: self._passes.get(tx, code.pass_id))
        with suppress(Refusal):
            seen = await self._reader.recall(code.lock, (slot,), self.digits(each, code))
            if seen.get(slot) == "differs":
                return None
        return each.caller

    async def clear_stray(self, lock: NamedTarget, slot: int, by: str) -> Receipt:
        """Clear a reserved slot that no pass holds. Only the owner's word leads here."""
        if slot not in self._locks.slots(lock.identity):
            raise Refusal("SLOT_NOT_FOUND", f"Slot {slot} of {lock.name} is not reserved.")
        if slot in await self._host.read(lambda tx: store.holders(tx, lock.identity)):
            raise Refusal("SLOT_CONFLICT", f"A pass holds slot {slot}. Revoke that pass instead.")
        clear = (await self._reader.kind(lock)).clear_code
        return await self._source.submit(_request(lock, clear, by, None, code_slot=slot))

    async def _evict(self, each: Pass, code: Code, earliest_ms: int) -> Code:
        copy = None
        if code.state is State.WAITING:
            try:
                copy = await self._copy(each, code)
            except Refusal as refusal:
                if refusal.code in _OUT_OF_REACH:  # Any other lock is not worth waiting for.
                    raise

        def work(tx: Transaction) -> Code:
            # The pass may have been extended while a slow lock kept this look waiting.
            if not self._passes.get(tx, code.pass_id).evicts(code, earliest_ms):
                return code
            if copy:
                return store.move(tx, code, "copy", slot=copy)
            if code.state is State.WAITING and code.clears:  # It was in the lock in earlier hours.
                return store.move(tx, code, "gone")
            # Why a code in the lock cannot be read is also why it cannot be cleared.
            kept = {"trouble": code.trouble} if code.state is State.SET else {}
            return store.move(tx, code, "over", **kept)

        return await self._host.write(work)

    async def _copy(self, each: Pass, code: Code) -> int | None:
        """Another slot with this code. An owner may have typed it in for a guest at the door."""
        twins = await self._twins(each, code)
        if code.held_slot in twins:
            raise Refusal("SLOT_CONFLICT", "The lock still reports this code in the slot.")
        return next(iter(twins), None)

    async def _twins(self, each: Pass, code: Code) -> list[int]:
        reserved = self._locks.slots(code.lock.identity)
        return await self._reader.find(code.lock, reserved, self.digits(each, code))

    async def _search(self, each: Pass, code: Code) -> Code:
        adopted = await self._adopt(code, await self._twins(each, code))
        return adopted or await self._host.write(
            lambda tx: store.move(tx, code, "empty", salt=self._passes.get(tx, each.id).salt)
        )

    async def _adopt(self, code: Code, twins: list[int]) -> Code | None:
        """If the lock holds this code already, take its slot. Refuses while that is not free."""
        if not twins:
            return None
        for slot in await self._free(code):
            if slot in twins:
                taken = await self._taking(code, slot, "match")
                return await self._host.write(
                    partial(store.move, code=code, event="match", **taken)
                )
        raise Refusal(
            "CODE_DUPLICATE",
            f"Slot {twins[0]} already holds the same code, which this pass cannot clear. Change "
            "that one, then replace this pass's code.",
        )

    async def _claim(self, each: Pass, code: Code) -> Code:
        """Take the first reserved slot that the lock itself reports empty."""
        self._host.clock.require_trusted()
        free, reasons = await self._free(code), []
        recalled = await self._reader.recall(code.lock, free, self.digits(each, code))
        twins = sorted(slot for slot, seen in recalled.items() if seen == "match")
        if adopted := await self._adopt(code, twins):
            return adopted
        for slot in free:
            try:
                # A lock whose cache shows another's digits is not woken to say so again.
                is_used = recalled.get(slot) == "differs"
                if not is_used and await self._reader.read(code.lock, slot, None) == "empty":
                    taken = await self._taking(code, slot, "empty")
                    return await self._host.write(partial(self._take, code=code, taken=taken))
                reasons.append(f"slot {slot} is in use")
            except Refusal as refusal:
                if refusal.code != "SLOT_NOT_FOUND":
                    raise
                reasons.append(f"slot {slot} does not exist")
        raise Refusal(
            "NO_FREE_SLOT",
            f"No reserved slot is free: {', '.join(reasons) or 'other passes hold them all'}.",
        )

    async def _taking(self, code: Code, slot: int, seen: Reading) -> dict[str, Any]:
        """What is stored of a code that takes a slot."""
        set_code = (await self._reader.kind(code.lock)).set_code
        fresh = {"sets": 0, "clears": 0, "unseen_sets": 0}
        return {"slot": slot, "seen": seen, "set_code": set_code, "salt": code.salt, **fresh}

    def _take(self, tx: Transaction, code: Code, taken: dict[str, Any]) -> Code:
        code = store.move(tx, code, "claimed", **taken)
        self.regrant(tx, code.pass_id, by=CODE_CALLER)
        return code

    def regrant(self, tx: Transaction, pass_id: str, by: str) -> None:
        """Let the pass's grant set cover the slots that it holds now. Refuses if it is revoked."""
        each = self._passes.get(tx, pass_id)
        self._host.grants.put(tx, each.grant_set(self.digits(each)), by=by)

    async def _free(self, code: Code) -> list[int]:
        slots = self._locks.slots(code.lock.identity)
        if not slots:
            raise Refusal("NO_FREE_SLOT", f"{code.lock.name} has no reserved slots.")
        held = await self._host.read(lambda tx: store.holders(tx, code.lock.identity))
        return [slot for slot in slots if slot not in held]

    async def _observe(self, each: Pass, code: Code, now_ms: int) -> Code:
        seen = await self._reading(each, code)
        if code.state in HOLDING:
            change = partial(evidence.after_reading, seen=seen, now_ms=now_ms)
            code = await self._host.write(partial(store.revise, code=code, change=change))
            seen = code.seen
        lets_go = seen == "differs" or (seen == "empty" and code.state in LEAVING)
        if lets_go and code.unanswered:
            raise Refusal("SLOT_CONFLICT", _MAY_ARRIVE)
        is_gone = code.state in LINGERING and after(code.state, seen) not in OPEN
        if is_gone and (copy := await self._copy(each, code)):
            return await self._host.write(lambda tx: store.move(tx, code, "copy", slot=copy))
        changes = {}
        if code.state in (State.SET, State.COPIED):
            changes["trouble"] = _LOST.get(seen, "") if code.state is State.SET else ""
        elif code.state in LEAVING and code.clears and seen in _LEFT:
            changes["trouble"] = f"The lock still reports {_LEFT[seen]} in the slot."

        def work(tx: Transaction) -> Code:
            store.move(tx, code, seen, **changes)
            if is_gone:
                store.renew(tx, self._passes.get(tx, each.id), [code])
            return store.current(tx, code)

        return await self._host.write(work)

    async def _reading(self, each: Pass, code: Code) -> Reading:
        """The lock is woken only if a job is due, or if a cache tells of a change."""
        slot, digits = code.slot or 0, self.digits(each, code)
        if next_step(code.state, code.sets, code.clears) is None:
            seen = (await self._reader.recall(code.lock, (slot,), digits)).get(slot, "unknown")
            if seen != "unknown" and after(code.state, seen) is code.state:
                return seen
        return await self._reader.read(code.lock, slot, digits)

    async def _act(self, each: Pass, code: Code) -> Receipt | None:
        step = next_step(code.state, code.sets, code.clears)
        if step is None:
            return None
        if step == "give up":
            trouble = f"{_NEVER_TOOK} {code.trouble}".strip()
            await self._host.write(lambda tx: store.move(tx, code, "spent", trouble=trouble))
            return None
        context = msgspec.json.encode(Code(code.pass_id, code.lock))
        capability, secret = (await self._reader.kind(code.lock)).clear_code, {}
        if step == "set":
            capability, secret = code.set_code, {"usercode": self.digits(each, code)}
        request = _request(
            code.lock, capability, each.caller, context, code_slot=code.slot, **secret
        )
        # A job that is sure to be refused would only fill the record.
        preview = await self._host.dry_run(request)
        if not preview.allowed:
            raise Refusal(preview.failure_code or "CAPABILITY_DENIED", preview.detail)
        return await self._source.submit(request)


def _request(
    lock: NamedTarget, capability: str, behalf: str, context: bytes | None, **arguments: object
) -> Request:
    # The id is random: a counter would repeat itself after a restore.
    return Request(
        job_id=f"{CODE_CALLER}/{token_hex(10)}",
        caller=CODE_CALLER,
        on_behalf_of=behalf,
        capability=capability,
        target=lock.identity,
        arguments=arguments,
        context=context,
    )
