"""Telling the owner that a listener was full.

However long a flood lasts, it costs one line of the log and one audit entry a minute, and one
finding. The audit is kept for long, so it gets no address.
"""

import logging
import math
import time
from collections.abc import Iterator

from onceward import Finding, Host

_REPORT_EVERY_S = 60
_REMEMBER_S = 86_400

log = logging.getLogger(__name__)


class FloodReport:
    """The floods of the listener that the setting `key` names."""

    def __init__(self, host: Host, key: str) -> None:
        self._host = host
        self._key = key
        self._crowding: str | None = None
        self._full_at_s = self._reported_at_s = -math.inf

    def note_full(self, crowding: str | None) -> None:
        """Record that a connection was closed for room, and which network held the most."""
        self._crowding, self._full_at_s = crowding, time.monotonic()
        if self._full_at_s - self._reported_at_s >= _REPORT_EVERY_S:
            self._reported_at_s = self._full_at_s
            log.warning("%s", self._describe("is"))
            self._host.audit_refusal("TOO_MANY_CONNECTIONS", listener=self._key)

    def findings(self) -> Iterator[Finding]:
        """A warning, for a day after the listener was last full."""
        age_s = time.monotonic() - self._full_at_s
        if age_s < _REMEMBER_S:
            yield Finding(
                "warning",
                "http",
                f"{self._describe('was')} That was {age_s // 60:.0f} min ago.",
                "If that is your proxy, name it in trusted_proxies. If it is a stranger, block it "
                "at your firewall or proxy.",
            )

    def _describe(self, verb: str) -> str:
        which = "main" if self._key == "listen" else "guest"
        return (
            f"The {which} listener {verb} flooded with connections from "
            f"{self._crowding or 'many addresses'}, and closed some to make room for others."
        )
