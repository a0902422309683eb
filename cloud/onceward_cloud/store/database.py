"""Runs work in a transaction, off the event loop. A write that returns is durable."""

import time
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, TypeVar

import anyio
import anyio.to_thread
from sqlalchemy import URL, Connection, Engine, create_engine, event, exc, make_url

from onceward import ConfigError, Refusal
from onceward_cloud import settings

T = TypeVar("T")

_CONNECTIONS = 8
_PATIENCE_S = 10


def now_ms() -> int:
    return time.time_ns() // 1_000_000


class Unavailable(Refusal):
    """The database did not answer. A write may have been committed all the same."""

    def __init__(self, cause: object) -> None:
        first_line = str(cause).partition("\n")[0]
        super().__init__("STORAGE_FAILED", f"The Cloud's database fails: {first_line}")


class Database:
    """A pool of connections. Work that changes a gateway locks that gateway's row first."""

    def __init__(self, where: settings.Database) -> None:
        self._engine = _sqlite(where) if where.file else _postgresql(where)
        self._readers = anyio.CapacityLimiter(_CONNECTIONS // 2)
        writers = 1 if where.file else _CONNECTIONS // 2
        self._writers = anyio.CapacityLimiter(writers)
        self._queue = anyio.Semaphore(writers + 1)

    async def read(self, work: Callable[[Connection], T]) -> T:
        return await anyio.to_thread.run_sync(self._run, work, False, limiter=self._readers)

    async def write(self, work: Callable[[Connection], T], *, urgent: bool = False) -> T:
        """`urgent` work goes ahead of the queue, so that load cannot cost a worker its lease."""
        async with nullcontext() if urgent else self._queue:
            return await anyio.to_thread.run_sync(self._run, work, True, limiter=self._writers)

    def close(self) -> None:
        self._engine.dispose()

    def _run(self, work: Callable[[Connection], T], writes: bool) -> T:
        try:
            with self._engine.connect() as db, db.execution_options(writes=writes).begin():
                return work(db)
        except exc.IntegrityError:
            detail = "Somebody else changed this at the same moment. Try again."
            raise Refusal("WRITE_CONFLICT", detail) from None
        except exc.DBAPIError as error:
            raise Unavailable(error.orig) from None


def _sqlite(where: settings.Database) -> Engine:
    assert where.file
    try:
        if not where.file.exists():
            where.file.touch(0o600)
    except OSError as error:
        raise ConfigError(f"{where.file} cannot be created: {error.strerror}.") from None
    engine = create_engine(
        URL.create("sqlite", database=str(where.file)),
        pool_size=_CONNECTIONS,
        connect_args={"timeout": _PATIENCE_S, "isolation_level": None},
    )

    @event.listens_for(engine, "connect")
    def prepare(link: Any, _: object) -> None:
        link.execute("PRAGMA journal_mode = WAL")
        link.execute("PRAGMA synchronous = FULL")

    @event.listens_for(engine, "begin")
    def begin(db: Connection) -> None:
        # SQLite ignores FOR UPDATE, so a writer locks the whole file instead.
        db.exec_driver_sql("BEGIN IMMEDIATE" if db.get_execution_options()["writes"] else "BEGIN")

    return engine


def _postgresql(where: settings.Database) -> Engine:
    url = make_url(where.url or "").set(drivername="postgresql+psycopg")
    if where.password_file:
        url = url.set(password=where.password_file.text)
    patience_ms = _PATIENCE_S * 1000
    return create_engine(
        url,
        pool_size=_CONNECTIONS,
        pool_pre_ping=True,
        connect_args={
            "connect_timeout": _PATIENCE_S,
            "tcp_user_timeout": patience_ms,
            "keepalives_idle": _PATIENCE_S,
            # A worker that freezes within a transaction must not keep its locks from the others.
            "options": f"-c idle_in_transaction_session_timeout={patience_ms} "
            + str(url.query.get("options", "")),
        },
    )
