"""The files that a gateway needs besides its data folder: the configuration, and what it names.

A whole backup keeps them in a folder of its own, laid out as they are restored. Each has a place
inside that folder, wherever it came from.
"""

import os
from collections.abc import Iterator
from pathlib import Path

import msgspec

from onceward.config.setup import Setup
from onceward.errors import OncewardError

CONFIGURATION = ".setup/gateway.toml"
NAMED_FILES = ".setup/files"
ELSEWHERE = "from-elsewhere"
"""Holds, under its old absolute path, each file that was outside the configuration's folder."""


def named_files(setup: Setup) -> dict[Path, str]:
    """Every secret, certificate and other file that the settings name, with its name in a backup.

    A folder that they name counts with its files if it is inside the configuration's folder.
    """
    home, paths = _plain(setup.path).parent, set(setup.secret_files)
    for name, configured in (*setup.adapters.items(), *setup.services.items()):
        if configured.settings is None:
            raise OncewardError(
                f"The files of {name} are not known, because its plugin failed: "
                f"{configured.plugin.fault}. Repair it, or back up the data folder alone."
            )
        for path in _paths(configured.settings):
            paths.update(path.rglob("*") if home in _plain(path).parents else (), (path,))
    return {
        path: f"{NAMED_FILES}/{path.relative_to(home)}"
        if path.is_relative_to(home)
        else f"{NAMED_FILES}/{ELSEWHERE}{path}"
        for path in sorted(map(_plain, paths))
        if path.is_file()
    }


def _paths(value: object) -> Iterator[Path]:
    if isinstance(value, Path):
        yield value
    elif isinstance(value, msgspec.Struct):
        yield from _paths(msgspec.structs.astuple(value))
    elif isinstance(value, dict | list | tuple | set | frozenset):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _paths(item)


def _plain(path: Path) -> Path:
    """Absolute and without `..`. A link keeps its own name, which is the one in the settings."""
    return Path(os.path.normpath(path.absolute()))
