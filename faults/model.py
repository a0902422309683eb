"""Checks the job table with the model checker SPIN: every order of jobs, commits and crashes.

The model's moves are written from `TRANSITIONS`. One that has no rule here, or a rule that has no
move there, stops it, so the model and the ledger cannot drift apart.
"""

import re
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from onceward.jobs.states import TRANSITIONS

SAFEGUARDS = ("DURABLE_FIRST", "USES_CHECKED_ON_TURN", "REVOCATION_CHECKED_ON_TURN")
"""Each can be taken out of the model, which must then break a promise."""

_BROKEN = re.compile(r"assertion violated \(?(\w+)|(invalid end state) \(|(depth too small)")
_DRIVING, _SENT = "phase[j] == driving", "phase[j] == sent"
# When the pipeline makes each move, and what else that changes.
_RULES = {
    ("new", "edge-rejected"): (_DRIVING, "skip"),
    ("new", "edge-accepted"): (f"{_DRIVING} && !now.revoked && now.used < USES", "skip"),
    ("edge-accepted", "edge-rejected"): (f"{_DRIVING} || starting", "skip"),
    ("edge-accepted", "unknown"): ("starting", "skip"),
    ("edge-accepted", "attempted"): (
        f"{_DRIVING} && STILL_ALLOWED",
        "now.used++; too_late[j] = disk.revoked",
    ),
    ("attempted", "provider-accepted"): (f"{_SENT} && acted[j]", "skip"),
    ("attempted", "provider-rejected"): (f"{_SENT} && !acted[j]", "skip"),
    ("attempted", "edge-rejected"): (_DRIVING, "now.used--"),
    ("attempted", "unknown"): (f"{_SENT} || starting", "skip"),
}


class Verdict(NamedTuple):
    broken: str | None
    """The first promise that SPIN found broken."""
    states: int
    unreached: list[str]
    """What the model can never do. A move among them would be checked in name only."""


def promela() -> str:
    """The model, with one line for each move of the job table."""
    if drifted := TRANSITIONS.keys() ^ _RULES.keys():
        raise ValueError(f"the job table and the model's rules differ in {sorted(drifted)}")
    moves = []
    for old, new in TRANSITIONS:
        guard, effect = _RULES[old, new]
        before, after = (f"is_{each.replace('-', '_')}" for each in (old, new))
        moves.append(f":: now.row[j] == {before} && ({guard}) -> {effect}; now.row[j] = {after}")
    template = Path(__file__).with_name("job_table.pml").read_text()
    return template.replace("MOVES", "\n        ".join(moves))


def check(*, without: str | None = None) -> Verdict:
    """Search the whole model, or the model without one of `SAFEGUARDS`."""
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "model.pml").write_text(promela())
        kept = [f"-D{each}={int(each != without)}" for each in SAFEGUARDS]
        for command in (["spin", *kept, "-a", "model.pml"], ["gcc", "-DSAFETY", "-opan", "pan.c"]):
            subprocess.run(command, cwd=scratch, check=True, capture_output=True)
        report = subprocess.check_output(["./pan", "-m1000000"], cwd=scratch, text=True)
    broken = _BROKEN.search(report)
    states = re.search(r"(\d+) states, stored", report)
    assert states, report
    return Verdict(
        broken and next(filter(None, broken.groups())),
        int(states[1]),
        [each for each in re.findall(r'state \d+, "(.*)"', report) if each != "-end-"],
    )
