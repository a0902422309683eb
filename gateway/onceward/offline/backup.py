"""Backups: a data folder in one ZIP file, and in a whole backup the configuration's files too.

The database in it is of one moment. A folder that could not be trusted is never backed up, so a
bad backup never replaces a good one.
"""

import json
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from onceward.config.setup import Setup
from onceward.errors import TO_CONFIRM, OncewardError
from onceward.offline.output import replacing
from onceward.offline.setup_files import (
    CONFIGURATION,
    NAMED_FILES,
    NEW_PATHS,
    named_files,
    new_paths,
)
from onceward.runtime.restores import has_unconfirmed_loss
from onceward.store import folder as data
from onceward.store.key_checks import check_keys
from onceward.store.keys import Keys
from onceward.store.mark import MARK_FILE, read_mark

_COMMENT = b"onceward backup 1"


def back_up(folder: Path, path: Path, setup: Setup | None = None, *, secrets: bool = True) -> None:
    """Write a backup of the data folder to `path`. It takes no lock, so the gateway may run.

    With `setup` it also holds the configuration file and, if `secrets`, the files that it names.
    """
    named = named_files(setup) if setup else {}
    left_out = {file.resolve() for file in named if not secrets}
    data.require_used(folder)
    with (
        replacing(path, folder, "a backup", is_backup) as draft,
        _archive(folder, draft) as archive,
    ):
        for file in _other_files(folder):
            if file.resolve() not in left_out:
                with suppress(FileNotFoundError):  # A plugin has just deleted it.
                    archive.write(file, file.relative_to(folder))
        if setup:
            archive.write(setup.path, CONFIGURATION)
        if setup and secrets:
            archive.writestr(NEW_PATHS, json.dumps(new_paths(setup, named)))
            for file, place in named.items():
                archive.write(file, f"{NAMED_FILES}/{place}")


def back_up_without_secrets(config: Path, folder: Path, path: Path) -> None:
    """Write only the database in `folder` and the file `config` to `path`. This blocks.

    The folder's keys stay out, since door codes and guests' links follow from them, and so does
    any other file, which might be a secret. A restore takes the keys from its destination.
    """
    with _archive(folder, path) as archive:
        archive.write(config, CONFIGURATION)


def is_backup(path: Path) -> bool:
    """Whether `back_up` wrote this file, in any version."""
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return archive.comment == _COMMENT
    return False


def contents(folder: Path) -> list[Path]:
    """What is the gateway's data, as against the folder's own marks and earlier restores."""
    passed_over = (data.LOCK_FILE, data.IN_USE_FILE, MARK_FILE, "lost+found")
    return sorted(
        entry
        for entry in folder.iterdir()
        if entry.name not in passed_over and not entry.name.startswith((data.REPLACED, "."))
    )


@contextmanager
def _archive(folder: Path, path: Path) -> Iterator[zipfile.ZipFile]:
    """A new backup with the database in it."""
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        archive.comment = _COMMENT
        with tempfile.TemporaryDirectory(prefix=".", dir=path.parent) as scratch:
            snapshot = Path(scratch, data.DATABASE_FILE)
            _take_snapshot(folder, snapshot)
            archive.write(snapshot, data.DATABASE_FILE)
        yield archive


def _take_snapshot(folder: Path, snapshot: Path) -> None:
    mark = read_mark(folder)  # First, so that a running gateway cannot move it past the snapshot.
    with data.reading(folder) as live:
        data.check_whole(live)  # Past the end of a file that was cut short, a copy reads zeros.
        live.execute("VACUUM INTO ?", (str(snapshot),))
        with closing(data.open_read_only(snapshot)) as copy:
            data.check_whole(copy)
            check_keys(copy, Keys(folder), folder)
            if data.lost_commits(copy, mark) or has_unconfirmed_loss(copy):
                raise OncewardError(
                    f"The database in {folder} has lost commits, so an earlier backup may be "
                    "newer than it. No backup was made. Restore that one. To go on with this "
                    f"database instead, {TO_CONFIRM}."
                )


def _other_files(folder: Path) -> Iterator[Path]:
    for entry in contents(folder):
        if not entry.name.startswith(data.DATABASE_FILE):
            yield from filter(Path.is_file, (entry, *sorted(entry.rglob("*"))))
