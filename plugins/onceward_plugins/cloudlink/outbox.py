"""Delivers receipts to the Cloud, and sets aside one that the Cloud will not take.

Receipts are stored with their job's outcome, and leave only when the Cloud acknowledges them.

Each session starts an epoch for new receipts, while older ones drain in theirs. So a Cloud that has
lost its state, or a gateway that was restored, never has a new receipt wait behind a doubtful one.
"""

import logging
import math
import uuid
from collections import defaultdict
from collections.abc import Callable
from functools import partial

import anyio
import msgspec

from onceward import Host, Receipt, Refusal, Transaction
from onceward_plugins.cloudlink import spool
from onceward_plugins.cloudlink.session import Session
from onceward_plugins.cloudlink.spool import Entry
from onceward_plugins.cloudlink.storing import write_patiently
from onceward_plugins.cloudlink.wire.control import CHANNELS, DECISIONS
from onceward_plugins.cloudlink.wire.envelope import Delivery
from onceward_plugins.cloudlink.wire.signing import Members

MAX_RECEIPTS = 4096
_EPOCHS_FROM = "cloudlink.epochs_from"

StreamKey = tuple[str, int]
Change = Callable[[Transaction, list[Entry]], object]

log = logging.getLogger("onceward")


def context_of(offer: Members) -> bytes:
    """What a receipt repeats of its offer. The job carries it, so that a crash loses no receipt."""
    intent = offer["intent"]
    repeated = {
        "job_id": offer["job_id"],
        "capability_id": intent["capability_id"],
        "target": intent["target"],
        "intent_digest": offer["intent_digest"],
    }
    return msgspec.json.encode([CHANNELS[offer["message_kind"]].receipt_kind, repeated])


def restored(tx: Transaction) -> None:
    """Skip every epoch that the lost data may have used.

    An epoch is a time, which no restore brings back. But once the clock has been ahead, epochs
    only count on from there. A jump by the present time is longer at each restore.
    """
    if (last := spool.last_epoch(tx)) > tx.now_ms:
        tx.remember(_EPOCHS_FROM, last + tx.now_ms)


