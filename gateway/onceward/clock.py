"""The gateway's clock.

Its time never runs backwards, so a machine's clock that steps back revives nothing.
"""

import time
from collections.abc import Callable
from datetime import UTC, tzinfo

from onceward.errors import Refusal

# Time synchronisation makes small corrections. Time stands still through those, without alarm.
_TOLERANCE_MS = 5_000

IF_CLOCK_IS_RIGHT = (
    "If the clock is right, say so on the console's overview, or with `onceward clock accept`."
)


def system_time_ms() -> int:
    """The machine's clock, in Unix milliseconds."""
    return time.time_ns() // 1_000_000


class Clock:
    """The latest time seen, in Unix milliseconds. It is stored with every commit."""

    def __init__(self, wall_ms: Callable[[], int] = system_time_ms) -> None:
        self.wall_ms = wall_ms
        self._latest_ms = 0
        self._zone: tzinfo = UTC

    def now_ms(self) -> int:
        """The machine's time or, if that is behind, the latest time seen."""
        self._latest_ms = max(self._latest_ms, self.wall_ms())
        return self._latest_ms

    @property
    def zone(self) -> tzinfo:
        """The household's time zone."""
        return self._zone

    @property
    def in_doubt(self) -> bool:
        """Whether the machine's clock is behind a time that the gateway has already seen."""
        return self.now_ms() - self.wall_ms() > _TOLERANCE_MS

    def require_trusted(self) -> None:
        """Raise `Refusal` if the clock is in doubt. Call it before trusting a start or an end."""
        if self.in_doubt:
            raise Refusal(
                "CLOCK_IN_DOUBT",
                "The clock is behind a time already seen, so nothing with a start or an end is "
                f"allowed. Set the clock. {IF_CLOCK_IS_RIGHT}",
            )

    def _move_to(self, zone: tzinfo) -> None:
        self._zone = zone

    def _reset(self, latest_ms: int) -> None:
        self._latest_ms = latest_ms


def lapsed(clock: Clock, code: str, detail: str) -> Refusal:
    """Refuse what has ended. After a jump ahead that may be everything, so name the way out."""
    if clock.in_doubt:
        detail += " That is by the latest time seen, which is ahead of the clock."
        detail += f" {IF_CLOCK_IS_RIGHT}"
    return Refusal(code, detail)
