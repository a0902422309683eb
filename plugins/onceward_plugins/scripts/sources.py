"""Finds and loads scripts: `NAME.yaml` in the folder, or `script.NAME` in Home Assistant."""

import re
import time
from functools import lru_cache
from pathlib import Path
from typing import Any

import anyio.to_thread

from onceward import Provider, Refusal, read_text
from onceward_plugins.scripts.document import Document, Ineligible

MAX_BYTES = 65_536
MAX_SCRIPTS = 256
"""Of each source."""

_FILE_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")
_ENTITY_ID = re.compile(r"script\.[a-z0-9_]{1,96}")
_SUFFIXES = (".yaml", ".yml")
_SAVING_S = 0.25


def is_entity(name: str) -> bool:
    """Whether this names a script of Home Assistant's, and not a file."""
    return _ENTITY_ID.fullmatch(name) is not None


def entity_names(provider: Provider) -> list[str]:
    return sorted(filter(is_entity, provider.targets))[:MAX_SCRIPTS]


async def file_names(folder: Path | None) -> tuple[list[str], list[str]]:
    """The names of the folder's scripts, and of the YAML files in it that are passed over."""
    files = await anyio.to_thread.run_sync(_yaml_files, folder) if folder else []
    usable = [each for each in files if _FILE_NAME.fullmatch(each.stem)]
    usable = [each for each in usable if each.suffix in _SUFFIXES][:MAX_SCRIPTS]
    return sorted({each.stem for each in usable}), [f.name for f in files if f not in usable]


async def load(name: str, folder: Path | None, provider: Provider) -> Document:
    """Raises `Ineligible`, or another `Refusal` if the script is missing or out of reach."""
    if is_entity(name):
        try:
            return Document(await provider.read("script", dict[str, Any], entity_id=name))
        except Refusal as refusal:
            if refusal.code not in ("TARGET_NOT_FOUND", "NOT_SUPPORTED"):
                raise
            raise Refusal("SCRIPT_NOT_FOUND", f"{provider.name} has no such script.") from None
    if folder is None or not _FILE_NAME.fullmatch(name):
        raise _no_file()
    return await anyio.to_thread.run_sync(_from_file, folder, name)


def _yaml_files(folder: Path) -> list[Path]:
    try:
        files = sorted(folder.iterdir())
    except OSError:
        return []
    return [f for f in files if f.suffix.lower() in _SUFFIXES and not f.name.startswith(".")]


def _from_file(folder: Path, name: str) -> Document:
    text = _text(folder, name)
    if not text:
        # An editor empties or moves a file while it saves, and that is no change to the script.
        time.sleep(_SAVING_S)
        text = _text(folder, name)
    if text is None:
        raise _no_file()
    return _parsed(text)


def _text(folder: Path, name: str) -> str | None:
    paths = [folder / (name + suffix) for suffix in _SUFFIXES]
    try:
        paths = [path for path in paths if path.is_file()]
        if len(paths) > 1:
            raise ValueError(f"Both {name}.yaml and {name}.yml exist. Remove one")
        return read_text(paths[0], MAX_BYTES) if paths else None
    except (ValueError, OSError) as error:
        raise Ineligible("", f"{error}.") from None


@lru_cache(maxsize=MAX_SCRIPTS)
def _parsed(text: str) -> Document:
    from onceward_plugins.scripts.yaml_file import parse  # It needs an extra.

    return parse(text)


def _no_file() -> Refusal:
    return Refusal(
        "SCRIPT_NOT_FOUND",
        "There is no such script. Give a file's name in the scripts folder without `.yaml`, or an "
        "entity id such as script.good_night.",
    )
