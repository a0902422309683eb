"""Reads the YAML files and folders of a firmware.

YAML is only composed into nodes, so no tag constructs anything. Every read has a limit.

The parser is ESPHome's own, libyaml. Others refuse files that it takes, such as for a stray tab.
"""

import os
from pathlib import Path

import yaml
from yaml.nodes import Node

from onceward import OncewardError, name_lookalike, read_text

MAX_FILE_BYTES = 2 << 20
MAX_TOTAL_CHARACTERS = 8 << 20
MAX_FILES = 2000
MAX_ENTRIES = 20_000
MAX_DEPTH = 150

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class Unreadable(OncewardError):
    """One file or folder cannot be read. The rest of the firmware may still be."""


class Files:
    """Reads each file and folder once, even one that fails."""

    def __init__(self) -> None:
        self._roots: dict[Path, Node | Unreadable | None] = {}
        self._folders: dict[Path, list[Path]] = {}
        self._characters = 0
        self._entries = 0

    def root(self, path: Path) -> Node | None:
        if path not in self._roots:
            try:
                self._roots[path] = _compose(path, self._text(path))
            except Unreadable as error:
                self._roots[path] = error
        if isinstance(root := self._roots[path], Unreadable):
            raise root.with_traceback(None)
        return root

    def within(self, folder: Path) -> list[Path]:
        """What an `!include_dir_*` takes in."""
        if not os.path.isdir(folder):  # noqa: PTH112 (Path's own raises for a long name)
            raise Unreadable(f"{folder} is not a folder.")
        if folder not in self._folders:
            found = self._folders[folder] = []
            for parent, folders, names in os.walk(folder):
                folders[:] = [name for name in folders if not name.startswith(".")]
                self._entries += len(folders) + len(names)
                if self._entries > MAX_ENTRIES:
                    raise OncewardError(f"{folder}: more than {MAX_ENTRIES:,} files to go through.")
                found += (Path(parent, name) for name in names if _is_included(name))
        return sorted(self._folders[folder])

    def _text(self, path: Path) -> str:
        try:
            # Opening a pipe would wait for ever.
            if path.exists() and not path.is_file():
                raise ValueError(f"{path} is not a regular file")
            text = read_text(path, MAX_FILE_BYTES)
        except (ValueError, OSError) as error:
            raise Unreadable(f"{error}.") from None
        self._characters += len(text)
        if len(self._roots) >= MAX_FILES or self._characters > MAX_TOTAL_CHARACTERS:
            raise OncewardError(
                f"{path}: the firmware has more than {MAX_FILES:,} files or "
                f"{MAX_TOTAL_CHARACTERS:,} characters. Check its parts one by one."
            )
        return text


def beside(file: Path, name: str) -> Path:
    """The path that an include means. It is without `..`, unless a link makes that another file."""
    path = file.parent / name
    short = Path(os.path.normpath(path))
    return short if short == path or os.path.realpath(short) == os.path.realpath(path) else path


def _is_included(name: str) -> bool:
    return name.endswith(".yaml") and not name.startswith(".") and name != "secrets.yaml"


def _compose(path: Path, text: str) -> Node | None:
    try:
        _check_depth(path, text)
        root: Node | None = yaml.compose(text, _LOADER)
    except yaml.MarkedYAMLError as error:
        # The error's own text would quote the line, which may hold a key.
        mark = error.problem_mark or error.context_mark
        problem = ", ".join(filter(None, (error.context, error.problem)))
        line = mark.line + 1 if mark else 1
        hint = name_lookalike(text, line) or name_lookalike(text, line - 1)
        if mark and text[mark.index : mark.index + 1] == "\t":
            problem = "indent with spaces, not with a tab"
        raise Unreadable(
            f"{path}:{line}: this is not valid YAML: {problem}. {hint}".strip()
        ) from None
    except (yaml.YAMLError, ValueError):
        raise Unreadable(f"{path} holds a character or directive that YAML forbids.") from None
    return root


def _check_depth(path: Path, text: str) -> None:
    """Composing recurses in C, where too many levels would end the process."""
    depth = 0
    for event in yaml.parse(text, _LOADER):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH:
            raise Unreadable(f"{path} is nested more than {MAX_DEPTH} levels deep.")
