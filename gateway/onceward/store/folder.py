"""The data folder: its lock, and the ways to open its database.

One process writes to a folder. Its database is judged before anything is written, and is opened or
refused but never recreated.
"""

import fcntl
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import apsw

from onceward.errors import OncewardError
from onceward.store import migrations
from onceward.store.facts import read_fact
from onceward.store.key_checks import check_keys, store_check_values
from onceward.store.keys import Keys, write_durably
from onceward.store.mark import COMMITS, MARK_FILE, Mark, read_mark, write_mark

DATABASE_FILE = "onceward.db"
IN_USE_FILE = "in-use"
LOCK_FILE = "lock"
BUSY_WAIT_MS = 5_000
REPLACED = "replaced-"
"""How the names start under which a folder keeps what it no longer uses."""

_LOG_FILE = DATABASE_FILE + "-wal"
_KEPT_STATEMENTS = 512
"""The most that apsw allows. It drops a statement once so many others have run, even repeats."""
_CHECKED_AT_START_BYTES = 16 << 20
"""Reading more would hold up a start. `onceward doctor` checks any size."""


class FolderBusy(OncewardError):
    """Another process holds the folder."""


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold the folder. The kernel lets go of it however the process ends."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = (folder / LOCK_FILE).open("a")
    except OSError as error:
        raise OncewardError(
            f"The data folder {folder} cannot be written: {error.strerror}. "
            "Give this user write access, or change data_dir."
        ) from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise FolderBusy(
                f"Another gateway is using {folder}. Stop it first: two would repeat jobs."
            ) from None
        yield


@contextmanager
def opened(folder: Path) -> Iterator[tuple[apsw.Connection, Keys]]:
    """Open a locked folder's database for writing, with the core's tables up to date.

    It is made if the folder is new. Before committing anything, ask `lost_commits`.
    """
    path = folder / DATABASE_FILE
    if (folder / IN_USE_FILE).exists():
        _require_database(folder)
    elif not _size(path):
        Keys.create(folder)
        path.touch(0o600)
    keys = Keys(folder)
    try:
        with explained(path, "It was left as it is. "):
            _judge(folder, keys)
    except OSError as error:
        raise OncewardError(f"{error.filename or folder}: {error.strerror}.") from None
    with (
        explained(path),
        closing(apsw.Connection(str(path), statementcachesize=_KEPT_STATEMENTS)) as connection,
    ):
        try:
            _configure(connection)
            if not (folder / IN_USE_FILE).exists():
                write_durably(folder / IN_USE_FILE, b"")
            migrations.migrate(connection, "onceward", migrations.CORE)
            store_check_values(connection, keys)
            yield connection, keys
        except apsw.Error:
            # Closing would merge the log into a file that is not to be trusted, and delete it.
            connection.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)
            raise


@contextmanager
def reading(folder: Path) -> Iterator[apsw.Connection]:
    """Read the database, whether or not a gateway is using it or the folder can be written."""
    require_used(folder)
    _require_database(folder)
    path = folder / DATABASE_FILE
    with explained(path):
        try:
            connection, unlocked = open_read_only(path), None
        except (apsw.CantOpenError, apsw.ReadOnlyError):
            # SQLite cannot make the files by which it shares a database, so nobody has it open.
            unlocked = _written_at(folder)
            connection = _open_untouched(path)
        with closing(connection):
            yield connection
        if unlocked and unlocked != _written_at(folder):
            raise OncewardError(f"A gateway started while {path} was being read. Try again.")


def lost_commits(connection: apsw.Connection, mark: Mark) -> int:
    """How many commits the database once had and now lacks. Read the mark first."""
    return max(mark.commits - (read_fact(connection, COMMITS, int) or 0), 0)


def require_used(folder: Path) -> None:
    """Raise `OncewardError` unless a gateway has run in the folder."""
    if not (folder / IN_USE_FILE).exists():
        raise OncewardError(f"No gateway has run in {folder} yet. Check data_dir.")


def check_whole(connection: apsw.Connection) -> None:
    """Read every page. Use it inside `explained`."""
    if (verdict := connection.execute("PRAGMA quick_check(1)").get) != "ok":
        raise apsw.CorruptError(verdict)


def open_read_only(path: Path) -> apsw.Connection:
    """A connection that can read beside a writer."""
    connection = apsw.Connection(str(path), flags=apsw.SQLITE_OPEN_READONLY)
    connection.set_busy_timeout(BUSY_WAIT_MS)
    connection.pragma("cache_size", -64)  # Every commit empties a reader's cache anyway.
    return connection


