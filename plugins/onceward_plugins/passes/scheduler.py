"""Decides when each door code and each reserved slot is next looked at.

It keeps no state that a restart would miss. Each lock is tended by one task at a time, so a slow
lock holds up no other.
"""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import anyio

from onceward import Host, StorageError
from onceward_plugins.passes.codes import Codes
from onceward_plugins.passes.findings import LockView, lock_views
from onceward_plugins.passes.locks import Locks
from onceward_plugins.passes.model import Code, NamedTarget, Pass
from onceward_plugins.passes.settings import PassSettings
from onceward_plugins.passes.states import HOLDING, LEAVING, OPEN, State, next_step
from onceward_plugins.passes.store import Passes

# As multiples of `retry_s`. By default: 2 s, a minute and a quarter of an hour.
_FIRST_LOOK, _BUSY_LOOK, _RESTING_LOOK = 1 / 15, 2, 30
_MAX_TICK_S = 2.0

Work = dict[str, list[tuple[Pass, Code]]]


@dataclass
class Pace:
    """Looks grow further apart while nothing changes. Times are monotonic."""

    phase: object = None
    look_at: float = 0
    pause_s: float = 0
    send_at: float = 0

    def hurry(self) -> None:
        self.look_at = self.pause_s = 0

    def rest(self, shortest_s: float, longest_s: float) -> None:
        self.pause_s = min(max(2 * self.pause_s, shortest_s), longest_s)
        now = anyio.current_time()
        self.look_at = min(now + self.pause_s, self.send_at if self.send_at > now else float("inf"))


def _figures(passes: list[Pass], locks: list[LockView], now_ms: int) -> dict[str, float]:
    states = [code.state for each in passes for code in each.codes]
    lingering = sum(each.may_still_work(code, now_ms) for each in passes for code in each.codes)
    strays = sum(slot.state == "stray" for lock in locks for slot in lock.slots)
    return {
        "slots_held": sum(state in HOLDING for state in states),
        "codes_missing": states.count(State.MISSING),
        "codes_may_still_work": lingering + strays,
    }


