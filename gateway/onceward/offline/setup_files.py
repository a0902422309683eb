"""The files that a gateway needs besides its data folder: the configuration, and what it names.

A whole backup keeps them in a folder of its own, laid out as they are restored. Each has a place
inside that folder, wherever it came from.
"""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import msgspec

from onceward.config.setup import Setup
from onceward.errors import OncewardError

CONFIGURATION = ".setup/gateway.toml"
NAMED_FILES = ".setup/files"
NEW_PATHS = ".setup/new-paths.json"

_ELSEWHERE = "from-elsewhere"
"""Holds, under its old absolute path, each file that was outside the configuration's folder."""
_QUOTED = re.compile(r"""(["'])([^"'\\\n]+)\1""")


def named_files(setup: Setup) -> dict[Path, str]:
    """Every secret, certificate and other file that the settings name, with its restored path.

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
    return {path: _place(path, home) for path in sorted(map(_plain, paths)) if path.is_file()}


def new_paths(setup: Setup, named: Mapping[Path, str]) -> dict[str, str]:
    """For each path in the configuration that would miss its restored file, the one that fits."""
    home = _plain(setup.path).parent
    folders = {folder for path in named for folder in path.parents if home in folder.parents}
    found = {}
    for _, written in _QUOTED.findall(setup.path.read_text("utf-8")):
        if leads_outside(written):
            path = _plain(home / os.path.expanduser(written))  # noqa: PTH111
            if path in named or path in folders:
                found[written] = _place(path, home)
    return found


def with_new_paths(text: str, paths: Mapping[str, str]) -> str:
    """A configuration with `new_paths` applied. Its comments and layout stay."""
    return _QUOTED.sub(lambda found: found[1] + paths.get(found[2], found[2]) + found[1], text)


def leads_outside(written: str) -> bool:
    """Whether a path in a configuration could lead out of a folder that it is restored into."""
    return written.startswith(("/", "~")) or ".." in Path(written).parts


def _place(path: Path, home: Path) -> str:
    return str(path.relative_to(home)) if path.is_relative_to(home) else f"{_ELSEWHERE}{path}"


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
