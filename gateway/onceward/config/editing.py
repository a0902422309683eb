"""Changing settings in the owner's configuration file.

Its comments and layout stay, and it is replaced whole, only by a file that loads.
"""

import fcntl
import os
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from onceward.config import file as config_file
from onceward.config import setup
from onceward.errors import ConfigError
from onceward.store.keys import sync

_BOM = "\ufeff"


def edit_config(
    path: Path,
    tables: Mapping[str, Mapping[str, Any]],
    *,
    plugins: Mapping[str, object] | None = None,
) -> None:
    """Set keys in tables of a gateway's file, or raise `ConfigError` and leave it as it was.

    A table is named as in `plugins.http`, and the top level as `""`. One that is missing is added
    at the end. A value of None removes its key. `plugins` is as for `open_gateway`. This blocks,
    and does not reload a running gateway.
    """
    config_file.read(path)
    real = path.resolve()
    try:
        folder = os.open(real.parent, os.O_RDONLY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX)  # Of two edits at once, neither may be lost.
            text = _edited(real.read_bytes().decode(), tables)
            _check(path, text, plugins)
            _replace(real, text)
        finally:
            os.close(folder)
    except OSError as error:
        raise ConfigError(f"{path} cannot be rewritten: {error.strerror}.") from None
    except TOMLKitError as error:
        raise ConfigError(f"{path} cannot be edited as it is laid out: {error}") from None


def _edited(original: str, tables: Mapping[str, Mapping[str, Any]]) -> str:
    is_windows = original.count("\r\n") == original.count("\n") > 0
    text = original.removeprefix(_BOM)
    text = text.replace("\r\n", "\n") if is_windows else text
    for name, values in tables.items():
        if _find(tomlkit.parse(text), name) is None:
            # Not beside its kin, where it would part the next table from the comment above that.
            text = text.rstrip("\n") + f"\n\n[{name}]\n"
        document = tomlkit.parse(text)
        table = _find(document, name)
        for key, value in values.items():
            if value is None:
                table.pop(key, None)
            elif table.get(key) != value:
                table[key] = _inline(value)
        text = document.as_string()
    text = text.replace("\n", "\r\n") if is_windows else text
    return _BOM * original.startswith(_BOM) + text


def _find(table: Any, name: str) -> Any:
    for part in filter(None, name.split(".")):
        table = table.get(part) if isinstance(table, Mapping) else None
    return table


def _inline(value: Any) -> Any:
    if not isinstance(value, Mapping):
        return value
    table = tomlkit.inline_table()
    table.update({key: _inline(item) for key, item in value.items()})
    return table


def _check(path: Path, text: str, plugins: Mapping[str, object] | None) -> None:
    """The draft lies beside the file, since the paths in it are relative."""
    with tempfile.NamedTemporaryFile(prefix=".onceward-", dir=path.parent, buffering=0) as draft:
        draft.write(text.encode())
        try:
            setup.load(Path(draft.name), plugins)
        except ConfigError as error:
            problem = str(error).replace(draft.name, str(path))
            raise ConfigError(f"{problem} The file was left as it was.") from None


def _replace(path: Path, text: str) -> None:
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
