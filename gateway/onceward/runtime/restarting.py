"""Running a gateway that can restart itself, in one process, so that nothing need start it again.

A changed file stays only once a gateway has started whole with it. Otherwise the old one is back.
"""

import logging
import signal
from collections.abc import AsyncIterator
from pathlib import Path

import anyio

from onceward.callbacks import describe_fault
from onceward.config.trial import Trial
from onceward.errors import ConfigError, OncewardError
from onceward.runtime.gateway import Gateway
from onceward.runtime.lifecycle import running

log = logging.getLogger("onceward")


async def serve(config: Path, undone: str) -> str:
    """Run until SIGTERM or SIGINT. SIGHUP reloads.

    If it undoes a change, it ends early and returns what to tell the owner. Call it again with
    that as `undone`, in a fresh process: a start that failed halfway may still hold its ports.
    """
    trial, known_faults = Trial(config), set[str]()
    undone = undone or _undo(trial, "The gateway stopped before the change had taken effect.")
    with anyio.open_signal_receiver(signal.SIGTERM, signal.SIGINT, signal.SIGHUP) as signals:
        while True:
            has_started = False
            try:
                async with running(config, serving=True, restart=anyio.Event()) as gateway:
                    for fault in gateway.faults if trial.is_open else ():
                        if fault.name not in known_faults:
                            raise ConfigError(f"{fault.name} did not start: {fault.detail}.")
                    trial.keep()
                    has_started, known_faults = True, {fault.name for fault in gateway.faults}
                    gateway.undone, undone = undone, ""
                    if gateway.undone:
                        gateway.database.write(lambda tx: tx.audit("configuration.undone"))
                    log.info("Running with %s", config)
                    restarts = await _until_told(gateway, signals)
                    log.info("Restarting" if restarts else "Stopping")
            except Exception as error:
                is_told = isinstance(error, OncewardError)
                why = str(error) if is_told else f"{describe_fault('starting', error)}."
                if has_started or not (undone := _undo(trial, why)):
                    raise
                return undone
            if not restarts:
                return ""


def _undo(trial: Trial, why: str) -> str:
    if not trial.undo(leave_copy=True):
        return ""
    told = (
        f"The last change was undone, and the earlier settings are in force. {why} The file that "
        f"was tried is kept as {trial.failed_copy.name}."
    )
    log.error("%s", told)
    return told


async def _until_told(gateway: Gateway, signals: AsyncIterator[signal.Signals]) -> bool:
    """Whether to start again."""
    restarts = True

    async def follow_signals() -> None:
        nonlocal restarts
        async for number in signals:
            if number != signal.SIGHUP:
                break
            try:
                await gateway.registry.controls.call("reload", {})
            except OncewardError as error:
                log.error("The running configuration stays in place. %s", error)
        restarts = False
        tasks.cancel_scope.cancel()

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(follow_signals)
        await (gateway.restart.wait() if gateway.restart else anyio.sleep_forever())
        tasks.cancel_scope.cancel()
    return restarts
