"""When the gateway was not watching. Where the record is unsure, the gap is the longer one."""

from collections.abc import Iterable
from dataclasses import dataclass

from onceward import AuditEntry
from onceward_plugins.timeline.lock_events import OFFLINE

_CONNECTING_MS = 10_000
"""An adapter that connects within this time of a start only lengthens the gap before it."""


@dataclass
class Gap:
    """A time when the gateway was off, an adapter was not connected, or a lock was offline."""

    starts_at_ms: int
    adapter: str | None = None
    """None if the gateway itself was off."""
    ends_at_ms: int | None = None
    abrupt: bool = False
    """No stop was recorded, so it began at some time after its start."""
    lock: str | None = None
    """Its identity, if only this lock was not watched."""
    lock_name: str = ""


class _Reader:
    def __init__(self) -> None:
        self.gaps: list[Gap] = []
        self.down: dict[str, Gap] = {}
        self.off: Gap | None = None
        self.started_at_ms: int | None = None
        self.connected: set[str] = set()

    def stopped(self, at_ms: int, *, abrupt: bool = False) -> None:
        for gap in self.down.values():
            gap.ends_at_ms = max(at_ms, gap.starts_at_ms)
        self.down.clear()
        self.off = Gap(at_ms, abrupt=abrupt)
        self.gaps.append(self.off)

    def started(self, at_ms: int, last_seen_ms: int | None, adapters: Iterable[str]) -> None:
        if self.off is None or self.off.ends_at_ms is not None:
            self.off = None
            if last_seen_ms is not None:
                self.stopped(min(last_seen_ms, at_ms), abrupt=True)
        if self.off:
            self.off.ends_at_ms = at_ms
        self.started_at_ms = at_ms
        self.connected.clear()
        for adapter in adapters:
            self.went_down(at_ms, adapter)

    def went_down(self, at_ms: int, adapter: str) -> None:
        if adapter not in self.down:
            self.down[adapter] = Gap(at_ms, adapter)
            self.gaps.append(self.down[adapter])

    def came_up(self, at_ms: int, adapter: str) -> None:
        gap, is_first = self.down.pop(adapter, None), adapter not in self.connected
        self.connected.add(adapter)
        if gap is None:
            return
        gap.ends_at_ms = at_ms
        quick = at_ms - gap.starts_at_ms < _CONNECTING_MS
        if is_first and quick and gap.starts_at_ms == self.started_at_ms:
            self.gaps = [each for each in self.gaps if each is not gap]
            if self.off:
                self.off.ends_at_ms = at_ms


def find_gaps(links: list[AuditEntry], adapters: Iterable[str]) -> list[Gap]:
    """From the `links` chain, oldest first. `adapters` are those configured now."""
    reader, known = _Reader(), set[str]()
    starts = [entry for entry in links if entry.kind == "gateway.started"]
    for entry in links:
        adapter = entry.details.get("adapter", "")
        if entry.kind == "gateway.started":
            # An adapter is missed from its first mention on, or since the latest start.
            expected = sorted(adapters if entry is starts[-1] else known)
            reader.started(entry.at_ms, entry.details.get("last_seen_ms"), expected)
        elif entry.kind == "gateway.stopped":
            reader.stopped(entry.at_ms)
        elif entry.kind == "adapter.down":
            reader.went_down(entry.at_ms, adapter)
        elif entry.kind == "adapter.up":
            known.add(adapter)
            reader.came_up(entry.at_ms, adapter)
    return reader.gaps


def find_lock_gaps(events: list[AuditEntry], wider: list[Gap]) -> list[Gap]:
    """From lock events, oldest first.

    Each ends where one of the `wider` gaps takes over: a new connection reports the lock anew.
    """
    gaps: list[Gap] = []
    latest: dict[str, Gap] = {}
    for entry in events:
        lock, at_ms = entry.details["identity"], entry.at_ms
        if entry.details["action"] != "state":
            continue
        before = latest.pop(lock, None)
        if before and (before.ends_at_ms is None or at_ms < before.ends_at_ms):
            before.ends_at_ms = at_ms
        if entry.details["label"] == OFFLINE:
            adapter = lock.partition("/")[0]
            takeovers = (
                max(gap.starts_at_ms, at_ms)
                for gap in wider
                if gap.adapter in (None, adapter)
                and (gap.ends_at_ms is None or gap.ends_at_ms > at_ms)
            )
            ends_at_ms, name = min(takeovers, default=None), entry.details["target"]
            latest[lock] = Gap(at_ms, adapter, ends_at_ms, lock=lock, lock_name=name)
            gaps.append(latest[lock])
    return gaps
