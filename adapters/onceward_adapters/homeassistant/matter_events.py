"""From a change of a Matter lock's `changed_by` to a `LockEvent`.

Home Assistant keeps only the last way in which the lock was operated, and no user. The lock's state
may change before or after that does, so the two are never put together.
"""

from typing import Any

import msgspec
from msgspec import Struct

from onceward import Target

_METHODS = {"Keypad": "keypad", "Manual": "manual", "Remote": "remote", "Auto": "auto"}


class _Attributes(Struct):
    changed_by: Any = None


class _State(Struct):
    attributes: _Attributes


class _Change(Struct):
    old_state: _State | None = None
    new_state: _State | None = None


def lock_event(target: Target, state_change: msgspec.Raw) -> dict[str, Any] | None:
    """The event, if this is a Matter lock and it was operated in another way than last time."""
    if (target.traits.kind, target.traits.origin) != ("lock", "matter"):
        return None
    change = msgspec.json.decode(state_change, type=_Change)
    old, new = (
        each and each.attributes.changed_by for each in (change.old_state, change.new_state)
    )
    method = _METHODS.get(str(new))
    if not (method and old and old != new):
        return None
    return {"lock": target.name, "lock_id": target.id, "action": "operate", "method": method}
