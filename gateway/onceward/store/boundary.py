"""The boundary between plugins and the database, held by SQLite's authorizer.

A plugin reads any table, changes only its own, and never controls the transaction. A table belongs
to whoever made it, whatever its name. One whose maker is not known is open to every plugin.
"""

import re
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from functools import cache
from types import FrameType
from typing import Any, TypeVar

import apsw

from onceward.errors import PluginMistake
from onceward.store import migrations
from onceward.store.keys import Keys
from onceward.store.transaction import Transaction

T = TypeVar("T")

CORE = "onceward"
EMBEDDER = ""
"""The program that opened the gateway. It chose the plugins, so it may change their tables."""

_OWNERS = "onceward.table_owners"
_CORE_CODE = "onceward.authority"
"""What `host.grants` runs, inside a plugin's transaction."""

_CHANGES_ROWS = {apsw.SQLITE_INSERT, apsw.SQLITE_UPDATE, apsw.SQLITE_DELETE, apsw.SQLITE_ANALYZE}
_CHANGES_TABLE = {
    apsw.SQLITE_CREATE_TABLE,
    apsw.SQLITE_CREATE_TEMP_TABLE,
    apsw.SQLITE_CREATE_TEMP_VIEW,
    apsw.SQLITE_CREATE_VIEW,
    apsw.SQLITE_CREATE_VTABLE,
    apsw.SQLITE_DROP_TABLE,
    apsw.SQLITE_DROP_TEMP_TABLE,
    apsw.SQLITE_DROP_TEMP_VIEW,
    apsw.SQLITE_DROP_VIEW,
    apsw.SQLITE_DROP_VTABLE,
}
_CHANGES_PART_OF_TABLE = {
    apsw.SQLITE_ALTER_TABLE,
    apsw.SQLITE_CREATE_INDEX,
    apsw.SQLITE_CREATE_TEMP_INDEX,
    apsw.SQLITE_CREATE_TEMP_TRIGGER,
    apsw.SQLITE_CREATE_TRIGGER,
    apsw.SQLITE_DROP_INDEX,
    apsw.SQLITE_DROP_TEMP_INDEX,
    apsw.SQLITE_DROP_TEMP_TRIGGER,
    apsw.SQLITE_DROP_TRIGGER,
}
_CHANGES_NOTHING = {
    apsw.SQLITE_FUNCTION,
    apsw.SQLITE_READ,
    apsw.SQLITE_RECURSIVE,
    apsw.SQLITE_REINDEX,
    apsw.SQLITE_SELECT,
}
# These only look, or do not outlast the transaction. So does any pragma that is given no value.
_HARMLESS_PRAGMA = re.compile(r"(table|index|foreign_key)_\w+|\w+_check|(defer_)?foreign_keys")
# These end the whole transaction on a conflict, and the authorizer is not asked about them.
_ROLLS_BACK = re.compile(r"\b(OR\s|ON\s+CONFLICT\s|RAISE\s*\()\s*ROLLBACK\b", re.IGNORECASE)
_TEXT_OR_COMMENT = re.compile(r"""'[^']*'|"[^"]*"|--[^\n]*|/\*.*?\*/""", re.DOTALL)
_NO_CONTROL = "a plugin cannot control the transaction or the connection"