class CodeScheduler:
    """The plugin's background loop. It calls `Codes.tend` for every code that is due."""

    def __init__(
        self,
        host: Host,
        settings: Callable[[], PassSettings],
        passes: Passes,
        locks: Locks,
        codes: Codes,
    ) -> None:
        self._host = host
        self._settings = settings
        self._passes = passes
        self._locks = locks
        self._codes = codes
        self._paces: dict[tuple[str, str], Pace] = {}
        self._surveys: dict[str, Pace] = defaultdict(Pace)
        self._busy: set[str] = set()
        self._wake = anyio.Event()
        self._unresolved = True
        self._resolving = Pace()
        self._doubted_at: float | None = None
        self.figures = _figures([], [], 0)

    def wake(self) -> None:
        self._wake.set()

    def look_again(self) -> None:
        """Something changed that may have been in the way, so look at everything now."""
        self._unresolved = True
        for pace in (*self._paces.values(), *self._surveys.values()):
            pace.hurry()
        self.wake()

    def start_over(self, pass_id: str) -> None:
        self._paces = {key: pace for key, pace in self._paces.items() if key[0] != pass_id}
        self.wake()

    def earliest_ms(self) -> int:
        """The time is at least this.

        The gateway's clock stands still while it is in doubt, but a guest's stay keeps running out.
        """
        clock = self._host.clock
        if not clock.in_doubt:
            self._doubted_at = None
            return clock.now_ms()
        self._doubted_at = self._doubted_at or anyio.current_time()
        return clock.now_ms() + int((anyio.current_time() - self._doubted_at) * 1000)

    async def run(self) -> None:
        self._busy.clear()
        async with anyio.create_task_group() as tasks:
            while True:
                self._wake = anyio.Event()
                work: Work = {}
                anything = True
                with suppress(StorageError):
                    work, anything = await self._due()
                for lock, codes in work.items():
                    self._busy.add(lock)
                    tasks.start_soon(self._tend, lock, codes)
                tick_s = min(self._settings().retry_s * _FIRST_LOOK, _MAX_TICK_S)
                with anyio.move_on_after(tick_s if anything else None):
                    await self._wake.wait()

    async def _due(self) -> tuple[Work, bool]:
        """By lock, the codes to look at now; and whether anything can fall due by itself."""
        busy = set(self._busy)  # What such a lock's task writes may be newer than this read.
        passes = await self._host.read(self._passes.with_open_codes)
        # Before any write: on a full disk no code is cleared, and the gauge must say so.
        locks = lock_views(self._host, self._locks, passes)
        self.figures = _figures(passes, locks, self.earliest_ms())
        if self._unresolved or (
            self._locks.unfit and anyio.current_time() >= self._resolving.look_at
        ):
            await self._resolve()
        now, now_ms = anyio.current_time(), self.earliest_ms()
        work: Work = {
            lock.identity: []
            for lock in self._locks.reserved
            if now >= self._surveys[lock.identity].look_at
        }
        paces = {}
        # Passes that want no code come first, since they free the slots that the others need.
        for each in sorted(passes, key=lambda p: (p.is_on(now_ms), p.starts_at_ms)):
            is_wanted = each.wants_code(now_ms)
            for code in each.codes:
                is_over = each.is_done_with(code, now_ms)
                phase = is_over, is_wanted, each.salt, code.salt
                key = each.id, code.lock.identity
                pace = self._paces.get(key)
                paces[key] = pace = pace if pace and pace.phase == phase else Pace(phase)
                idle = code.state is State.WAITING and not (is_wanted or is_over)
                if code.state in OPEN and now >= pace.look_at and not idle:
                    work.setdefault(code.lock.identity, []).append((each, code))
        self._paces = paces
        free = {lock: codes for lock, codes in work.items() if lock not in busy}
        return free, bool(passes or self._settings().locks)

    async def _resolve(self) -> None:
        retry_s, self._unresolved = self._settings().retry_s, False
        self._resolving.rest(retry_s * _FIRST_LOOK, retry_s * _RESTING_LOOK)
        try:
            await self._locks.resolve()
        except StorageError:
            self._unresolved = True
            raise

    async def _tend(self, identity: str, codes: list[tuple[Pass, Code]]) -> None:
        try:
            for each, code in codes:
                await self._look(each, code)
            for lock in self._locks.reserved:
                if lock.identity == identity:
                    await self._survey(lock)
        except StorageError:
            pass  # Nothing is sent unrecorded. The pages and findings name the disk.
        finally:
            self._busy.discard(identity)

    async def _look(self, each: Pass, code: Code) -> None:
        retry_s = self._settings().retry_s
        pace = self._paces.get((each.id, code.lock.identity), Pace())
        held_slot, may_send = code.held_slot, anyio.current_time() >= pace.send_at
        # If the disk fails below, the lock must not be woken again at every tick.
        pace.look_at = anyio.current_time() + retry_s
        code, receipt = await self._codes.tend(
            each, code, earliest_ms=self.earliest_ms(), may_send=may_send
        )
        if receipt:
            pace.hurry()
            sent = max(code.clears if code.state in LEAVING else code.sets, 1)
            pace.send_at = anyio.current_time() + retry_s * 2 ** (sent - 1)
        busy = code.state in (State.WAITING, State.UNSURE) or next_step(
            code.state, code.sets, code.clears
        )
        pace.rest(retry_s * _FIRST_LOOK, retry_s * (_BUSY_LOOK if busy else _RESTING_LOOK))
        if held_slot and not code.held_slot:
            self.look_again()  # Its slot is free, and another pass may be waiting for one.

    async def _survey(self, lock: NamedTarget) -> None:
        retry_s, pace = self._settings().retry_s, self._surveys[lock.identity]
        if anyio.current_time() >= pace.look_at:
            pace.rest(retry_s * _FIRST_LOOK, retry_s * _RESTING_LOOK)
            await self._locks.survey(lock, refresh=lock.identity not in self._locks.surveys)
