"""What a plugin can hand to `host.contribute` for the timeline to record."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class SlotHolders:
    """Says whose code was used at a keypad. A plugin that puts codes in locks contributes it."""

    holder: Callable[[str, int], Awaitable[str | None]]
    """Given a lock's identity and a slot: the caller whose code is there now, if it knows."""
