"""`python -m benchmarks.traced FILE run ...`: the gateway, timing the steps of lone Cloud jobs.

At exit FILE gets each step's times in ms, as JSON. Overlapping jobs are left out.
"""

import atexit
import json
import sys
import time
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import Any

from onceward.cli.main import main
from onceward.jobs.pipeline import Pipeline
from onceward.store.database import Database
from onceward_plugins.cloudlink.link import Link
from onceward_plugins.cloudlink.session import Session

# Each step runs up to the mark beside it.
_STEPS = (
    ("offer taken", "Decode the offer and verify its signature"),
    ("flush", "Check the job, and write its attempt"),
    ("flushed", "First commit"),
    ("invoke", "Return to the event loop"),
    ("invoked", "Home Assistant's call"),
    ("flush", "Write the outcome and the receipt"),
    ("flushed", "Second commit"),
    ("receipt sent", "Return, sign and publish"),
)
_marks: list[tuple[str, float]] = []


def _mark(name: str | None) -> None:
    if name:
        _marks.append((name, time.perf_counter()))


def _trace(
    kind: type, method: str, before: str | None, after: str, when: Callable[..., bool]
) -> None:
    original = getattr(kind, method)

    def traced(*arguments: Any) -> None:
        wanted = when(*arguments)
        _mark(before if wanted else None)
        original(*arguments)
        _mark(after if wanted else None)

    setattr(kind, method, traced)


async def _invoke(*arguments: Any, original: Any = Pipeline._invoke) -> Any:
    _mark("invoke")
    outcome = await original(*arguments)
    _mark("invoked")
    return outcome


def _report(path: Path) -> None:
    expected = ["offer", *(mark for mark, _ in _STEPS)]
    times_ms: dict[str, list[float]] = {step: [] for _, step in _STEPS}
    for start in range(len(_marks)):
        job = _marks[start : start + len(expected)]
        if [mark for mark, _ in job] == expected:
            for (_, step), ((_, began), (_, ended)) in zip(_STEPS, pairwise(job), strict=True):
                times_ms[step].append((ended - began) * 1000)
    path.write_text(json.dumps(times_ms))


if __name__ == "__main__":
    _trace(Link, "_receive", "offer", "offer taken", lambda _, topic, __: "control" in topic)
    _trace(Database, "_flush", "flush", "flushed", lambda *_: True)
    _trace(Session, "send", None, "receipt sent", lambda _, sent: "receipt" in sent.kind)
    Pipeline._invoke = _invoke  # type: ignore[method-assign, assignment]
    atexit.register(_report, Path(sys.argv.pop(1)))
    main()
