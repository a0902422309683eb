"""A change of configuration that has yet to prove itself.

What it replaces is on the disk before anything is replaced, so even a crash can be undone.
"""

from pathlib import Path

import msgspec

from onceward.config import editing
from onceward.store.keys import sync, write_durably


class _Record(msgspec.Struct):
    old_text: str
    new_text: str
    old_secrets: dict[str, bytes | None]


class Trial:
    """The record beside one configuration file. Its methods block."""

    def __init__(self, config: Path) -> None:
        self._config = config
        self._record = config.with_name(f".{config.name}.trial")
        self.failed_copy = config.with_name(f"{config.name}.failed")

    @property
    def is_open(self) -> bool:
        """Whether a change is neither kept nor undone."""
        return self._record.exists()

    def begin(self, old_text: str, new_text: str, secrets: dict[str, str]) -> None:
        """Note how to go back, and write the secret files. The caller replaces the file itself."""
        paths = {name: self._config.with_name(name) for name in secrets}
        old = {name: path.read_bytes() if path.exists() else None for name, path in paths.items()}
        write_durably(self._record, msgspec.json.encode(_Record(old_text, new_text, old)))
        for name, text in secrets.items():
            write_durably(paths[name], text.encode())

    def keep(self) -> None:
        """The change stands."""
        if self.is_open:
            self._record.unlink()
            sync(self._record.parent)

    def undo(self, *, leave_copy: bool = False) -> bool:
        """Put the old files back, unless someone has edited the file since. Says if it did."""
        if not self.is_open:
            return False
        with editing.holding(self._config) as real:
            record = msgspec.json.decode(self._record.read_bytes(), type=_Record)
            now = real.read_bytes()
            is_untouched = now in (record.old_text.encode(), record.new_text.encode())
            if is_untouched:
                if leave_copy:
                    write_durably(self.failed_copy, now)
                if now != record.old_text.encode():
                    editing.replace(real, record.old_text)
                for name, content in record.old_secrets.items():
                    path = self._config.with_name(name)
                    path.unlink(missing_ok=True) if content is None else write_durably(
                        path, content
                    )
            self.keep()
        return is_untouched
