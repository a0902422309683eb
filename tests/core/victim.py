"""victim.py FOLDER STORY: for each N, play the story in FOLDER/N, and die by SIGKILL before step N.

A step is a line of the pipeline or of the commit. The last folder is the run that survived.
"""

import os
import signal
import sys
import threading
from itertools import count
from pathlib import Path

import anyio

from onceward import Outcome
from tests.core.rig import LAMP, Rig, grant

WATCHED = ("jobs/pipeline.py", "store/database.py")
ASKING = grant(LAMP, more="ask = true")


async def two_jobs(rig, note):
    # The second waits for its turn, which is the longer path.
    for job in [rig.send("on", value=True), rig.send("off", value=False)]:
        note((await job).job_id)


async def a_consent(rig, note):
    asked = (await rig.send("ask")).consent
    note("asked")
    await rig.host.consents.decide(asked, allow=True, by="api:admin")
    note("allowed")
    await rig.send("act")
    note("acted")


STORIES = {"jobs": (grant(LAMP), two_jobs), "consent": (ASKING, a_consent)}


async def run(folder, story, fatal_step):
    rig, steps = Rig(folder), count(1)
    grants, play = STORIES[story]
    rig.configure(grants)

    def note(file, text):
        with (folder / file).open("a") as out:
            out.write(text + "\n")

    async def answer(target, operation):
        note("calls", "on" if operation.data["on"] else "off")
        await anyio.lowlevel.checkpoint()
        return Outcome.accepted()

    def trace(frame, event, _):
        code = frame.f_code
        if code.co_filename.endswith(WATCHED[0]) or (
            code.co_filename.endswith(WATCHED[1]) and code.co_name == "_flush"
        ):
            if event == "line" and next(steps) == fatal_step:
                os.kill(os.getpid(), signal.SIGKILL)
            return trace
        return None

    rig.home.answer = answer
    threading.settrace(lambda *seen: (armed and trace(*seen)) or None)
    armed = False
    async with rig.open():
        armed = True
        sys.settrace(trace)
        await play(rig, lambda text: note("answered", text))
        os._exit(0)


def main(parent, story):
    for step in count(1):
        folder = parent / str(step)
        folder.mkdir()
        if not (child := os.fork()):
            anyio.run(run, folder, story, step)
        if (status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])) != -signal.SIGKILL:
            return status
    return None


if __name__ == "__main__":
    from onceward.config.setup import load
    from tests.support.memory import MemoryHome

    # Import everything once, so that each child starts in milliseconds.
    load(Rig(Path(sys.argv[1])).config, {"memory": MemoryHome()})
    anyio.run(anyio.sleep, 0)
    sys.exit(main(Path(sys.argv[1]), sys.argv[2]))
