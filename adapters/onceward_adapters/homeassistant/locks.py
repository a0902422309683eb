"""What plugins may learn of a Z-Wave lock: which slot, and how it compares.

Never a code.
"""

import hmac
from typing import Any, Literal

from onceward_adapters.homeassistant import wire
from onceward_adapters.homeassistant.states import text

ReadBack = Literal["match", "differs", "empty", "masked"]

NOTIFICATION = "zwave_js_notification"
USER_CODE_CLASS = 99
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
}


def read_back(slot: wire.Slot, code: str | None) -> ReadBack:
    """How a slot compares with `code`."""
    if slot.in_use is False:
        return "empty"
    stored = slot.usercode
    if slot.in_use is None or not isinstance(stored, str) or not stored.strip("*"):
        return "masked"
    same = code is not None and hmac.compare_digest(stored.encode(), code.encode())
    return "match" if same else "differs"


def lock_event(notification: wire.Notification) -> dict[str, Any] | None:
    """None unless it is about access. Of the parameters, only a slot's number is passed on."""
    if (notification.command_class, notification.type) != (_NOTIFICATION_CLASS, _ACCESS_CONTROL):
        return None
    known = _EVENTS.get(notification.event) if isinstance(notification.event, int) else None
    action, method = known or ("other", "other")
    slot = (
        notification.parameters.get("userId") if isinstance(notification.parameters, dict) else None
    )
    return {
        "action": action,
        "method": method,
        "slot": slot if type(slot) is int else None,
        "label": text(notification.event_label),
    }
