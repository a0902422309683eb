"""The job id, the request and the grant for one step of a script.

A step is a job of `script:NAME` on a target's stable id. Its job id follows from its run's.
"""

import hashlib
from collections.abc import Mapping
from typing import Any

from onceward import Grant, Request
from onceward_plugins.scripts.allow_lists import Lists
from onceward_plugins.scripts.snapshot import SnapshotStep
from onceward_plugins.scripts.steps import ScriptStep

STEP_SOURCE = "script"


def stable_target(step: SnapshotStep) -> str:
    """The step's target as `adapter/#id`, which a rename does not change."""
    assert step.identity, "a reading with no problem has resolved every target"
    return step.identity[0]


def step_id(name: str, run_job_id: str, index: int) -> str:
    # A run's own id may already be as long as a job id can be.
    run = hashlib.sha256(run_job_id.encode()).hexdigest()[:24]
    return f"{STEP_SOURCE}:{name}/{run}/{index}"


def step_request(
    name: str,
    run_job_id: str,
    index: int,
    step: SnapshotStep,
    arguments: Mapping[str, Any],
    on_behalf_of: str | None = None,
) -> Request:
    return Request(
        job_id=step_id(name, run_job_id, index),
        caller=f"{STEP_SOURCE}:{name}",
        on_behalf_of=on_behalf_of,
        capability=step.capability,
        target=stable_target(step),
        arguments=arguments,
    )


def step_grant(name: str, step: ScriptStep, taken: SnapshotStep, lists: Lists) -> Grant:
    """A grant for exactly this step: its target, its fixed values and its allow-lists."""
    listed = {**{key: [value] for key, value in step.fixed.items()}, **lists}
    return Grant(
        who=f"{STEP_SOURCE}:{name}",
        capability=taken.capability,
        targets=(stable_target(taken),),
        arguments={key: tuple(values) for key, values in listed.items()},
        spends=False,  # The whole run spends one use.
    )
