"""From a Z-Wave lock's notification to a `LockEvent`.

Of its parameters, which may hold a code, only a slot's number is passed on.
"""

from typing import Any

from onceward_adapters.homeassistant import wire
from onceward_adapters.homeassistant.states import text

NOTIFICATION = "zwave_js_notification"

_NOTIFICATION_CLASS = 113
_ACCESS_CONTROL = 6
_EVENTS = {
    1: ("lock", "manual"),
    2: ("unlock", "manual"),
    3: ("lock", "remote"),
    4: ("unlock", "remote"),
    5: ("lock", "keypad"),
    6: ("unlock", "keypad"),
    9: ("lock", "auto"),
    33: ("lock", "keypad"),
    34: ("unlock", "keypad"),
    35: ("lock", "keypad"),
    36: ("unlock", "keypad"),
}
_BY_CREDENTIAL = (35, 36)


def lock_event(notification: wire.Notification) -> dict[str, Any] | None:
    """The event's `action`, `method`, `slot` and `label`, or None unless it is about access."""
    if (notification.command_class, notification.type) != (_NOTIFICATION_CLASS, _ACCESS_CONTROL):
        return None
    known = _EVENTS.get(notification.event) if isinstance(notification.event, int) else None
    action, method = known or ("other", "other")
    given = notification.parameters if isinstance(notification.parameters, dict) else {}
    slot = given.get("userId", given.get("user ID"))
    if notification.event in _BY_CREDENTIAL:
        slot = _user_in(given.get("data"))
    return {
        "action": action,
        "method": method,
        "slot": slot if type(slot) is int else None,
        "label": text(notification.event_label),
    }


def _user_in(data: Any) -> int | None:
    """The driver leaves these bytes as they came. The first two are the user, high byte first."""
    match data:
        case [int(high), int(low), *_]:
            return high << 8 | low
    return None