class Boundary:
    """`parts` gives each plugin's adapter and service classes, by the plugin's name."""

    def __init__(
        self, connection: apsw.Connection, keys: Keys, parts: Mapping[str, Sequence[type]]
    ) -> None:
        self._tx = Transaction(connection, keys, 0)
        self._parts = parts
        self._packages = {name: {*map(_package, kinds)} for name, kinds in parts.items()}
        self._authors: dict[str, list[str]] = {}
        self._running = threading.local()
        tables = _tables(connection)
        stored = self._tx.recall(_OWNERS, dict[str, str]) or {}
        self._owners = {table: owner for table, owner in stored.items() if table in tables}
        core = (*_made_by(migrations.CORE), "versions", "sqlite_dbpage")
        self._owners.update(dict.fromkeys(core, CORE))
        self._unowned = tables - self._owners.keys()

    def migrate(self, plugin: str, owner: str, scripts: Sequence[str]) -> None:
        """Bring a plugin's tables up to date. Raises `PluginMistake` or SQLite's own error."""
        connection = self._tx._connection

        def run(script: str) -> None:
            self.run(plugin, self._tx, lambda tx: tx.execute(script))

        with connection:
            if self._unowned:
                applied = scripts[: migrations.check_version(connection, owner, scripts)]
                if adopted := self._unowned & _made_by(tuple(applied)):
                    self._claim(self._tx, plugin, adopted)
            migrations.migrate(connection, owner, scripts, run)

    def run(self, plugin: str, tx: Transaction, work: Callable[[Transaction], T]) -> T:
        """Run a plugin's work within `tx`. If it raises, the caller must undo what it did."""
        connection = tx._connection
        # It is set once: each change of authorizer would discard every prepared statement.
        if connection.authorizer is None:
            connection.authorizer = self._authorize
        guarded = _GuardedTransaction(tx, self, plugin)
        try:
            result = work(guarded)
        finally:
            guarded._ended = True
        if (maker := guarded._maker) is not None and not connection.readonly("main"):
            made = _tables(connection) - self._owners.keys() - self._unowned
            own = made | {table for table, owner in self._owners.items() if owner == maker}
            if foreign := _parents(connection, own) & self._owners.keys() - own:
                raise PluginMistake(
                    f"a foreign key cannot refer to another's table: {min(foreign)}"
                )
            self._claim(tx, maker, made)
        return result

    def _claim(self, tx: Transaction, plugin: str, tables: set[str]) -> None:
        self._owners.update(dict.fromkeys(tables, plugin))
        self._unowned -= tables
        if tx.recall(_OWNERS, dict[str, str]) != self._owners:
            tx.remember(_OWNERS, self._owners)

    def _author(self, plugin: str) -> str:
        """Whose code called the transaction: `plugin`'s, or a method that another offers it."""
        frame: FrameType = sys._getframe()
        while frame.f_back and frame.f_globals.get("__name__") in (
            __name__,
            Transaction.__module__,
        ):
            frame = frame.f_back
        module = frame.f_globals.get("__name__", "")
        if module not in self._authors:
            self._authors[module] = self._plugins_in(module)
        authors = self._authors[module]
        if len(authors) > 1:
            part = frame.f_locals.get("self")
            authors = [name for name in authors if isinstance(part, tuple(self._parts[name]))]
        return authors[0] if len(authors) == 1 else plugin

    def _plugins_in(self, module: str) -> list[str]:
        """The plugins of the nearest package, from a module upwards, that holds any."""
        if module == _CORE_CODE:
            return [CORE]
        found = [name for name, packages in self._packages.items() if module in packages]
        return found if found or not module else self._plugins_in(module.rpartition(".")[0])

    def _authorize(self, action: int, first: str | None, second: str | None, *_: Any) -> int:
        """SQLite asks while it compiles a statement, about its triggers and cascades too."""
        tx: _GuardedTransaction | None = getattr(self._running, "tx", None)
        if tx is None or action in _CHANGES_NOTHING:
            return apsw.SQLITE_OK
        name, detail = (first or "").lower(), (second or "").lower()
        if action in _CHANGES_ROWS:
            tx._check_owner(self._owners.get(name), f"the table {name}")
        elif action in _CHANGES_TABLE or action in _CHANGES_PART_OF_TABLE:
            table = name if action in _CHANGES_TABLE else detail
            tx._check_owner(self._owners.get(table), f"the table {table}")
            tx._maker = tx._author
        elif action != apsw.SQLITE_PRAGMA or not (
            second is None
            or _HARMLESS_PRAGMA.fullmatch(name)
            # A test fills the disk with it.
            or (name == "max_page_count" and tx._plugin == EMBEDDER)
        ):
            raise PluginMistake(_NO_CONTROL)
        return apsw.SQLITE_OK


class _GuardedTransaction(Transaction):
    """A transaction as one plugin gets it."""

    def __init__(self, tx: Transaction, boundary: Boundary, plugin: str) -> None:
        super().__init__(tx._connection, tx._keys, tx.now_ms)
        self._callbacks = tx._callbacks
        self._inner = tx
        self._boundary = boundary
        self._plugin = self._author = plugin
        self._maker: str | None = None
        """Who changed the schema, if anyone did."""
        self._ended = False

    def rows(self, sql: str, *values: Any) -> list[tuple[Any, ...]]:
        self._begin_call()
        if self._author == CORE:
            return self._inner.rows(sql, *values)
        if "rollback" in sql.lower() and _ROLLS_BACK.search(_TEXT_OR_COMMENT.sub(" ", sql)):
            raise PluginMistake(_NO_CONTROL)
        # A cached statement is not authorized again, and the cache goes by text. So the text names
        # who runs it, and a script, whose later statements would lack that, is not cached.
        marked = f"/* {self._plugin} {self._author} */ {sql}"
        self._boundary._running.tx = self
        try:
            return self._connection.execute(marked, values, can_cache=";" not in sql).fetchall()
        finally:
            self._boundary._running.tx = None

    def remember(self, key: str, value: Any) -> None:
        self._begin_call()
        prefix, boundary = key.partition(".")[0], self._boundary
        if "." in key and (prefix in boundary._parts or prefix in boundary._owners.values()):
            self._check_owner(prefix, f"a key that starts with {prefix}.")
        self._inner.remember(key, value)

    def _begin_call(self) -> None:
        if self._ended:
            raise PluginMistake("a transaction cannot be used after its work has returned")
        self._author = self._boundary._author(self._plugin)

    def _check_owner(self, owner: str | None, what: str) -> None:
        if owner in (None, self._plugin, self._author):
            return
        if owner == CORE or self._plugin != EMBEDDER:
            raise PluginMistake(f"{what} belongs to {owner or 'the embedding program'}")


def _package(kind: type) -> str:
    return getattr(sys.modules.get(kind.__module__), "__package__", None) or kind.__module__


def _tables(connection: apsw.Connection) -> set[str]:
    """Views and temporary tables too."""
    query = "SELECT lower(name) FROM pragma_table_list WHERE name NOT GLOB 'sqlite_*'"
    return {name for (name,) in connection.execute(query)}


def _parents(connection: apsw.Connection, tables: set[str]) -> set[str]:
    query = 'SELECT lower("table") FROM pragma_foreign_key_list(?)'
    return {parent for table in tables for (parent,) in connection.execute(query, (table,))}


@cache
def _made_by(scripts: tuple[str, ...]) -> frozenset[str]:
    """The tables that these migrations make in an empty database.

    There are none if they are tied to another's by a trigger or a foreign key, as was possible
    before owners were recorded. Such tables stay open, or the other's own writes would be denied.
    """
    with closing(apsw.Connection(":memory:")) as scratch:
        try:
            for script in scripts:
                scratch.execute(script).fetchall()
        except apsw.Error:
            return frozenset()
        tables = _tables(scratch)
        return frozenset(tables if _parents(scratch, tables) <= tables else ())