@contextmanager
def explained(path: Path, assurance: str = "") -> Iterator[None]:
    """Turn SQLite's complaints about a file into advice."""
    try:
        try:
            yield
        except apsw.IOError as error:
            if getattr(error, "extendedresult", None) == apsw.SQLITE_IOERR_SHORT_READ:
                raise apsw.CorruptError("it has been cut short") from None
            raise
    except (apsw.CorruptError, apsw.NotADBError) as error:
        raise OncewardError(
            f"{path} is damaged ({error}). {assurance}"
            "Run `onceward restore FILE` with the newest backup."
        ) from None
    except (apsw.IOError, apsw.FullError, apsw.ReadOnlyError, apsw.CantOpenError) as error:
        raise OncewardError(
            f"{path} cannot be used ({error}). Check the disk, its free space and the file's owner."
        ) from None


def _judge(folder: Path, keys: Keys) -> None:
    """Refuse a harmed folder without changing a byte of it, and bring the mark into line."""
    path, log, mark = folder / DATABASE_FILE, folder / _LOG_FILE, read_mark(folder)
    foreign_log = _size(log) > 0 and _predates_its_log(path, mark)
    with closing(_open_untouched(path, ignore_log=foreign_log)) as connection:
        needed = connection.pragma("page_count") * connection.pragma("page_size")
        if needed > _size(path) + _size(log):
            raise apsw.CorruptError("it has been cut short")
        if _size(path) <= _CHECKED_AT_START_BYTES:
            check_whole(connection)
        migrations.check_version(connection, "onceward", migrations.CORE)
        check_keys(connection, keys, folder)
        lost = lost_commits(connection, mark)
        commits = read_fact(connection, COMMITS, int) or 0
    if foreign_log:
        # Replayed over an older file, it would give a mix of two moments that looks up to date.
        log.rename(folder / f"{REPLACED}log-{mark.commits}")
    if lost:
        # It stays ahead, and so keeps the alarm up, until the commit that deals with the loss.
        write_durably(folder / MARK_FILE, mark._replace(merged=0).encode())
    elif not _size(log):
        with suppress(OSError):  # On a full disk. A mark that is behind does no harm.
            write_mark(folder, Mark(commits, commits, mark.at_ms))


def _predates_its_log(path: Path, mark: Mark) -> bool:
    """Whether an older file has been put in place of the one that the log belongs to."""
    # A crash during a merge leaves a file that makes sense only with its log.
    with suppress(apsw.Error), closing(_open_untouched(path, ignore_log=True)) as connection:
        commits = read_fact(connection, COMMITS, int)
        return commits is not None and commits < mark.merged
    return False


def _open_untouched(path: Path, *, ignore_log: bool = False) -> apsw.Connection:
    """Read a database that nobody is writing, without making, merging or deleting any file."""
    uri, flags = path.absolute().as_uri(), apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI
    if ignore_log or not (_size(path) and _size(path.with_name(_LOG_FILE))):
        return apsw.Connection(uri + "?immutable=1", flags=flags)
    # Without locks and in exclusive mode, SQLite keeps the log's index in memory.
    connection = apsw.Connection(uri, flags=flags, vfs="unix-none")
    connection.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)
    connection.pragma("locking_mode", "EXCLUSIVE")
    return connection


def _configure(connection: apsw.Connection) -> None:
    connection.set_busy_timeout(BUSY_WAIT_MS)
    for name, value in (
        # A job touches a few bytes on each of many pages, and each is written whole. This is the
        # smallest size. A database that exists keeps its own.
        ("page_size", 512),
        ("cache_size", -512),  # In KiB. The kernel's cache is behind it.
        ("journal_mode", "WAL"),
        ("synchronous", "FULL"),
        ("foreign_keys", "ON"),
        ("secure_delete", "ON"),
        ("temp_store", "MEMORY"),
        ("journal_size_limit", 8 << 20),
    ):
        connection.pragma(name, value)


def _require_database(folder: Path) -> None:
    if not _size(path := folder / DATABASE_FILE):
        raise OncewardError(
            f"{path} is missing or empty, though this folder has been used. A new database "
            "would let old jobs run again. Run `onceward restore FILE` with the newest "
            "backup, or move the whole folder away to start afresh."
        )


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _written_at(folder: Path) -> tuple[int, int]:
    return (folder / DATABASE_FILE).stat().st_mtime_ns, _size(folder / _LOG_FILE)
