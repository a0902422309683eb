"""The core's own rows in the `facts` table, for code that has a bare connection.

Reading writes nothing, and works on a database of any format, or one with no tables yet.
"""

from typing import TypeVar

import apsw
import msgspec

T = TypeVar("T")


def read_fact(connection: apsw.Connection, key: str, type: type[T]) -> T | None:
    """What `Transaction.remember` stored under `key`, or None."""
    if not connection.table_exists("main", "facts"):
        return None
    stored = connection.execute("SELECT value FROM facts WHERE key = ?", (key,)).get
    try:
        return None if stored is None else msgspec.json.decode(stored, type=type)
    except msgspec.DecodeError:
        raise apsw.CorruptError(f"the fact {key} is unreadable") from None
