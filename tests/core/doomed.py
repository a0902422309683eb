"""doomed.py FOLDER SCENE: play a scene on a gateway in FOLDER, and end by SIGKILL."""

import os
import shutil
import signal
import sys
from itertools import count
from pathlib import Path

import anyio

from tests.core.rig import HOUR_MS, START_MS, Rig


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def rig_in(folder):
    """With the configuration that the test wrote."""
    written = (folder / "gateway.toml").read_text()
    rig = Rig(folder)
    rig.config.write_text(written)
    return rig


async def spend_and_revoke(folder):
    rig = rig_in(folder)
    async with rig.open() as host:
        rig.now_ms += HOUR_MS
        await rig.send("spent", issued_at_ms=START_MS + HOUR_MS)
        await host.write(lambda tx: host.grants.revoke(tx, "test:set", by="test"))
        die()


async def start(folder, fatal_step):
    """Die before the Nth line of noticing a loss."""
    steps = count(1)

    def trace(frame, event, _):
        if frame.f_code.co_name not in ("_judge", "notice_lost_commits", "treat_as_restored"):
            return None
        if event == "line" and next(steps) == fatal_step:
            die()
        return trace

    sys.settrace(trace)
    async with rig_in(folder).open():
        os._exit(0)


def start_at_each_step(folder):
    for step in count(1):
        copy = shutil.copytree(folder / "data", folder / f"step{step}/data").parent
        shutil.copy(folder / "gateway.toml", copy)
        if not (child := os.fork()):
            anyio.run(start, copy, step)
        if (status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])) != -signal.SIGKILL:
            return status
    return None


if __name__ == "__main__":
    from onceward.config.setup import load
    from tests.support.memory import MemoryHome

    place, scene = Path(sys.argv[1]), sys.argv[2]
    if scene == "spend-and-revoke":
        anyio.run(spend_and_revoke, place)
    # Import everything once, so that each child starts in milliseconds.
    load(place / "gateway.toml", {"memory": MemoryHome()})
    anyio.run(anyio.sleep, 0)
    sys.exit(start_at_each_step(place))
