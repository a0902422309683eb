"""Changing settings in the owner's configuration file.

Its comments and layout stay, and it is replaced whole, only by a file that loads.
"""

import fcntl
import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from onceward.config import file as config_file
from onceward.config import setup
from onceward.errors import ConfigError
from onceward.store.keys import sync


def edit_config(
    path: Path,
    tables: Mapping[str, Mapping[str, Any] | None],
    *,
    plugins: Mapping[str, object] | None = None,
) -> None:
    """Set keys in tables of a gateway's file, or raise `ConfigError` and leave it as it was.

    A table is named as in `plugins.http`, and the top level as `""`. One that is missing is added
    at the end. A value of None removes its key. A table of None is turned into comments, and comes
    back when it is next named. `plugins` is as for `open_gateway`. This blocks, and does not
    reload a running gateway.
    """
    from onceward.config.rewording import edited

    config_file.read(path)
    with holding(path) as real:
        text = edited(real.read_bytes().decode(), tables)
        load_draft(path, text, plugins)
        replace(real, text)


@contextmanager
def holding(path: Path) -> Iterator[Path]:
    """Keep other edits out, so that none is lost. Gives the file itself, if `path` is a link."""
    # Most gateways never edit their file, and are spared the megabyte that tomlkit takes.
    from tomlkit.exceptions import TOMLKitError

    real = path.resolve()
    try:
        folder = os.open(real.parent, os.O_RDONLY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX)
            yield real
        finally:
            os.close(folder)
    except OSError as error:
        raise ConfigError(f"{path} cannot be rewritten: {error.strerror}.") from None
    except TOMLKitError as error:
        raise ConfigError(f"{path} cannot be edited as it is laid out: {error}") from None


def load_draft(path: Path, text: str, plugins: Mapping[str, object] | None) -> setup.Setup:
    """The draft lies beside the file, since the paths in it are relative."""
    with tempfile.NamedTemporaryFile(prefix=".onceward-", dir=path.parent, buffering=0) as draft:
        draft.write(text.encode())
        try:
            return setup.load(Path(draft.name), plugins)
        except ConfigError as error:
            problem = str(error).replace(draft.name, str(path))
            raise ConfigError(f"{problem} The file was left as it was.") from None


def replace(path: Path, text: str) -> None:
    """Replace a file whole, with the same owner and mode."""
    old = path.stat()
    with tempfile.TemporaryDirectory(prefix=".onceward-", dir=path.parent) as scratch:
        draft = Path(scratch, "draft")
        draft.write_bytes(text.encode())
        draft.chmod(old.st_mode)
        with suppress(PermissionError):  # Only root can give a file away, and only root must.
            os.chown(draft, old.st_uid, old.st_gid)
        sync(draft)
        draft.replace(path)
    sync(path.parent)
