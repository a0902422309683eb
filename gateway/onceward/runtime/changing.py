"""Changing a running gateway's configuration: by a reload where that is enough, else by a restart.

A change is checked first, is audited, and is undone if it does not take. It never carries along
what someone has edited by hand.
"""

import hashlib
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import anyio
from anyio.to_thread import run_sync
from msgspec import Meta, Struct

from onceward.config import editing
from onceward.config import setup as config_setup
from onceward.config.setup import Setup
from onceward.config.toml import parse_toml
from onceward.config.trial import Trial
from onceward.errors import ConfigError, Refusal
from onceward.runtime import reloading
from onceward.runtime.gateway import Gateway

if TYPE_CHECKING:
    from onceward.config.rewording import Tables

FileName = Annotated[str, Meta(pattern=r"\A\w[\w.-]{0,200}\Z")]


class FileState(Struct, frozen=True, kw_only=True):
    """How the file stands to the running gateway."""

    revision: str
    """Changes whenever the file does."""
    enabled: list[str]
    edits: list[str]
    """The tables that differ from what is running."""
    obstacle: str
    """Why no change can be made just now."""
    restarting: bool
    undone: str


class Changes:
    """The controls that read, reload and change the file, one at a time."""

    def __init__(self, gateway: Gateway, plugins: Mapping[str, object] | None) -> None:
        self._gateway = gateway
        self._plugins = plugins
        self._trial = Trial(gateway.setup.path)
        self._turn = anyio.Lock()

    async def reload(self) -> None:
        async with self._turn:
            await reloading.reload(self._gateway, self._plugins)

    async def state(self) -> FileState:
        async with self._turn:
            return await run_sync(self._state)

    async def table(self, name: str) -> dict[str, Any]:
        """A table as it was loaded, or as it was when it was switched off."""
        from onceward.config import rewording

        return await run_sync(rewording.table_in, self._gateway.setup.text, name)

    async def change(
        self,
        tables: dict[str, dict[str, Any] | None],
        by: str,
        secrets: dict[FileName, str] | None = None,
    ) -> bool:
        """Set keys as `edit_config` does, and write secret files beside it. True for a restart."""
        changed = [
            f"{name}.{key}" if key else name
            for name, values in tables.items()
            for key in values or ("",)
        ]
        switched_off = [name for name, values in tables.items() if values is None]
        async with self._turn:
            restarts = await run_sync(self._write, tables, secrets or {})
            await self._take(restarts, by=by, keys=changed, switched_off=switched_off)
        return restarts

    async def apply(self, revision: str, by: str) -> bool:
        """Take the file as it has been edited by hand. True for a restart."""

        def check() -> tuple[bool, list[str]]:
            self._refuse_while_restarting()
            old = self._gateway.setup
            new = config_setup.load(old.path, self._plugins)
            if _revision(new) != revision:
                raise Refusal("SETTINGS_CONFLICT", "The file has changed again. Look once more.")
            if restarts := self._needs_restart(new):
                with editing.holding(old.path) as real:
                    self._trial.begin(old.text, real.read_bytes().decode(), {})
            return restarts, list(_differences(old, new))

        async with self._turn:
            restarts, edits = await run_sync(check)
            await self._take(restarts, by=by, keys=edits, by_hand=True)
        return restarts

    def _state(self) -> FileState:
        gateway, running = self._gateway, self._gateway.setup
        path, obstacle = running.path, ""
        try:
            written = config_setup.load(path, self._plugins)
        except ConfigError as error:
            written, obstacle = running, f"The file has been edited, and does not load. {error}"
        if edits := list(_differences(running, written)):
            obstacle = (
                f"{path} has been edited since it was loaded, in {', '.join(edits)}. Apply those "
                "edits or take them back, and then make your change."
            )
        elif not obstacle and not (_is_writable(path) and _is_writable(path.parent)):
            obstacle = (
                f"{path} or its folder is read-only, so settings cannot be changed here. Let the "
                "gateway write to both, or edit the file yourself."
            )
        return FileState(
            revision=_revision(written),
            enabled=list(running.services),
            edits=edits,
            obstacle=obstacle,
            restarting=self._is_restarting,
            undone=gateway.undone,
        )

    @property
    def _is_restarting(self) -> bool:
        return self._gateway.restart is not None and self._trial.is_open

    def _refuse_while_restarting(self) -> None:
        if self._is_restarting:
            raise Refusal("SHUTTING_DOWN", "The gateway is restarting. Try again in a moment.")

    def _write(self, tables: "Tables", secrets: dict[str, str]) -> bool:
        from onceward.config import rewording

        self._refuse_while_restarting()
        path = self._gateway.setup.path
        try:
            with editing.holding(path) as real:
                old_text = real.read_bytes().decode(errors="replace")
                if obstacle := self._state().obstacle:
                    raise Refusal("SETTINGS_CONFLICT", obstacle)
                text = rewording.edited(old_text, tables)
                self._trial.begin(old_text, text, secrets)
                restarts = self._needs_restart(editing.load_draft(path, text, self._plugins))
                # An editor takes no lock, and the check may have taken seconds.
                if real.read_bytes() != old_text.encode():
                    raise Refusal("SETTINGS_CONFLICT", f"{path} has just been edited. Look again.")
                editing.replace(real, text)
                return restarts
        except Exception:
            self._trial.undo()
            raise

    def _needs_restart(self, new: Setup) -> bool:
        old = self._gateway.setup
        for name, plugin in new.catalogue.loaded.items():
            if plugin.fault and name not in old.catalogue.loaded:
                raise ConfigError(f"The plugin {name} cannot run: {plugin.fault.rstrip('.')}.")
        fixed = list(reloading.needing_restart(old, new))
        if fixed and self._gateway.restart is None:
            raise ConfigError(
                f"{', '.join(fixed)}: this changes only on a restart, which only a gateway under "
                "`onceward run` can do by itself."
            )
        return bool(fixed)

    async def _take(self, restarts: bool, **details: Any) -> None:
        gateway = self._gateway
        # A browser that leaves must not leave the file changed and the gateway not.
        with anyio.CancelScope(shield=True):
            try:
                await gateway.database.write(
                    lambda tx: tx.audit("configuration.changed", **details)
                )
                if restarts and gateway.restart:
                    gateway.restart.set()
                    return
                await reloading.reload(gateway, self._plugins)
            except Exception:
                await run_sync(self._trial.undo)
                gateway.database.write(lambda tx: tx.audit("configuration.undone"))
                raise
            gateway.undone = ""
            await run_sync(self._trial.keep)


def _is_writable(path: Path) -> bool:
    """Root could write whatever the mode, but the owner has said not to."""
    return os.access(path, os.W_OK) and bool(path.stat().st_mode & 0o222)


def _revision(setup: Setup) -> str:
    return hashlib.sha256(setup.text.encode()).hexdigest()


def _differences(old: Setup, new: Setup) -> Iterator[str]:
    """A comment is no difference, and an edited secret file is one."""
    before, after = parse_toml(old.text), parse_toml(new.text)
    for key in sorted({*before, *after} - {"adapters", "plugins"}):
        if before.get(key) != after.get(key):
            yield key
    for section, was, now in (
        ("adapters", old.adapters, new.adapters),
        ("plugins", old.services, new.services),
    ):
        for name in sorted({*was, *now}):
            if name not in was or name not in now or was[name].settings != now[name].settings:
                yield f"{section}.{name}"
