"""The running gateway's database: one writer, which groups all waiting work into one commit.

Nobody hears of a write before it is durable and the commit mark has been moved past it.
Statements run on the event loop, where they take microseconds and see the same topology as
everything else. Only the commit, which waits for the disk, and reads run in threads.
"""

import asyncio
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import anyio
import anyio.to_thread
import apsw

from onceward.callbacks import log_fault, notify
from onceward.clock import Clock
from onceward.errors import StorageError
from onceward.pending import Pending
from onceward.store.facts import read_fact
from onceward.store.folder import BUSY_WAIT_MS, open_read_only
from onceward.store.keys import Keys
from onceward.store.mark import COMMITS, read_mark, write_mark
from onceward.store.transaction import Transaction

T = TypeVar("T")
Work = Callable[[Transaction], Any]

LATEST_TIME = "onceward.latest_time_ms"
DISK_ERRORS = (
    apsw.IOError,
    apsw.FullError,
    apsw.ReadOnlyError,
    apsw.CantOpenError,
    apsw.CorruptError,
    apsw.NotADBError,
    apsw.BusyError,
)
_RIDE_WAIT_S = 1.0
_MERGE_AT_BYTES = 7 << 20
"""A merge writes each block once, however many commits changed it, so rare ones write less."""
_SCRUB_AGAIN_S = 0.1
_SCRUB_WAIT_S = 10.0

log = logging.getLogger("onceward")


