"""Records refused events in the audit, the log and `onceward doctor`.

A device is never told that it was refused, so the owner must be. Event data is never kept.
"""

import logging
import time
from collections.abc import Iterator

from onceward import Finding, Host, Refusal

_REMEMBERED_S = 3600
_MAX_NAME = 64

ADVICE = {
    "EVENT_ACTION_CALL": "Send an event instead. `onceward events check` finds each call.",
    "EVENT_FORGED": "Remove device and device_id: the connection tells who is asking.",
    "EVENT_TEMPLATE": "Send plain values under data, computed with !lambda if need be.",
    "EVENT_UNROUTED": "Add a route for it, or list it under leave.",
    "EVENT_WRONG_MODEL": "Check project.name in the firmware, or set model in the device's table.",
    "EVENT_INVALID": "Correct the firmware, or the route's fields.",
    "EVENT_FLOOD": "Look for a loop in the firmware, or raise the route's rate.",
    "EVENT_NO_TARGET": "Add the device to Home Assistant, or give the route a target.",
}

log = logging.getLogger("onceward.events")


class Refusals:
    """Audits every refusal, and logs each code once an hour for each device."""

    def __init__(self, host: Host) -> None:
        self.count = 0
        self._host = host
        self._recent: dict[tuple[str, str], tuple[float, str]] = {}

    def add(self, device: str, event: str, refusal: Refusal) -> None:
        event = "".join(filter(str.isprintable, event[:_MAX_NAME]))
        self.count += 1
        self._host.audit_refusal(
            refusal.code, caller=f"device:{device}", event=event, detail=refusal.detail
        )
        key, now_s = (device, refusal.code), time.monotonic()
        if key not in self._recent or self._recent[key][0] <= now_s:
            detail = f"{event} was refused ({refusal.code}). {refusal.detail}"
            self._recent[key] = (now_s + _REMEMBERED_S, detail)
            log.warning("%s: %s %s", device, detail, ADVICE[refusal.code])

    def findings(self) -> Iterator[Finding]:
        for (device, code), (until_s, detail) in self._recent.items():
            if time.monotonic() < until_s:
                yield Finding("warning", f"events.{device}", detail, ADVICE[code])

    def forget(self) -> None:
        self._recent.clear()