class Outbox:
    """The receipts that the Cloud has not acknowledged, and the streams that carry them."""

    def __init__(self, host: Host, credential: Callable[[], int]) -> None:
        self.waiting: dict[str, Entry] = {}
        """The unacknowledged, by batch id, oldest first."""
        self._host = host
        self._credential = credential
        self._epoch = 0
        self._session: Session | None = None
        self._settled: list[Entry] = []
        self._streams: set[StreamKey] = set()
        self._on_blocked: Callable[[StreamKey], object] = lambda _: None

    def load(self, tx: Transaction) -> None:
        self.waiting = {each.delivery.batch_id: each for each in spool.unacknowledged(tx)}
        self._epoch = max(spool.last_epoch(tx), tx.recall(_EPOCHS_FROM, int) or 0)
        self._begin_epoch()

    def in_state(self, state: str) -> list[Entry]:
        return [entry for entry in self.waiting.values() if entry.state == state]

    def add(self, tx: Transaction, receipt: Receipt, context: bytes) -> None:
        kind, repeated = msgspec.json.decode(context)
        now_ms = self._session.now_ms() if self._session else tx.now_ms
        payload = {
            "schema": CHANNELS[kind].receipt_schema,
            **repeated,
            "receipt_id": str(uuid.uuid4()),
            "receipt_sequence": "1",
            "stage": receipt.stage.value,
            "decision": DECISIONS[receipt.stage],
            "physical_outcome": receipt.physical_outcome,
            "observed_at_ms": str(receipt.finished_at_ms),
            "evidence_digest": receipt.evidence_digest,
            "audit": {"audit_record_id": receipt.audit_id, "status": "complete"},
        }
        if receipt.failure_code:
            payload["failure_code"] = receipt.failure_code
        entry = spool.append(tx, kind, self._epoch, self._credential(), now_ms, payload)
        tx.after_commit(lambda: self._queue(entry))

    async def repeat(self, job_id: str) -> None:
        """Send a job's receipt again, at its own position. At another it could block the stream."""
        entry = await self._host.read(lambda tx: spool.find(tx, job_id))
        if entry and self._can_send(entry) and self._session:
            self._session.send(entry.delivery)

    async def serve(self, session: Session) -> None:
        sending, blocked = anyio.create_memory_object_stream[StreamKey](math.inf)
        with sending, blocked:
            self._on_blocked = sending.send_nowait
            self._begin_epoch()
            await write_patiently(self._host, partial(self._change, self._follow_credential))
            try:
                self._session = session
                self._regroup(list(self.waiting.values()))
                async for key in blocked:
                    work = partial(self._unblock, key=key)
                    await write_patiently(self._host, partial(self._change, work))
            finally:
                self._session = None
                self._streams.clear()

    async def retry(self, job_id: str | None, by: str) -> int:
        """Give one set-aside receipt, or all of them, a new place. Returns how many."""
        return await self._review(job_id, by, "cloudlink.receipt_retried", self._move)

    async def dismiss(self, job_id: str | None, by: str) -> int:
        """Stop offering them to the Cloud. Their jobs stay on record."""
        return await self._review(job_id, by, "cloudlink.receipt_dismissed", spool.delete)

    async def _review(self, job_id: str | None, by: str, kind: str, change: Change) -> int:
        chosen: list[Entry] = []

        def work(tx: Transaction, entries: list[Entry]) -> None:
            chosen.extend(_set_aside(entries, job_id))
            change(tx, chosen)
            for entry in chosen:
                tx.audit(kind, job=f"cloud:{entry.job_id}", by=by)

        await self._host.write(partial(self._change, work))
        return len(chosen)

    def _begin_epoch(self) -> int:
        self._epoch = max(self._epoch + 1, self._host.clock.now_ms())
        return self._epoch

    def _can_send(self, entry: Entry) -> bool:
        session = self._session
        return bool(
            session and entry.credential_generation == session.binding.credential_generation
        )

    def _queue(self, entry: Entry) -> None:
        self.waiting[entry.delivery.batch_id] = entry
        if self._session and self._can_send(entry):
            key = entry.stream
            if key not in self._streams:
                self._streams.add(key)
                blocked = partial(self._on_blocked, key) if entry.state == "pending" else None
                self._session.open(key, self._settle, blocked)
            self._session.streams[key].push(entry.delivery)

    def _settle(self, delivery: Delivery) -> None:
        # Losing this write costs only a repeat, which the Cloud acknowledges again.
        self._settled.append(self.waiting.pop(delivery.batch_id))
        if len(self._settled) % 64 == 1:
            self._host.write_later(self._store_settled)

    def _store_settled(self, tx: Transaction) -> None:
        settled, self._settled = self._settled, []
        spool.acknowledge(tx, settled)

    def _change(self, work: Change, tx: Transaction) -> None:
        """Rearrange the table, and then make memory follow it."""
        self._store_settled(tx)
        work(tx, spool.unacknowledged(tx))
        tx.after_commit(partial(self._regroup, spool.unacknowledged(tx)))

    def _follow_credential(self, tx: Transaction, entries: list[Entry]) -> None:
        """A delivery keeps its credential generation for good, so a new one needs a new place."""
        pending = [entry for entry in entries if entry.state == "pending"]
        stale = {
            each.stream for each in pending if each.credential_generation != self._credential()
        }
        self._move(tx, [entry for entry in pending if entry.stream in stale])

    def _unblock(self, tx: Transaction, entries: list[Entry], key: StreamKey) -> None:
        stuck = [entry for entry in entries if entry.stream == key and entry.state == "pending"]
        if stuck:
            first, *rest = stuck
            spool.set_aside(tx, first)
            self._move(tx, rest)
            tx.audit("cloudlink.receipt_set_aside", job=f"cloud:{first.job_id}")
            message = "cloudlink: the Cloud will not take the receipt of %s. It is set aside."
            tx.after_commit(lambda: log.warning(message, first.job_id))

    def _move(self, tx: Transaction, entries: list[Entry]) -> None:
        spool.move(tx, entries, self._begin_epoch(), self._credential())
        self._begin_epoch()

    def _regroup(self, entries: list[Entry]) -> None:
        """Reopen the streams that have changed. The others keep their timers."""
        before, after = _by_stream(list(self.waiting.values())), _by_stream(entries)
        kept = {key for key in self._streams if before[key] == after[key] != []}
        for key in self._streams - kept:
            assert self._session
            del self._session.streams[key]
        self._streams = set(kept)
        self.waiting = {entry.delivery.batch_id: entry for entry in entries}
        for entry in entries:
            if entry.stream not in kept:
                self._queue(entry)


def _by_stream(entries: list[Entry]) -> dict[StreamKey, list[Entry]]:
    streams = defaultdict(list)
    for entry in entries:
        streams[entry.stream].append(entry)
    return streams


def _set_aside(entries: list[Entry], job_id: str | None) -> list[Entry]:
    chosen = [
        each for each in entries if each.state == "set-aside" and job_id in (None, each.job_id)
    ]
    if job_id and not chosen:
        raise Refusal(
            "RECEIPT_NOT_FOUND",
            "No such receipt is set aside. `onceward cloudlink receipts` lists them.",
        )
    return chosen
