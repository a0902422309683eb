"""Restores: of a data folder alone, or of a whole gateway into a new folder.

A backup is unpacked, checked and suspended beside its destination before anything there changes.
Nothing is written outside the destination, and nothing in it is overwritten or deleted.
"""

import os
import re
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from onceward.config import file as config_file
from onceward.errors import OncewardError
from onceward.offline.backup import contents, is_backup
from onceward.offline.setup_files import CONFIGURATION, ELSEWHERE, NAMED_FILES
from onceward.runtime.controls import OWNER
from onceward.runtime.restores import Cause, treat_as_restored
from onceward.store import folder as data
from onceward.store.database import LATEST_TIME
from onceward.store.keys import KEY_FILES, sync, write_durably
from onceward.store.mark import COMMITS, read_mark
from onceward.store.transaction import Transaction

_DATA_DIR = re.compile(rb"""(?m)^(\xef\xbb\xbf)?[ \t]*["']?data_dir["']?[ \t]*=[^\r\n]*""")


def restore(path: Path, folder: Path, now_ms: int, *, accept_clock: bool = False) -> Path | None:
    """Replace a data folder's contents with a backup's. The configuration is left alone.

    Returns the folder that now holds what was replaced, if there was anything.
    """
    with data.locked(folder), _unpacked(path, folder) as staged:
        _suspend(staged, "backup", now_ms, accept_clock, read_mark(folder).commits)
        return _swap(staged, folder, now_ms)


def restore_whole(
    path: Path, config: Path, now_ms: int, *, accept_clock: bool = False
) -> list[str]:
    """Make `config`, the files that it names and its data folder from a whole backup.

    Returns a sentence for each thing that could not be put back where it was.
    """
    home = config.absolute().parent
    with _unpacked(path, home) as staged:
        saved, files = staged / CONFIGURATION, staged / NAMED_FILES
        if not saved.is_file():
            raise OncewardError(
                f"{config} does not exist, and {path} holds only a data folder. Name your "
                "configuration with -c, or write one with `onceward init`, and restore again."
            )
        _suspend(staged, "whole folder", now_ms, accept_clock, 0)
        data_dir, notes = _data_dir_within(saved)
        (files / data_dir).mkdir(0o700, parents=True, exist_ok=True)
        for entry in (*contents(staged), staged / data.IN_USE_FILE):
            _move_within_scratch(entry, files / data_dir / entry.name)
        for file in filter(Path.is_file, sorted((files / ELSEWHERE).rglob("*"))):
            notes.append(
                f"/{file.relative_to(files / ELSEWHERE)} was outside the configuration's folder. "
                f"It is now {home / file.relative_to(files)}: move it back, or change its setting."
            )
        (files / config.name).unlink(missing_ok=True)  # Its folder was also the data folder.
        _move_in({entry: home / entry.name for entry in files.iterdir()}, saved, config)
        return notes


@contextmanager
def _unpacked(path: Path, folder: Path) -> Iterator[Path]:
    """The backup's files, in a scratch folder inside `folder`."""
    damaged = OncewardError(
        f"{path} is damaged, or is not a file from `onceward backup`. Nothing was changed."
    )
    try:
        if not is_backup(path):
            raise damaged
        folder.mkdir(0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".restore-", dir=folder) as scratch:
            staged = Path(scratch)
            try:
                with zipfile.ZipFile(path) as archive:
                    archive.extractall(staged)  # It makes no link, and follows no `..` or `/`.
            except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError):
                raise damaged from None
            if not all((staged / name).is_file() for name in (data.DATABASE_FILE, *KEY_FILES)):
                raise damaged
            for entry in staged.rglob("*"):
                entry.chmod(0o700 if entry.is_dir() else 0o600)
                sync(entry)
            yield staged
    except OSError as error:
        raise OncewardError(f"{error.filename or folder}: {error.strerror}.") from None


def _suspend(staged: Path, cause: Cause, now_ms: int, accept_clock: bool, marked: int) -> None:
    """Check the unpacked database and suspend it. It overtakes a mark of `marked` commits."""
    with data.opened(staged) as (connection, keys), connection:
        data.check_whole(connection)
        tx = Transaction(connection, keys, now_ms)
        last_seen_ms = tx.recall(LATEST_TIME, int) or 0
        if now_ms < last_seen_ms:
            if not accept_clock:
                raise OncewardError(
                    "The clock is behind the time of the backup, so old offers could not be told "
                    "from new ones. Set the clock; if it is right, add --accept-clock. Nothing "
                    "was changed."
                )
            tx.audit("clock.accepted", by=OWNER, was_ms=last_seen_ms, now_ms=now_ms)
        treat_as_restored(tx, cause)
        tx.remember(COMMITS, max(marked, tx.recall(COMMITS, int) or 0) + 1)


def _swap(staged: Path, folder: Path, now_ms: int) -> Path | None:
    """The database leaves first and arrives last: cut short, this leaves a folder that refuses."""

    def database_first(entries: list[Path]) -> list[Path]:
        return sorted(entries, key=lambda entry: entry.name != data.DATABASE_FILE)

    write_durably(folder / data.IN_USE_FILE, b"")
    kept = None
    if old := database_first(contents(folder)):
        stamp = f"{datetime.fromtimestamp(now_ms / 1000, UTC):%Y%m%d-%H%M%S}-"
        kept = Path(tempfile.mkdtemp(prefix=data.REPLACED + stamp, dir=folder))
        for entry in old:
            entry.rename(kept / entry.name)
    for entry in reversed(database_first(contents(staged))):
        sync(folder)
        entry.rename(folder / entry.name)
    sync(folder)
    return kept


def _data_dir_within(config: Path) -> tuple[Path, list[str]]:
    """Where a configuration's data goes, relative to it. One that points outside is changed."""
    written = config_file.read(config, tables=False)[0].data_dir
    if not (written.startswith(("/", "~")) or ".." in Path(written).parts):
        return Path(written), []
    write_durably(config, _DATA_DIR.sub(rb'\1data_dir = "data"', config.read_bytes(), count=1))
    if config_file.read(config, tables=False)[0].data_dir != "data":
        raise OncewardError(f"The backup's data_dir, {written}, could not be changed to data.")
    return Path("data"), [f'data_dir was {written}. It is now "data", beside the configuration.']


def _move_within_scratch(entry: Path, place: Path) -> None:
    """A named file that lay inside the data folder is in the backup twice. The data's copy wins."""
    if place.is_dir():
        for inner in entry.iterdir():
            _move_within_scratch(inner, place / inner.name)
    else:
        entry.replace(place)
        sync(place.parent)


def _move_in(places: dict[Path, Path], saved: Path, config: Path) -> None:
    """The configuration arrives last: cut short, this leaves nothing that a gateway could run."""
    for place in (*places.values(), config):
        if os.path.lexists(place):
            raise OncewardError(
                f"{place} is in the way. Move it, or restore into an empty folder. Nothing was "
                "changed."
            )
    for entry, place in (*places.items(), (saved, config)):
        entry.rename(place)
        sync(place.parent)
