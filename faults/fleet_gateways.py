"""`python -m faults.fleet_gateways CONFIG...`: many gateways in one process, until SIGTERM."""

import logging
import signal
import sys
from pathlib import Path

import anyio
from anyio.abc import TaskStatus

from onceward import open_gateway


async def _host(config: Path, stop: anyio.Event, task_status: TaskStatus[None]) -> None:
    async with open_gateway(config):
        task_status.started()
        await stop.wait()


async def _main() -> None:
    stop = anyio.Event()
    with anyio.open_signal_receiver(signal.SIGTERM) as signals:
        async with anyio.create_task_group() as tasks:
            for config in sys.argv[1:]:
                await tasks.start(_host, Path(config), stop)
            await anext(signals)
            stop.set()


if __name__ == "__main__":
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    anyio.run(_main)
