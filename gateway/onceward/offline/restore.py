"""Restores: of a data folder alone, or of a whole gateway into a new folder.

A backup is unpacked, checked and suspended beside its destination before anything there changes.
Nothing is written outside the destination, and nothing in it is overwritten or deleted.
"""

import json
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
from onceward.offline.setup_files import (
    CONFIGURATION,
    NAMED_FILES,
    NEW_PATHS,
    leads_outside,
    with_new_paths,
)
from onceward.runtime.controls import OWNER
from onceward.runtime.restores import Cause, treat_as_restored
from onceward.store import folder as data
from onceward.store.database import LATEST_TIME
from onceward.store.keys import KEY_FILES, sync, write_durably
from onceward.store.mark import COMMITS, read_mark
from onceward.store.transaction import Transaction

_DATA_DIR = re.compile(r"""(?m)^(\ufeff)?[ \t]*["']?data_dir["']?[ \t]*=[^\r\n]*""")


def restore(path: Path, folder: Path, now_ms: int, *, accept_clock: bool = False) -> Path | None:
    """Replace a data folder's contents with a backup's. The configuration is left alone.

    Returns the folder that now holds what was replaced, if there was anything.
    """
    with data.locked(folder), _unpacked(path, folder) as staged:
        _suspend(staged, "backup", now_ms, accept_clock, read_mark(folder).commits)
        return _swap(staged, folder, now_ms)


def suspend_in_place(
    folder: Path, now_ms: int, *, accept_clock: bool = False, data_from: Path | None = None
) -> None:
    """Suspend a data folder that something else has put back, along with its configuration.

    The old data is there already, so a clock that is behind is no reason to leave it in force.
    """

    def suspend(place: Path) -> None:
        marked = read_mark(folder).commits
        _suspend(place, "whole folder", now_ms, accept_clock, marked, may_doubt=True)

    if not data_from:
        data.require_used(folder)
    with data.locked(folder):
        if data_from:
            with _unpacked(data_from, folder) as staged:
                suspend(staged)
                _swap(staged, folder, now_ms)
        else:
            suspend(folder)


def restore_whole(
    path: Path, config: Path, now_ms: int, *, accept_clock: bool = False
) -> dict[str, str]:
    """Make `config`, the files that it names and its data folder from a whole backup.

    Returns the paths that it had to change in the configuration: the new one for each old one.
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
        data_dir, changed = _point_inside(saved, staged / NEW_PATHS)
        (files / data_dir).mkdir(0o700, parents=True, exist_ok=True)
        for entry in (*contents(staged), staged / data.IN_USE_FILE):
            _move_within_scratch(entry, files / data_dir / entry.name)
        (files / config.name).unlink(missing_ok=True)  # Its folder was also the data folder.
        _move_in({entry: home / entry.name for entry in files.iterdir()}, saved, config)
        return changed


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
            if (staged / CONFIGURATION).exists() and not any(
                (staged / name).exists() for name in KEY_FILES
            ):
                _borrow_keys(path, folder, staged)
            if not all((staged / name).is_file() for name in (data.DATABASE_FILE, *KEY_FILES)):
                raise damaged
            for entry in staged.rglob("*"):
                entry.chmod(0o700 if entry.is_dir() else 0o600)
                sync(entry)
            yield staged
    except OSError as error:
        raise OncewardError(f"{error.filename or folder}: {error.strerror}.") from None


def _borrow_keys(path: Path, folder: Path, staged: Path) -> None:
    """Opening the database then proves that they are its own."""
    for name in KEY_FILES:
        if not (folder / name).is_file():
            raise OncewardError(
                f"{path} was made without secrets. Copy {' and '.join(KEY_FILES)} from that "
                f"gateway's data folder into {folder}, and restore again. Nothing was changed."
            )
        (staged / name).write_bytes((folder / name).read_bytes())


def _suspend(
    staged: Path,
    cause: Cause,
    now_ms: int,
    accept_clock: bool,
    marked: int,
    may_doubt: bool = False,
) -> None:
    """Check the unpacked database and suspend it. It overtakes a mark of `marked` commits.

    With `may_doubt`, a clock that is behind the database is left in doubt instead of refused.
    """
    with data.opened(staged) as (connection, keys), connection:
        data.check_whole(connection)
        tx = Transaction(connection, keys, now_ms)
        last_seen_ms = tx.recall(LATEST_TIME, int) or 0
        is_behind = now_ms < last_seen_ms
        if is_behind and accept_clock:
            tx.audit("clock.accepted", by=OWNER, was_ms=last_seen_ms, now_ms=now_ms)
        elif is_behind and may_doubt:
            tx = Transaction(connection, keys, last_seen_ms)
        elif is_behind:
            raise OncewardError(
                "The clock is behind the time of the backup, so old offers could not be told "
                "from new ones. Set the clock; if it is right, add --accept-clock. Nothing "
                "was changed."
            )
        treat_as_restored(tx, cause, is_dated=accept_clock or not is_behind)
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


def _point_inside(config: Path, listed: Path) -> tuple[str, dict[str, str]]:
    """Make a configuration name what is restored with it. Returns its data_dir and the changes."""
    changed: dict[str, str] = json.loads(listed.read_bytes()) if listed.exists() else {}
    data_dir = config_file.read(config, tables=False)[0].data_dir
    text = with_new_paths(config.read_bytes().decode(), changed)
    if leads_outside(data_dir):
        # Left as it is, a trial restore would run on the live gateway's data.
        data_dir = changed.setdefault(data_dir, "data")
        text = _DATA_DIR.sub(lambda line: f'{line[1] or ""}data_dir = "{data_dir}"', text, count=1)
    write_durably(config, text.encode())
    if leads_outside(data_dir) or config_file.read(config, tables=False)[0].data_dir != data_dir:
        raise OncewardError("The backup's data_dir cannot be moved here. Nothing was changed.")
    return data_dir, changed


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
