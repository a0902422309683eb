"""Writing a command's output file.

It is private, and appears whole or not at all.
"""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from onceward.errors import OncewardError
from onceward.store.keys import sync


@contextmanager
def replacing(
    path: Path, data_folder: Path, kind: str, is_kind: Callable[[Path], bool]
) -> Iterator[Path]:
    """A draft, alone in a scratch folder. It replaces only an earlier file of its own kind."""
    if path.resolve().is_relative_to(data_folder.resolve()):
        raise OncewardError(f"{path} is inside the data folder. Choose a place outside it.")
    try:
        if path.exists() and not path.is_file():
            raise OncewardError(f"{path} is not a regular file. Give a file's name.")
        if path.exists() and path.stat().st_size and not is_kind(path):
            raise OncewardError(f"{path} exists and is not {kind}. Choose another name.")
        with tempfile.TemporaryDirectory(prefix=".onceward-", dir=path.parent) as scratch:
            draft = Path(scratch, "draft")
            draft.touch(0o600)
            yield draft
            sync(draft)
            draft.replace(path)
        sync(path.parent)
    except OSError as error:
        source = Path(error.filename or path)
        if source.is_file() and not os.access(source, os.R_OK):
            raise OncewardError(f"{source} cannot be read: {error.strerror}.") from None
        raise OncewardError(f"{path} cannot be written: {error.strerror}.") from None
