"""The loop that keeps an adapter connected.

It tries again for ever, and the adapter is never ready while its connection is down.
"""

import random
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager

import anyio

from onceward import AdapterHost, OncewardError

_FIRST_PAUSE_S = 0.1
_LONGEST_PAUSE_S = 5.0
_STEADY_S = 10


class LongPause(OncewardError):
    """Trying again soon would do harm, so the next attempt waits for `again` or for a pause."""

    pauses_s: tuple[float, ...]
    """One for each such failure in a row. The last is kept to."""


class Redial:
    """Connects again after each failure, with a pause that grows."""

    def __init__(self, host: AdapterHost) -> None:
        self.failure = ""
        """Why the last connection failed or ended."""
        self._host = host
        self._attempt = anyio.CancelScope()
        self._calls = 0
        self._long_pauses = 0
        self._wanted = ""

    async def run(self, connection: Callable[[], Awaitable[object]]) -> None:
        """`connection` lasts as long as the link does, and raises `OncewardError` to say why."""
        pause_s = _FIRST_PAUSE_S
        while True:
            started = anyio.current_time()
            self._wanted = ""
            with anyio.CancelScope() as self._attempt:
                least_s = await self._until_it_fails(connection)
                if anyio.current_time() - started > _STEADY_S:
                    pause_s = _FIRST_PAUSE_S
                await anyio.sleep(max(least_s, pause_s * random.uniform(0.5, 1)))
            pause_s = min(pause_s * 1.5, _LONGEST_PAUSE_S)
            if self._wanted:
                pause_s = _FIRST_PAUSE_S
                # The attempt may have become ready between `again` and its cancellation.
                self._host.set_status(False, self._wanted)

    def again(self, why: str = "Connecting again with the new settings.") -> None:
        """Take no more jobs, and connect afresh as soon as the calls in flight have ended."""
        self._host.set_status(False, why)
        self._wanted = why
        self._hang_up_if_due()

    @contextmanager
    def calling(self) -> Iterator[None]:
        """Mark a call in flight, which `again` waits for."""
        self._calls += 1
        try:
            yield
        finally:
            self._calls -= 1
            self._hang_up_if_due()

    async def _until_it_fails(self, connection: Callable[[], Awaitable[object]]) -> float:
        """Returns the shortest pause that the failure allows."""
        least_s, in_a_row, self._long_pauses = 0.0, self._long_pauses, 0
        try:
            await connection()
        except* OncewardError as errors:
            error = errors.exceptions[0]
            self.failure = str(error)
            self._host.set_status(False, self.failure)
            if isinstance(error, LongPause):
                least_s = error.pauses_s[min(in_a_row, len(error.pauses_s) - 1)]
                self._long_pauses = in_a_row + 1
        return least_s

    def _hang_up_if_due(self) -> None:
        if self._wanted and not self._calls:
            self._attempt.cancel()
