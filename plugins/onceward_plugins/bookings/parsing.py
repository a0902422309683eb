"""Reads a feed's text in a process of its own, so that no feed can hold up the gateway."""

import signal
import sys
from datetime import date
from importlib.util import find_spec

import anyio
import msgspec

from onceward import ConfigError
from onceward_plugins.bookings.events import Reading, Unreadable, check_size, span

CPU_S = 30


def require_extra() -> None:
    """Raise `ConfigError` unless the libraries that read iCalendar are installed."""
    if not find_spec("recurring_ical_events"):
        raise ConfigError(
            "Bookings needs the extra `bookings`. In Onceward's checkout, run: "
            "pip install '.[bookings]'"
        )


async def parse(body: bytes, today: date) -> Reading:
    """The events of the year from `today`. Raises `Unreadable`."""
    check_size(len(body))
    # With -P, nothing is imported from the folder that the gateway was started in.
    program = (sys.executable, "-P", "-m", "onceward_plugins.bookings.ical")
    arguments = map(str, (*span(today), CPU_S))
    try:
        done = await anyio.run_process([*program, *arguments], input=body or b"\n", check=False)
    except (OSError, anyio.BrokenResourceError):
        raise Unreadable("The program that reads it could not be started.") from None
    if done.returncode == -signal.SIGPROF:
        raise Unreadable(f"It takes more than {CPU_S} s to read.")
    if done.returncode:
        raise Unreadable(f"The program that reads it ended with status {done.returncode}.")
    answer: Reading | str = msgspec.json.decode(done.stdout, type=Reading | str)
    if isinstance(answer, str):
        raise Unreadable(answer)
    return answer
