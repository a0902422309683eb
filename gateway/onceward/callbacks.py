"""Calling a plugin's code, and reporting its faults.

One plugin's mistake reaches neither the others nor the caller, and an unforeseen exception's
message is never shown.
"""

import asyncio
import logging
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import anyio

from onceward.errors import OncewardError, PluginMistake

log = logging.getLogger("onceward")


def notify(listeners: Iterable[Callable[..., object]], *arguments: Any) -> None:
    """Call each listener. One that raises is logged, and the rest are still called."""
    for listener in tuple(listeners):
        try:
            listener(*arguments)
        except Exception as error:
            log_fault("A listener", error)


@contextmanager
def contained() -> Iterator[None]:
    """Make ordinary errors of the two ways in which a plugin's library would stop the gateway."""
    try:
        yield
    except (asyncio.CancelledError, SystemExit) as error:
        task = asyncio.current_task()
        meant = (task and task.cancelling()) or anyio.current_effective_deadline() < 0
        if meant and isinstance(error, asyncio.CancelledError):
            raise
        raise RuntimeError(type(error).__name__).with_traceback(error.__traceback__) from None


def describe_fault(doing: str, error: BaseException) -> str:
    """Say what went wrong and where. An unforeseen message is left out: it may quote a secret."""
    if isinstance(error, (OncewardError, PluginMistake)):
        return str(error).rstrip(".")
    cause: BaseException | None = error
    while isinstance(cause, ImportError):
        if isinstance(cause, ModuleNotFoundError) and cause.name:
            return f"it needs the module {cause.name}, which is not installed"
        cause = cause.__cause__ or cause.__context__
    where = traceback.extract_tb(error.__traceback__)[-1]
    return f"{doing} raised {type(error).__name__} at {Path(where.filename).name}:{where.lineno}"


def log_fault(culprit: str, error: BaseException) -> None:
    """Log where a bug struck. The exception's message is left out: it may quote a secret."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    frames = "".join(traceback.format_tb(error.__traceback__))
    log.error("%s raised %s\n%s", culprit, type(error).__name__, frames.rstrip())