class Database:
    """Writes and reads on an opened folder. Nothing is written unless `run` is running."""

    def __init__(self, connection: apsw.Connection, keys: Keys, clock: Clock) -> None:
        self.keys = keys
        self.failure: StorageError | None = None
        """Why the latest commit failed, until one succeeds."""
        self.commits = 0
        self._connection = connection
        self._path = Path(connection.filename)
        self._clock = clock
        self._waiting: list[tuple[Work, Pending[Any] | None]] = []
        self._urgent = False
        self._closing = False
        self._scrubbed: asyncio.Event | None = None
        """There while erased rows are still in the write-ahead log."""
        self._wake = asyncio.Event()
        # A thread of its own: anyio's pool costs each commit several more turns of the loop.
        self._commit_thread = ThreadPoolExecutor(1, "commit")
        self._read_threads = anyio.CapacityLimiter(4)
        self._readers: list[apsw.Connection] = []
        self._mark = read_mark(self._path.parent)
        self._marking = True
        self._log_pages = 0
        self._merge_at_pages = _MERGE_AT_BYTES // connection.pragma("page_size")
        # This takes the place of SQLite's own merging, which would not say when it is done.
        connection.set_wal_hook(self._note_log_size)
        self._count = read_fact(connection, COMMITS, int) or 0
        self.last_seen_ms = read_fact(connection, LATEST_TIME, int)
        """The time of the last commit before this start."""
        clock._reset(self.last_seen_ms or 0)

    def write(self, work: Callable[[Transaction], T]) -> Pending[T]:
        """Run `work` in the next commit. Awaiting gives its result once that is durable."""
        if self._closing:
            return Pending.failed(StorageError("the gateway has stopped"))
        pending: Pending[T] = Pending()
        self._waiting.append((work, pending))
        self._urgent = True
        self._wake.set()
        return pending

    def write_later(self, work: Work) -> None:
        """Let `work` ride on another commit, or on its own within a second. It may be lost."""
        if not self._waiting:
            self._wake.set()
        self._waiting.append((work, None))

    async def read(self, work: Callable[[Transaction], T]) -> T:
        """Run `work` in a thread, on a read-only snapshot of what is committed."""
        now_ms = self._clock.now_ms()

        def run() -> T:
            try:
                connection = self._readers.pop()
            except IndexError:
                connection = open_read_only(self._path)
            try:
                connection.execute("BEGIN")
                return work(Transaction(connection, self.keys, now_ms))
            finally:
                if connection.in_transaction:
                    connection.execute("ROLLBACK")
                self._readers.append(connection)

        try:
            return await anyio.to_thread.run_sync(run, limiter=self._read_threads)
        except DISK_ERRORS as error:
            raise StorageError(error) from None

    async def erase(self, work: Callable[[Transaction], T]) -> T:
        """Like `write`, but what it deletes also leaves the write-ahead log.

        A read that began earlier holds that up. After a long wait, it is left for when that ends.
        """

        def marked(tx: Transaction) -> T:
            result = work(tx)
            self._scrubbed = self._scrubbed or asyncio.Event()
            return result

        result = await self.write(marked)
        if scrubbed := self._scrubbed:
            with anyio.move_on_after(_SCRUB_WAIT_S):
                await scrubbed.wait()
            if not scrubbed.is_set():
                log.warning("Erased rows stay in the write-ahead log until a long read has ended.")
        return result

    def mark_time(self, tx: Transaction) -> None:
        """Store the gateway's time, so that no restart finds an earlier one."""
        tx.remember(LATEST_TIME, self._clock.now_ms())

    async def run(self) -> None:
        """Commit until `close`. It cannot be cancelled, so no commit is cut in half."""
        with anyio.CancelScope(shield=True), self._commit_thread:
            while self._waiting or not self._closing:
                if not (self._urgent or self._closing):
                    self._wake.clear()
                    if not (self._waiting or self._scrubbed):
                        await self._wake.wait()
                        continue
                    with anyio.move_on_after(_SCRUB_AGAIN_S if self._scrubbed else _RIDE_WAIT_S):
                        await self._wake.wait()
                batch, self._waiting, self._urgent = self._waiting, [], False
                if batch:
                    await self._commit(batch)
                if self._scrubbed:
                    await self._scrub(self._scrubbed)
            for reader in self._readers:
                reader.close()

    def close(self) -> None:
        """Take no more writes. `run` returns once those that wait are committed."""
        self._closing = True
        self._wake.set()

    async def _commit(self, batch: list[tuple[Work, Pending[Any] | None]]) -> None:
        connection = self._connection
        results: list[tuple[Transaction, Any]] = []
        try:
            connection.execute("BEGIN IMMEDIATE")
            changed, schema = False, connection.pragma("schema_version")
            for work, _ in batch:
                tx = Transaction(connection, self.keys, self._clock.now_ms())
                before = connection.total_changes()
                result = attempt(tx, work)
                changed |= connection.total_changes() > before and not isinstance(result, Exception)
                results.append((tx, result))
            if changed or connection.pragma("schema_version") != schema:
                self.mark_time(tx)
                tx.remember(COMMITS, self._count + 1)
                await asyncio.wrap_future(self._commit_thread.submit(self._flush, tx.now_ms))
                self.commits += 1
                self.failure = None
            elif all(isinstance(result, Exception) for _, result in results):
                connection.execute("ROLLBACK")
            else:
                # Work can write what no counter shows. If it did not, this touches no file.
                await asyncio.wrap_future(self._commit_thread.submit(connection.execute, "COMMIT"))
        except apsw.Error as error:
            self._abandon(batch, StorageError(error))
            return
        for (_, pending), (tx, result) in zip(batch, results, strict=True):
            notify(tx._callbacks)
            if not isinstance(result, Exception):
                if pending:
                    pending.resolve(result)
            elif pending:
                pending.fail(result)
            else:
                log_fault("A deferred write", result)

    def _flush(self, at_ms: int) -> None:
        self._connection.execute("COMMIT")
        self._count += 1
        self._mark = self._mark._replace(commits=self._count, at_ms=at_ms)
        if self._log_pages >= self._merge_at_pages:
            self._merge_log(apsw.SQLITE_CHECKPOINT_PASSIVE)
        self._store_mark()

    def _store_mark(self) -> None:
        try:
            write_mark(self._path.parent, self._mark)
            self._marking = True
        except OSError as error:
            # The commit stands, so its work must not be told that it failed.
            if self._marking:
                log.warning(
                    "Lost commits may go unnoticed: the mark cannot be written (%s).", error
                )
            self._marking = False

    async def _scrub(self, scrubbed: asyncio.Event) -> None:
        if await asyncio.wrap_future(self._commit_thread.submit(self._empty_log)):
            scrubbed.set()
            self._scrubbed = None

    def _empty_log(self) -> bool:
        # Waiting here for a reader would hold up every job's commit.
        self._connection.set_busy_timeout(0)
        is_empty = self._merge_log(apsw.SQLITE_CHECKPOINT_TRUNCATE)
        self._connection.set_busy_timeout(BUSY_WAIT_MS)
        if is_empty:
            self._store_mark()
        return is_empty

    def _merge_log(self, mode: int) -> bool:
        """Move the write-ahead log into the database's file, and say whether all of it went."""
        try:
            pages, merged = self._connection.wal_checkpoint("main", mode)
        except DISK_ERRORS:
            return False
        if pages == merged:
            self._mark = self._mark._replace(merged=self._count)
        return pages == merged

    def _note_log_size(self, _connection: apsw.Connection, _name: str, pages: int) -> int:
        self._log_pages = pages
        return apsw.SQLITE_OK

    def _abandon(self, batch: list[tuple[Work, Pending[Any] | None]], error: StorageError) -> None:
        if self._connection.in_transaction:
            self._connection.execute("ROLLBACK")
        if not self.failure:
            log.error("%s", error)
        self.failure = error
        for _, pending in batch:
            if pending:
                pending.fail(StorageError(error.cause))


def attempt(tx: Transaction, work: Callable[[Transaction], T]) -> T | Exception:
    """Run work so that its own exception undoes it alone. A disk fault undoes the whole commit."""
    callbacks = len(tx._callbacks)
    tx._connection.execute("SAVEPOINT work")
    result: T | Exception
    try:
        result = work(tx)
    except DISK_ERRORS:
        raise
    except Exception as error:
        tx._connection.execute("ROLLBACK TO work")
        del tx._callbacks[callbacks:]
        result = error
    tx._connection.execute("RELEASE work")
    return result
